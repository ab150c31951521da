import type { dynamic } from "@pulumi/pulumi";
import { type Change, changesBetween, explainRefused, movesObject, withEffect } from "../../core/changes";
import { consentsToAny } from "../../core/consent";
import type { ResourceDefinition } from "../../core/definition";
import { declaredKeys } from "../../core/document";
import { Refusal, refuseAll } from "../../core/fault";
import { topLevelName } from "../../core/field";
import { isIgnored, keepIgnored } from "../../core/ignore";
import type { Plan } from "../../core/plan";
import { hasUnknown, type JsonObject } from "../../util/json";
import { deferringRefusal } from "./deferred-refusal";
import { isLocated } from "./location";
import { begin, storedRequest } from "./operation";
import { explainPendingDeletes } from "./pending-deletes";
import { reviewAhead } from "./review";
import type { Declared, Session } from "./session";
import { type Inputs, readInputs, readState, type State } from "./state";

/**
 * Plans the change from the outputs in state to the new inputs, and plans against the cluster only when there is one. It
 * never asks for `deleteBeforeReplace`, which makes the engine delete the claims that depend on a class.
 */
export async function diff(
  definition: ResourceDefinition,
  session: Session,
  olds: JsonObject,
  news: JsonObject,
): Promise<dynamic.DiffResult> {
  const { table } = definition;
  const old = readState(table, olds);
  const { values, context } = readInputs(table, news);
  // The engine also calls this without `check`: after a refresh, and to ask whether another resource's delete-first
  // replace should take this one along. Only that question holds unknown values, and the answer is no.
  const declared = session.declared.get(context.urn);
  if (!declared && hasUnknown(news)) return { changes: false };
  if (declared) declared.old = old;
  const pending = declared && explainPendingDeletes(table, values, old.pendingDeletes);
  if (pending) session.logFor(context.urn).warn(pending);

  const wanted = { values: keepIgnored(values, old.applied.values, context.ignoreChanges ?? []), context };
  const changes = changesBetween(table, old.applied.values, wanted.values);
  const isDue = Date.parse(old.applied.renewAt ?? "") <= session.platform.clock.now();
  const isSettled =
    changes.length === 0 && !old.applied.incomplete && !isDue && !outputsAreStale(definition, old, wanted);
  if (isSettled && !(declared && (await findsInterruption(definition, session, old)))) return { changes: false };

  const plan =
    declared &&
    (await deferringRefusal(session, declared, () => planChange(definition, session, declared, old, changes)));
  // Without a look at the cluster, any change that may discard the data is planned as if it does.
  const edit = { applied: old.applied, wanted: wanted.values, changes, replaces: true };
  const discards = (plan?.replaces ?? true) && definition.impact(edit).dataLoss === "deletion";
  const replacing = withEffect(changes, "replace", "restore", ...(discards ? (["discard"] as const) : []));
  // Left undefined, the engine shows the nested diff and honours `replaceOnChanges`, but it only sees the inputs.
  const engineSeesIt = declared ? declared.inputsDiffer : changes.length > 0;
  return {
    changes: engineSeesIt ? undefined : true,
    replaces: [...new Set(replacing.map(({ field }) => topLevelName(field)))],
  };
}

/** A resource that has not changed plans nothing where its cluster cannot be read. */
async function findsInterruption(definition: ResourceDefinition, session: Session, old: State): Promise<boolean> {
  if (!definition.isInterrupted) return false;
  try {
    return definition.isInterrupted((await begin(definition, session, storedRequest(old, "refresh"))).live);
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

async function planChange(
  definition: ResourceDefinition,
  session: Session,
  declared: Declared,
  old: State,
  changes: readonly Change[],
): Promise<Plan | undefined> {
  const { values, context, sent } = declared;
  const moves = movesObject(changes);
  refuseAll(
    withEffect(moves ? [] : changes, "refuse")
      .filter((change) => !change.unknown)
      .map(explainRefused),
  );
  if (!isLocated(definition, declared)) return undefined;
  const intent = withEffect(changes, "replace", "discard", "restore").length > 0 ? "replace" : "update";
  const operation = await begin(definition, session, { values, context, intent, old });
  const plan = await reviewAhead(operation, sent.preview ?? false);
  if (moves) context.adopts = plan.adopts || undefined;
  return plan;
}

/** Refresh and delete get only the outputs, and "no changes" freezes those. */
function outputsAreStale(
  { table, waitsOnDelete }: ResourceDefinition,
  old: State,
  { values, context }: Inputs,
): boolean {
  if (old.pendingDeletes) return true;
  if (waitsOnDelete && old.context.timeouts?.delete !== context.timeouts?.delete) return true;
  if (old.context.kubeCluster !== context.kubeCluster) return true;
  if (consentsToAny(table, values) && old.context.replaceWith !== context.replaceWith) return true;
  // A value that has become a secret stays readable in the outputs until they are written again.
  if (context.secrets?.some((path) => !old.context.secrets?.includes(path))) return true;
  const declared = declaredKeys(table, values);
  return Object.entries(old.applied.declared).some(([path, keys]) =>
    keys.some(
      (key) => !declared[path]?.includes(key) && !isIgnored([...path.split("."), key], context.ignoreChanges ?? []),
    ),
  );
}
