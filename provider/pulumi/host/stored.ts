// Refresh and delete, which get the outputs in state and nothing else.

import type { dynamic } from "@pulumi/pulumi";
import { idOf, objectName } from "../../core/common-fields";
import type { ResourceDefinition } from "../../core/definition";
import { consents, keepingSnapshots, withoutConsent } from "../../core/impact";
import { hasUnknown } from "../../util/json";
import { quoted } from "../../util/wording";
import { Loop } from "./loop";
import { begin, storedRequest } from "./operation";
import { identify, unlessForgotten } from "./same-cluster";
import { withSecretsMarked } from "./secrets";
import { clusterKey, type Declared, type Session } from "./session";
import { inputsOf, outputsOf, type State } from "./state";

export async function refresh(
  definition: ResourceDefinition,
  session: Session,
  old: State,
): Promise<dynamic.ReadResult> {
  const { table } = definition;
  const refreshed = await inItsCluster(definition, session, old, async () => {
    const operation = await begin(definition, session, storedRequest(old, "refresh"));
    const { goal, live, log, secrets } = operation;
    const observed = definition.read(goal, live);
    if (!observed) return undefined;
    for (const warning of observed.warnings ?? []) log.warn(warning);
    for (const note of observed.notes ?? []) log.info(note);
    const context = { ...old.context, secrets: secrets.length > 0 ? secrets : undefined };
    const record = { ...(await identify(operation, old.identity)), token: old.applied.token, declared: goal.keys };
    return {
      id: idOf(goal.target),
      props: withSecretsMarked(table, outputsOf(table, observed, context, record), secrets),
      inputs: withSecretsMarked(table, inputsOf(table, observed.values, context, observed.incomplete), secrets),
    };
  });
  return refreshed ?? { id: "" };
}

export async function remove(definition: ResourceDefinition, session: Session, stored: State): Promise<void> {
  const declared = [...session.declared.values()].filter(({ type }) => type === definition.table.type);
  const { applied } = stored;
  const replacing = declared.find(({ context, sent }) =>
    [context.urn, ...(sent.aliases ?? [])].includes(stored.context.urn),
  );
  const allowed = replacing && withholdsConsent(replacing, stored) ? withoutConsent(applied.values) : applied.values;
  // No replace takes the snapshots, from which its successor may have to be restored.
  const old = { ...stored, applied: { ...applied, values: replacing ? keepingSnapshots(allowed) : allowed } };
  const id = idOf(objectName(applied.values));
  const namesakes = declared.filter(({ values }) => {
    const name = objectName(values);
    return idOf(name) === id || hasUnknown({ ...name });
  });
  const heir = namesakes.find(({ awaitsCreate }) => awaitsCreate) ?? namesakes[0];
  const request = storedRequest(old, "delete");
  const successor = heir && {
    urn: heir.context.urn,
    awaitsCreate: heir.awaitsCreate ?? false,
    isInSameCluster: clusterKey(heir) === clusterKey(request),
  };
  await inItsCluster(definition, session, old, async () => {
    await new Loop(await begin(definition, session, { ...request, successor })).run();
  });
}

/**
 * A forced replace skips `diff`, and with it the guards on a move. So its delete takes the data only if the program
 * still consents, and has itself given the resource another name or namespace.
 */
function withholdsConsent({ values, namesNamespace }: Declared, old: State): boolean {
  const [from, to] = [objectName(old.applied.values), objectName(values)];
  const wasMoved = from.name !== to.name || (namesNamespace && from.namespace !== to.namespace);
  return !consents(values) || !wasMoved;
}

function inItsCluster<T>(
  { table }: ResourceDefinition,
  session: Session,
  { applied, context, identity }: State,
  action: () => Promise<T>,
): Promise<T | undefined> {
  const id = quoted(idOf(objectName(applied.values)));
  const forget = (): void =>
    session.logFor(context.urn).warn(`Forgot ${table.type} ${id} without reaching its cluster.`);
  return unlessForgotten(identity.cluster, session.env, forget, action);
}
