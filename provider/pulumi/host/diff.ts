import type { dynamic } from "@pulumi/pulumi";
import { changesBetween, mayDiscard, withEffect } from "../../core/changes";
import { declaredKeys } from "../../core/document";
import { topLevelName, type Values } from "../../core/field";
import { isIgnored, keepIgnored } from "../../core/ignore";
import type { Kind } from "../../operation";
import { hasUnknown, type JsonObject } from "../../util/json";
import type { Session } from "./session";
import { type Context, readInputs, readState, type State } from "./state";

/**
 * Compares the outputs in state with the new inputs, and makes no request. It never asks for `deleteBeforeReplace`:
 * that makes the engine delete the claims that depend on a class.
 */
export function diff(kind: Kind, session: Session, olds: JsonObject, news: JsonObject): dynamic.DiffResult {
  const old = readState(kind.table, olds);
  const { values, context } = readInputs(kind.table, news);
  const checked = session.checked.get(context.urn);
  // Unknowns that never went through `check` are a probe: another resource's delete-first replace asks whether to
  // delete this one along with it.
  if (!checked && hasUnknown(news)) return { changes: false };
  if (checked) checked.replaces = old;

  const wanted = keepIgnored(values, old.values, context.ignoreChanges ?? []);
  const changes = changesBetween(kind.table, old.values, wanted);
  if (changes.length === 0 && !old.incomplete && !outputsAreStale(kind, old, wanted, context))
    return { changes: false };

  const discards = mayDiscard(old.values, wanted) && !checked?.keepsData ? withEffect(changes, "discard") : [];
  const replaces = [...withEffect(changes, "replace"), ...discards].map(({ field }) => topLevelName(field));
  // Left undefined, the engine shows the nested diff and honours `replaceOnChanges`, but it only sees the inputs.
  const engineSeesIt = checked ? checked.inputsDiffer : changes.length > 0;
  return { changes: engineSeesIt ? undefined : true, replaces: [...new Set(replaces)] };
}

/** Refresh and delete get only the outputs, and "no changes" freezes those. */
function outputsAreStale(kind: Kind, old: State, wanted: Values, context: Context): boolean {
  if (kind.waitsOnDelete && old.context.timeouts?.delete !== context.timeouts?.delete) return true;
  // A value that has become a secret stays readable in the outputs until they are written again.
  if (context.secrets?.some((path) => !old.context.secrets?.includes(path))) return true;
  const declared = declaredKeys(kind.table, wanted);
  return Object.entries(old.stored.declared).some(([path, keys]) =>
    keys.some(
      (key) => !declared[path]?.includes(key) && !isIgnored([...path.split("."), key], context.ignoreChanges ?? []),
    ),
  );
}
