import type { Api } from "./api";
import type { Connection } from "./connection";
import { type ApiType, BETA_BUDGETS, BUDGETS, type SpecObject } from "./objects";

const served = new WeakMap<Connection, ApiType<SpecObject>>();

/** The version of PodDisruptionBudget that the cluster serves. */
export async function budgetsOf(api: Api): Promise<ApiType<SpecObject>> {
  const type = served.get(api.connection) ?? ((await api.serves(BUDGETS)) ? BUDGETS : BETA_BUDGETS);
  served.set(api.connection, type);
  return type;
}
