// Where a resource goes when the program does not say: the stack's settings, then the kubeconfig's context.

import type { ResourceDefinition } from "../../core/definition";
import { Refusal } from "../../core/fault";
import { nameHolderOf, nameIn } from "../../core/field";
import { ownershipOf } from "../../core/ownership";
import { hasUnknown, type JsonObject, UNKNOWN } from "../../util/json";
import { getAt, setAt } from "../../util/path";
import type { SentContext } from "../context";
import { begin } from "./operation";
import type { Session } from "./session";
import type { Inputs } from "./state";

/** Whether it is known which objects in which cluster are meant. */
export function isLocated({ table }: ResourceDefinition, { values }: Inputs): boolean {
  const place = [
    values.cluster,
    nameIn(table, values),
    getAt(values, `${nameHolderOf(table)}.namespace`),
    table.derived?.claimNames?.(values),
  ];
  return !place.some(hasUnknown);
}

/** Fills in the namespace and the kubeconfig's cluster entry. A resource that is in state keeps its place. */
export async function locate(
  definition: ResourceDefinition,
  session: Session,
  given: Inputs & { args: JsonObject; sent: SentContext; old?: Inputs },
): Promise<Inputs> {
  const { args, sent, old } = given;
  const holder = nameHolderOf(definition.table);
  const path = `${holder}.namespace`;
  const hasNamespace = getAt(given.values, path) !== undefined;
  const needsNamespace = hasNamespace && args[holder] !== UNKNOWN && !getAt(args, path);
  const placed = (kubeCluster: string | undefined, namespace?: string): Inputs => {
    const values = structuredClone(given.values);
    if (needsNamespace && namespace) setAt(values, path, namespace);
    return { values, context: { ...given.context, kubeCluster } };
  };
  const configured = sent.defaults?.cluster ?? sent.kubeCluster;
  if (old) return placed(old.context.kubeCluster && configured, getAt(old.values, path) as string | undefined);

  const ofContext = async (): Promise<string | undefined> =>
    hasUnknown(given.values.cluster) ? UNKNOWN : (await session.connect(placed(configured))).namespace;
  const namespace = needsNamespace ? sent.defaults?.namespace || (await ofContext()) : undefined;
  const fallback = placed(undefined);
  const isElsewhere = configured !== undefined || (namespace ?? "default") !== "default";
  return isElsewhere && (await hasOwnObjects(definition, session, fallback)) ? fallback : placed(configured, namespace);
}

/** `--replace` hides the state, and destroy may have kept claims. Both must find what was made before the settings. */
async function hasOwnObjects(definition: ResourceDefinition, session: Session, inputs: Inputs): Promise<boolean> {
  if (!isLocated(definition, inputs)) return false;
  try {
    const { goal, live } = await begin(definition, session, { ...inputs, intent: "create" });
    return definition.objects(live).some((object) => ownershipOf(object, goal.owner) === "unrecorded");
  } catch (error) {
    // The credentials may have no rights there.
    if (error instanceof Refusal) return false;
    throw error;
  }
}
