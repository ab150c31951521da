// If a rename fails, Pulumi keeps the old resource, and deletes it after a later update without asking the provider.
// So the new resource's state names it, and each plan warns of it until then.

import { consentsAt } from "../../core/consent";
import type { ResourceDefinition } from "../../core/definition";
import type { FieldTable, Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import { listed } from "../../util/wording";
import { resourceLabel, type State } from "./state";

/** The labels of the former resources whose data is still to go, once this operation has failed. */
export function pendingDeletesAfter(
  definition: ResourceDefinition,
  goal: Goal,
  old: State | undefined,
): string[] | undefined {
  const { table, label, renamedFrom: applied, retainOnDelete } = goal;
  const loses =
    applied && !retainOnDelete && definition.impact({ applied, changes: [], replaces: false }).dataLoss === "deletion";
  const labels = [...(old?.pendingDeletes ?? []), ...(loses ? [resourceLabel(table, applied.values)] : [])];
  const others = labels.filter((other) => other !== label);
  return others.length > 0 ? others : undefined;
}

export function explainPendingDeletes(
  table: FieldTable,
  values: Values,
  pending: readonly string[] = [],
): string | undefined {
  const [label, argument] = [resourceLabel(table, values), table.retention?.data];
  const others = listed(pending.filter((other) => other !== label));
  if (!others || !consentsAt(argument, values)) return undefined;
  return `${label} has yet to replace ${others}, all of whose data is deleted once an update succeeds. To keep that data, set ${argument}: "Retain".`;
}
