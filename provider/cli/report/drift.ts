import { isSent } from "../../core/field";
import { causesIn, GONE } from "../../pulumi/host/drift-notice";
import { equal, keysOf, member } from "../../util/json";
import { getAt } from "../../util/path";
import { count } from "../../util/wording";
import type { Drift, FieldChange } from "./model";
import { isRootStack, type Preview, type State } from "./preview";
import type { History } from "./steps";
import { subjectOf, tableOf } from "./subjects";
import { enginePaths, fieldChanges, hiddenPaths, incompleteOf, valuesOf } from "./values";

/** What a refresh found. */
export function driftIn({ diagnostics }: Preview, histories: readonly History[]): Drift[] {
  const told = new Map<string, string>();
  for (const { urn, message } of diagnostics ?? []) {
    const causes = urn && tableOf(urn) ? causesIn(message ?? "") : undefined;
    if (urn && causes) told.set(urn, causes);
  }
  // Until the first update after a rename with an alias, a refresh knows the resource only by its old URN.
  const toldOf = ({ refresh }: History): string | undefined =>
    told.get(refresh?.urn ?? "") ?? told.get(String(getAt(refresh?.oldState?.outputs, "__context.urn")));
  return histories.flatMap((history) => driftOf(history, toldOf(history))).sort((a, b) => (a.urn < b.urn ? -1 : 1));
}

/** The drift that the summary of `pulumi refresh` counts beyond what is `named`. It has no step to show for it. */
export function unnamedDrift({ steps, changeSummary }: Preview, named: readonly Drift[]): Drift[] {
  const amount = (changeSummary?.update ?? 0) + (changeSummary?.delete ?? 0) - named.length;
  const urn = (steps?.find((step) => isRootStack(step.urn)) ?? steps?.[0])?.urn;
  if (amount <= 0 || !urn) return [];
  const note = `Pulumi counts ${count(amount, "changed resource")} that its JSON does not name. "pulumi refresh --preview-only --diff" shows more.`;
  return [{ ...subjectOf(urn, undefined), deleted: false, fields: [], notes: [note] }];
}

/** A preview shows the refreshed values only as the old state of the resource's next step. */
function driftOf(history: History, told: string | undefined): Drift[] {
  const { urn, refresh, step } = history;
  const stored = refresh?.oldState;
  // A resource whose replace was cut off after its delete is not read, and is created next.
  if (!refresh || !stored || stored.pendingReplacement) return [];
  if (refresh.op === "delete" || step?.op === "create" || told === GONE) {
    return [{ ...subjectOf(urn, stored), deleted: true, fields: [], notes: [] }];
  }
  // The new state of a plain `refresh` step is from before the read. Under `--run-program` it is the program's.
  const live = step?.oldState ?? (refresh.op === "update" ? refresh.newState : undefined);
  const changed = live ? changedFields(history, stored, live) : [];
  const fields = changed.map((field) => ({ ...field, forcesReplace: false, consequence: undefined }));
  const found = told ?? (tableOf(urn) && incompleteOf(live) !== incompleteOf(stored) ? incompleteOf(live) : undefined);
  const isUnexplained = refresh.op === "update" && !tableOf(urn);
  if (fields.length === 0 && !found && !isUnexplained) return [];
  const failed = stored.initErrors?.length ? "Its last update failed, and may have made these changes." : undefined;
  return [{ ...subjectOf(urn, stored), deleted: false, fields, notes: [found ?? failed ?? []].flat() }];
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
