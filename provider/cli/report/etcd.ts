// What a step does to an etcd's data and quorum.

import type { Values } from "../../core/field";
import { equal } from "../../util/json";
import { getAt } from "../../util/path";
import { count } from "../../util/wording";
import type { FieldChange } from "./model";
import type { State } from "./preview";
import { NOT_KNOWN } from "./values";

export interface Fate {
  dataLoss: boolean;
  notes: string[];
}

const lost = (note: string): Fate => ({ dataLoss: true, notes: [note] });
const kept = (...notes: string[]): Fate => ({ dataLoss: false, notes });
const VOLUMES_GO = "Its volumes are deleted, with all of etcd's data.";

/** A retention that is secret or not known yet may be either. */
function mayDelete({ volumeRetention }: Values): boolean {
  return volumeRetention !== "Retain";
}

export function fateOnDelete(old: Values, { inputs }: State): Fate {
  if (equal(inputs?.claimNames, [])) return lost("It has no volumes, so its data goes with its pods.");
  const sharesUsersClaim = getAt(old, "storageSpec.pvcName") !== undefined;
  if (mayDelete(old) && !sharesUsersClaim) return lost(VOLUMES_GO);
  return kept("The etcd stops. Its volumes are kept, and creating it again under that name finds the data.");
}

export function fateOnReplace(old: Values, fields: readonly FieldChange[], oldState: State): Fate {
  if (!fields.some(({ effect }) => effect === "replace")) {
    return fields.some(({ effect }) => effect === "discard") ? lost(VOLUMES_GO) : kept("It keeps its volumes.");
  }
  const fate = fateOnDelete(old, oldState);
  return fate.dataLoss && !oldState.retainOnDelete ? fate : kept("The old volumes are kept.");
}

/** A size that is not known yet plans an update, but can turn into a replace during `up`. */
export function fateOnUpdate(old: Values, wanted: Values, fields: readonly FieldChange[]): Fate {
  const mayShrink = fields.some(({ effect, after }) => effect === "grow" && after === NOT_KNOWN);
  if (!mayShrink || !mayDelete(old) || !mayDelete(wanted)) return kept();
  return lost("If the size turns out smaller, its volumes are deleted, with all of etcd's data.");
}

export function membershipNotes(fields: readonly FieldChange[]): string[] {
  const size = fields.find(({ path }) => path === "size")?.after;
  if (typeof size !== "number") return [];
  const spare = Math.floor((size - 1) / 2);
  return [`With ${count(size, "member")}, it tolerates ${spare === 0 ? "no failure" : count(spare, "failure")}.`];
}
