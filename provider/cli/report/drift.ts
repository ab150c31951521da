import { isSent } from "../../core/field";
import { equal, keysOf, member } from "../../util/json";
import type { Drift, FieldChange } from "./model";
import type { State } from "./preview";
import type { History } from "./steps";
import { subjectOf, tableOf } from "./subjects";
import { enginePaths, fieldChanges, hiddenPaths, incompleteOf, valuesOf } from "./values";

/** What `--refresh` found. A preview shows the refreshed values only as the old state of the resource's next step. */
export function driftOf(history: History): Drift[] {
  const { urn, refresh, step } = history;
  const stored = refresh?.oldState;
  // A resource whose replace was cut off after its delete is not read, and is created next.
  if (!refresh || !stored || stored.pendingReplacement) return [];
  if (refresh.op === "delete" || step?.op === "create") {
    return [{ ...subjectOf(urn, stored), deleted: true, fields: [], notes: [] }];
  }
  // The new state of a plain `refresh` step is from before the read. Under `--run-program` it is the program's.
  const live = step?.oldState ?? (refresh.op === "update" ? refresh.newState : undefined);
  if (!live) return [];
  const changed = changedFields(history, stored, live);
  const fields = changed.map((field) => ({ ...field, forcesReplace: false, consequence: undefined }));
  const found = tableOf(urn) && incompleteOf(live) !== incompleteOf(stored) ? incompleteOf(live) : undefined;
  const isUnexplained = refresh.op === "update" && !tableOf(urn);
  if (fields.length === 0 && !found && !isUnexplained) return [];
  return [{ ...subjectOf(urn, stored), deleted: false, fields, notes: found ? [found] : [] }];
}

function changedFields(
  { urn, refresh, step }: History,
  stored: State,
  live: State,
): Omit<FieldChange, "forcesReplace">[] {
  const table = tableOf(urn);
  if (table) {
    // Compare only the fields that the cluster stores. The others can differ merely because an update failed.
    const sent = { ...table, fields: table.fields.filter(isSent) };
    return fieldChanges(sent, valuesOf(sent, stored), valuesOf(sent, live), hiddenPaths(refresh, step), refresh);
  }
  if (refresh?.op === "update") return enginePaths(refresh).map((path) => ({ path }));
  return keysOf(stored.inputs, live.inputs)
    .filter((key) => !key.startsWith("__") && !equal(member(stored.inputs, key), member(live.inputs, key)))
    .map((path) => ({ path }));
}
