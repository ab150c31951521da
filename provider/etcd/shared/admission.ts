// A mutating webhook may change the pods' settings, as GKE Autopilot raises their resources. The server's result is
// then treated as equal to the wanted values. Otherwise every plan would show the same difference.

import { type Change, changesBetween, describeChanges, withEffect } from "../../core/changes";
import type { Field, FieldTable, Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import type { KubeObject } from "../../core/objects";
import { digestOf } from "../../util/digest";
import type { Json } from "../../util/json";
import { getAt, setAt } from "../../util/path";
import type { Live, PrimaryOf } from "./live";

export interface PodReader<L extends Live> {
  /** The live values, except those of the claims. */
  read(goal: Goal, live: L, primary: PrimaryOf<L>): Values;
  /** The part of the primary object from which the pods are made. */
  podSettings(primary: PrimaryOf<L>): Json;
}

/** The fields that are written to the pod template directly, and not in stages. */
function podFields({ fields }: FieldTable): Field[] {
  return withEffect(fields, "roll").filter(({ staged }) => !staged);
}

export function podChanges(table: FieldTable, before: Values, after: Values): Change[] {
  return changesBetween({ ...table, fields: podFields(table) }, before, after);
}

function digestFor<L extends Live>(reader: PodReader<L>, { table, values }: Goal, primary: PrimaryOf<L>): string {
  const asked = podFields(table).map(({ path }) => getAt(values, path) ?? null);
  return digestOf([asked, reader.podSettings(primary)]);
}

/** The digest to keep in state, if the primary object is the server's result for the wanted pod settings. */
export function admittedDigest<L extends Live>(
  reader: PodReader<L>,
  goal: Goal,
  live: L,
  primary: PrimaryOf<L>,
): string | undefined {
  const { applied, written } = goal;
  if (!written && !applied?.admitted) return undefined;
  const digest = digestFor(reader, goal, primary);
  if (digest === applied?.admitted) return digest;
  // A value that we failed to send is our own bug, and must not be mistaken for a webhook's change.
  const sent = written && reader.read(goal, live, written.sent as PrimaryOf<L>);
  const wasSent = sent && podChanges(goal.table, goal.values, sent).length === 0;
  return wasSent && digest === digestFor(reader, goal, written.stored as PrimaryOf<L>) ? digest : undefined;
}

/** `values`, with the pod settings of `source`. */
export function withPodSettings(table: FieldTable, values: Values, source: Values): Values {
  const merged = structuredClone(values);
  for (const { path } of podFields(table)) setAt(merged, path, getAt(source, path));
  return merged;
}

export function explainAdmission<L extends Live>(reader: PodReader<L>, goal: Goal, live: L): string | undefined {
  if (!goal.written) return undefined;
  const read = (primary: KubeObject): Values => reader.read(goal, live, primary as PrimaryOf<L>);
  // A discard's dry run has new defaults, which differ from those of the live claims without any webhook.
  const changes = podChanges(goal.table, read(goal.written.sent), read(goal.written.stored));
  if (changes.length === 0) return undefined;
  return `${goal.label}: the cluster's admission control changes these settings, from the program to the cluster: ${describeChanges(changes)}. The members run with its values, which count as no drift.`;
}

/** The primary object's values, in which settings that admission has changed count as those that were asked for. */
export function readValues<L extends Live>(reader: PodReader<L>, goal: Goal, live: L, primary: PrimaryOf<L>): Values {
  const values = reader.read(goal, live, primary);
  return admittedDigest(reader, goal, live, primary) ? withPodSettings(goal.table, values, goal.values) : values;
}
