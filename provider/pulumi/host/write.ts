// Create and update, and what each leaves in state.

import { randomUUID } from "node:crypto";
import { changesBetween, describeChanges } from "../../core/changes";
import { idOf } from "../../core/common-fields";
import { consentsAt, withdrawnAt } from "../../core/consent";
import type { ResourceDefinition } from "../../core/definition";
import { declaredKeys } from "../../core/document";
import { messageOf, Refusal } from "../../core/fault";
import { isSent } from "../../core/field";
import type { Goal, Observation } from "../../core/goal";
import type { JsonObject } from "../../util/json";
import { getAt, setAt } from "../../util/path";
import { Loop } from "./loop";
import { begin, type Operation } from "./operation";
import { explainPendingDeletes, pendingDeletesAfter } from "./pending-deletes";
import { identify } from "./same-cluster";
import type { Session } from "./session";
import { outputsOf, readInputs, type State } from "./state";

/** Creates, or updates when `updated` is given. */
export async function write(
  definition: ResourceDefinition,
  session: Session,
  inputs: JsonObject,
  updated?: State,
): Promise<{ id: string; outs: JsonObject }> {
  const { table } = definition;
  const { values, context } = readInputs(table, inputs);
  const declared = session.declared.get(context.urn);
  const old = updated ?? declared?.old;
  const token = updated?.applied.token ?? randomUUID();
  const intent = updated ? "update" : old ? "replace" : "create";
  const timeoutSeconds = updated ? context.timeouts?.update : context.timeouts?.create;
  if (declared) declared.isUnfinished = true;
  const operation = await begin(definition, session, { values, context, intent, token, old, timeoutSeconds });
  const identity = await identify(operation, old?.identity);
  const start = { goal: operation.goal, live: operation.live };
  const id = idOf(start.goal.target);
  const outputs = (
    observed: Observation,
    secrets: string[],
    keys: Goal["keys"],
    pendingDeletes?: string[],
  ): JsonObject =>
    outputsOf(table, observed, { ...context, secrets }, { ...identity, token, declared: keys, pendingDeletes });

  const loop = new Loop(operation);
  try {
    await loop.run();
    const keys = declaredKeys(table, values, declaredKeys(table, start.goal.values));
    const outs = outputs(confirm(operation), start.goal.secrets, keys);
    if (declared) Object.assign(declared, { awaitsCreate: false, isUnfinished: false });
    return { id, outs };
  } catch (error) {
    if (!loop.hasTakenOver) throw error;
    // In this form the engine keeps the resource in state, as not ready.
    const pending = pendingDeletesAfter(definition, start.goal, old);
    const unfinished = outputs(afterFailure(operation, start), operation.secrets, start.goal.keys, pending);
    const lines = [messageOf(error), explainPendingDeletes(table, values, pending) ?? []].flat();
    const reason = session.redact(context.urn, lines.join("\n"));
    throw Object.assign(new Error(reason), {
      id,
      properties: { ...unfinished, __provider: inputs.__provider },
      reasons: [reason],
    });
  }
}

/** Fails unless what is read back is what was asked. */
function confirm({ definition, goal, live }: Operation): Observation {
  const { table, label, values } = goal;
  const observed = definition.read(goal, live);
  if (!observed) {
    throw new Refusal(`${label} was deleted right after it was written. Find what deletes it, then run again.`);
  }
  const changes = changesBetween(table, values, observed.values);
  if (changes.length > 0) {
    throw new Refusal(
      `${label} was written, but a webhook or a controller changed it: ${describeChanges(changes)}. Declare the value that the cluster enforces, or exempt this object from that rule.`,
    );
  }
  if (observed.incomplete) {
    throw new Refusal(
      `${label} was written, but is not as asked: ${observed.incomplete}. Find what changes it, then run again.`,
    );
  }
  return observed;
}

/**
 * What state keeps of an operation that failed. Nothing that it was asked for counts as applied, so undoing the edit
 * is no change of its own. It can withdraw the consent to delete data, and never gives it for data that was there.
 */
function afterFailure({ definition, goal, live }: Operation, start: Pick<Operation, "goal" | "live">): Observation {
  const uidsIn = (seen: unknown): (string | undefined)[] =>
    definition.objects(seen).map(({ metadata }) => metadata.uid);
  const found = uidsIn(start.live);
  const startedAfresh = goal.intent !== "update" && !uidsIn(live).some((uid) => found.includes(uid));
  const before = goal.applied?.values ?? definition.read(start.goal, start.live)?.values;
  const values = structuredClone((!startedAfresh && before) || goal.values);
  for (const { path } of goal.table.fields.filter((field) => !isSent(field)))
    setAt(values, path, getAt(goal.values, path));
  const { data, copies } = goal.table.retention ?? {};
  const keepsConsent = goal.applied ? consentsAt(data, goal.applied.values) : found.length === 0;

  const observed = definition.read(goal, live);
  return {
    ...(observed ?? goal.applied ?? { uid: "" }),
    admitted: goal.applied?.admitted,
    values: withdrawnAt(copies, keepsConsent ? values : withdrawnAt(data, values)),
    incomplete: observed?.incomplete ?? "the last operation did not finish",
  };
}
