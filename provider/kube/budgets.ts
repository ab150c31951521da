import type { Api } from "./api";
import { type ApiType, BETA_BUDGETS, BUDGETS, type SpecObject } from "./objects";
import type { Transport } from "./transport";

const served = new WeakMap<Transport, ApiType<SpecObject>>();

/** The version of PodDisruptionBudget that the cluster serves. */
export async function budgetsOf(api: Api): Promise<ApiType<SpecObject>> {
  const type = served.get(api.connection) ?? ((await api.serves(BUDGETS)) ? BUDGETS : BETA_BUDGETS);
  served.set(api.connection, type);
  return type;
}
