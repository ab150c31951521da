// A mutating webhook may change the pods' settings, as GKE Autopilot raises their resources. The server's result is
// then treated as equal to the wanted values. Otherwise every plan would show the same difference.

import { type Change, changesBetween, describeChanges, withEffect } from "../../core/changes";
import type { Field, FieldTable, Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import type { KubeObject } from "../../kube/objects";
import { digestOf } from "../../util/digest";
import { getAt, setAt } from "../../util/path";
import type { Backend } from "./backend";
import type { Live } from "./live";

/** The fields that are written to the pod template directly, and not in stages. */
function podFields({ fields }: FieldTable): Field[] {
  return withEffect(fields, "roll").filter(({ staged }) => !staged);
}

export function podChanges(table: FieldTable, before: Values, after: Values): Change[] {
  return changesBetween({ ...table, fields: podFields(table) }, before, after);
}

function digestFor<P extends KubeObject>(backend: Backend<P>, { values }: Goal, primary: P): string {
  const asked = podFields(backend.table).map(({ path }) => getAt(values, path) ?? null);
  return digestOf([asked, backend.podSettings(primary)]);
}

function rollsBetween<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>, primary: P): Change[] {
  return podChanges(backend.table, goal.values, backend.read(goal, live, primary));
}

/** The digest to keep in state, if the primary object is the server's result for the wanted pod settings. */
export function admittedDigest<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  primary: P,
): string | undefined {
  const { applied, written } = goal;
  if (!written && !applied?.admitted) return undefined;
  const digest = digestFor(backend, goal, primary);
  if (digest === applied?.admitted) return digest;
  // A value that we failed to send is our own bug, and must not be mistaken for a webhook's change.
  const wasSent = written && rollsBetween(backend, goal, live, written.sent as P).length === 0;
  return wasSent && digest === digestFor(backend, goal, written.stored as P) ? digest : undefined;
}

/** `values`, with the pod settings of `source`. */
export function withPodSettings({ table }: Backend, values: Values, source: Values): Values {
  const merged = structuredClone(values);
  for (const { path } of podFields(table)) setAt(merged, path, getAt(source, path));
  return merged;
}

export function explainAdmission<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
): string | undefined {
  if (!goal.written) return undefined;
  const read = (primary: KubeObject): Values => backend.read(goal, live, primary as P);
  // A discard's dry run has new defaults, which differ from those of the live claims without any webhook.
  const changes = podChanges(backend.table, read(goal.written.sent), read(goal.written.stored));
  if (changes.length === 0) return undefined;
  return `${goal.label}: the cluster's admission control changes these settings, from the program to the cluster: ${describeChanges(changes)}. The members run with its values, which count as no drift.`;
}
