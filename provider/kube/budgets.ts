import type { ApiType } from "../core/objects";
import type { ClusterReader } from "../core/reader";
import { BETA_BUDGETS, BUDGETS, type SpecObject } from "./objects";

/** The version of PodDisruptionBudget that the cluster serves. */
export function budgetsOf({ api, shared }: ClusterReader): Promise<ApiType<SpecObject>> {
  return shared("budgets", async () => ((await api.serves(BUDGETS)) ? BUDGETS : BETA_BUDGETS));
}
