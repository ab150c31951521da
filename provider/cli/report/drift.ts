import { equal, keysOf, member } from "../../util/json";
import type { Drift } from "./model";
import { incompleteOf } from "./resources";
import type { History } from "./steps";
import { subjectOf, tableOf } from "./subjects";
import { enginePaths, fieldChanges, valuesOf } from "./values";

/** What `--refresh` found. Older engines only give it away in the old state of the resource's next step. */
export function driftOf({ urn, refresh, step }: History): Drift[] {
  const stored = refresh?.oldState;
  if (!refresh || !stored) return [];
  if (refresh.op === "delete" || step?.op === "create") {
    return [{ ...subjectOf(urn, stored), deleted: true, fields: [], notes: [] }];
  }
  const live = step?.oldState ?? refresh.newState ?? stored;
  if (refresh.op === "refresh" && equal(stored.inputs, live.inputs)) return [];
  const table = tableOf(urn);
  const changedKeys = keysOf(stored.inputs, live.inputs).filter(
    (key) => !key.startsWith("__") && !equal(member(stored.inputs, key), member(live.inputs, key)),
  );
  const known = table ? fieldChanges(table, valuesOf(table, stored), valuesOf(table, live), refresh) : [];
  const named = refresh.op === "update" || table ? enginePaths(refresh) : changedKeys;
  const fields = (known.length > 0 ? known : named.map((path) => ({ path }))).map((field) => ({
    ...field,
    forcesReplace: false,
    consequence: undefined,
  }));
  const found = table && incompleteOf(live) !== incompleteOf(stored) ? incompleteOf(live) : undefined;
  if (fields.length === 0 && !found && refresh.op !== "update") return [];
  return [{ ...subjectOf(urn, stored), deleted: false, fields, notes: found ? [found] : [] }];
}
