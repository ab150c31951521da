// Describes what each changed field does in this particular edit. The sentence in the field table is more general,
// because the manual prints it for every possible edit.

import { type Change, movesObject, withEffect } from "../../core/changes";
import type { Values } from "../../core/field";
import type { Applied } from "../../core/goal";
import type { Edit, Impact } from "../../core/impact";
import { capitalised, inWords } from "../../util/wording";
import { type DataPlan, planData } from "./data-plan";
import { claimNamesOf, type EtcdKind } from "./kind";
import { factsOf } from "./stored";

/** An edit to an etcd that is in state and stays in the program. */
export interface Situation {
  kind: EtcdKind;
  edit: Edit;
  data: DataPlan;
  applied: Applied;
  wanted: Values;
  /** Another etcd takes this one's place, so nothing is changed on the members that run. */
  startsAnew: boolean;
  /** The data goes to new volumes. */
  moves: boolean;
}

export function situationOf(kind: EtcdKind, edit: Edit, applied: Applied, wanted: Values): Situation {
  const { changes, replaces } = edit;
  const outgrowsClaims = withEffect(changes, "discard").length > 0;
  const data = planData(kind, edit);
  const discards = data.losesAll === "discard";
  const restores = withEffect(changes, "restore").length > 0;
  const startsAnew = replaces && (movesObject(changes) || discards || restores || Boolean(factsOf(applied).lost));
  const moves = !startsAnew && data.migrates && (outgrowsClaims || factsOf(applied).moving === true);
  return { kind, edit, data, applied, wanted, startsAnew, moves };
}

export function consequencesOf(situation: Situation): Impact["consequences"] {
  const entries = situation.edit.changes.flatMap((change) => {
    const sentence = consequenceOf(change, situation);
    return sentence === undefined ? [] : [[change.field.path, sentence] as const];
  });
  return Object.fromEntries(entries);
}

/** Returns undefined to keep the field table's sentence, and null to print no sentence. */
function consequenceOf(change: Change, situation: Situation): string | null | undefined {
  const { field, effect } = change;
  if (effect === "replace") return ofNewName(situation);
  if (effect === "discard") return ofUnsuitedClaims(change, situation);
  if (effect === "restore") return "The snapshot takes the place of all data, once.";
  if (field.path === "volumeRetention") return ofRetention(change);
  if (effect === "record") return field.effect === "restore" ? "The data stays as it is." : undefined;
  if (situation.startsAnew) return null;
  if (effect === "grow") return ofGrowth(change, situation);
  if (effect === "roll") return ofRoll(situation);
  return effect === "patch" && !change.unknown ? ofPatch(change, situation) : undefined;
}

/** The report has a note of its own for a consent. */
function ofRetention({ after }: Change): string | null {
  return after === "Retain" ? "From now on, a destroy keeps the data." : null;
}

function ofNewName({ edit, wanted }: Situation): string {
  if (edit.adopts) return "It takes over the etcd that has the new name. No data is copied.";
  const start = wanted.restoreFrom === undefined ? "empty" : "from the snapshot in restoreFrom";
  return `No data is copied: the new etcd starts ${start}, unless claims of its name have been kept.`;
}

function ofUnsuitedClaims({ field, before, after }: Change, situation: Situation): string | null | undefined {
  const { edit, data, applied, moves } = situation;
  const shrinks = field.effect === "grow" && before !== undefined && after !== undefined;
  const cannot = shrinks ? "A claim cannot shrink" : "A claim cannot change this";
  if (moves) return `${cannot}, so the data moves to new volumes.`;
  // If nothing is discarded here, the claims are kept under the old name, are lost, or already fit the new value. Any
  // other case has failed the preview.
  const discards = edit.replaces && data.hasConsent && !data.migrates;
  if (!discards || movesObject(edit.changes) || factsOf(applied).lost) return null;
  if (field.effect !== "grow") return undefined;
  return shrinks ? `${cannot}, so its data is lost.` : "Members cannot gain or lose their claims, so the data is lost.";
}

function ofGrowth({ after, unknown }: Change, situation: Situation): string {
  const { kind, edit, data, applied, wanted, moves } = situation;
  if (kind.layout(wanted).sharedClaim) return "The claim that the members share is yours, and does not grow.";
  if (unknown) {
    const otherwise = data.hasConsent ? "loses the data" : "is refused";
    return `A larger size grows the claims in place, and a smaller one ${data.migrates ? "moves the data to new volumes" : otherwise}.`;
  }
  if (moves) return `The new volumes have ${after}.`;
  const staying = claimNamesOf(kind, wanted);
  const amount = claimNamesOf(kind, applied.values).filter((name) => staying.includes(name)).length;
  const claims =
    amount === 1 ? "One claim grows" : `${amount === 0 ? "The" : capitalised(inWords(amount))} claims grow`;
  const mayRestart =
    edit.unfinished ||
    withEffect(edit.changes, "roll").length > 0 ||
    staying.length !== claimNamesOf(kind, applied.values).length;
  return `${claims}, which cannot be undone.${mayRestart ? "" : " No member restarts."}`;
}

function ofRoll({ kind, applied, wanted }: Situation): string | undefined {
  if ([applied.values, wanted].some((values) => kind.layout(values).members.length !== 1)) return undefined;
  return kind.layout(wanted).hasRemoteMembers
    ? "Its member restarts."
    : "Its only member restarts, and etcd does not serve meanwhile.";
}

function ofPatch(change: Change, { kind, applied, wanted }: Situation): string | null | undefined {
  const { field, before, after } = change;
  const companion = kind.layout(wanted).companions.find(({ toggle }) => toggle === field.path);
  if (companion && typeof after === "boolean") {
    return after ? `Creates the ${companion.type.kind}.` : before ? `Deletes the ${companion.type.kind}.` : null;
  }
  if (field.path !== "replicas" && field.path !== "size") return undefined;
  const more = kind.layout(wanted).members.length - kind.layout(applied.values).members.length;
  const [members, verb] = [Math.abs(more), more > 0 ? "join" : "leave"];
  return members === 1 ? `One member ${verb}s.` : `${capitalised(inWords(members))} members ${verb}, one at a time.`;
}
