import { randomUUID } from "node:crypto";
import { changesBetween, movesObject } from "../../core/changes";
import { idOf, objectName } from "../../core/common-fields";
import { declaredKeys } from "../../core/document";
import { messageOf } from "../../core/fault";
import type { Kind, Observation, Operation } from "../../operation";
import type { JsonObject } from "../../util/json";
import { getAt, setAt } from "../../util/path";
import { begin, withIgnoredKept } from "./begin";
import { requireSameCluster } from "./same-cluster";
import type { Session } from "./session";
import { outputsOf, readInputs, type State } from "./state";

/** Creates, or updates when `updated` is given. Both reconcile from the live objects. */
export async function write(
  kind: Kind,
  session: Session,
  inputs: JsonObject,
  updated?: State,
): Promise<{ id: string; outs: JsonObject }> {
  const { table } = kind;
  const { values, context } = readInputs(table, inputs);
  const old = updated ?? session.checked.get(context.urn)?.replaces;
  const previous = old && !movesObject(changesBetween(table, old.values, values)) ? old : undefined;
  const token = updated?.stored.token ?? randomUUID();
  let securedUid: string | undefined;
  const started = await begin(kind, session, {
    intent: updated ? "update" : previous ? "replace" : "create",
    values,
    context,
    token,
    previous,
    timeoutSeconds: updated ? context.timeouts?.update : context.timeouts?.create,
    secured: (uid) => {
      securedUid = uid;
    },
  });
  if (old) await requireStoredCluster(kind, started, old);
  const operation = await withIgnoredKept(kind, started, context);
  const id = idOf(operation.target);
  const cluster = operation.api.connection.fingerprint;
  try {
    const observed = await kind.apply(operation);
    const declared = declaredKeys(table, values, declaredKeys(table, operation.values));
    return { id, outs: outputsOf(table, observed, context, { token, cluster, declared }) };
  } catch (error) {
    if (securedUid === undefined) throw error;
    const observed = await observeUnfinished(kind, operation, securedUid);
    const outputs = outputsOf(table, observed, context, { token, cluster, declared: operation.keys });
    // In this form the engine keeps the resource in state, as created but not ready.
    const properties = { ...outputs, __provider: inputs.__provider };
    const reason = session.redact(context.urn, messageOf(error));
    throw Object.assign(new Error(reason), { id, properties, reasons: [reason] });
  }
}

export function requireStoredCluster(kind: Kind, operation: Operation, { values, stored }: State): Promise<void> {
  return requireSameCluster(kind, operation, {
    cluster: stored.cluster,
    target: objectName(values),
    proves: (object) => object.metadata.uid === stored.uid,
  });
}

async function observeUnfinished(kind: Kind, operation: Operation, uid: string): Promise<Observation> {
  const live = await kind.observe(operation).catch(() => undefined);
  const values = structuredClone(live?.values ?? operation.values);
  // The engine keeps an output secret only where the new input is, so an old secret that is still live must stay out.
  for (const { path } of kind.table.fields.filter((field) => field.freeForm && field.effect !== "replace")) {
    setAt(values, path, getAt(operation.values, path));
  }
  // A size that was never reached must not count as applied, or going back would look like shrinking.
  for (const { path } of kind.table.fields.filter((field) => field.effect === "grow")) {
    if (operation.intent === "update") setAt(values, path, getAt(operation.previous, path));
  }
  const claims = live ? live.claims : operation.storedClaims;
  return { values, uid: live?.uid ?? uid, claims, incomplete: live?.incomplete ?? "the last operation did not finish" };
}
