// A swap replaces a class by deleting it and creating it again under the same name. In between, the labels and
// annotations that other tools put on it exist only in this process. So they are first saved in a "note", from which
// the next update restores them after a kill. The note is an unusable class, so it needs no extra permission.

import { createHash } from "node:crypto";
import { readJsonMark } from "../core/declaration";
import type { Goal, Observation } from "../core/goal";
import type { KubeObject } from "../core/objects";
import { MARK_PREFIX, ownershipOf, tokenOn, whyNotWritable, withMarks } from "../core/ownership";
import { deleting, metadataPatch, patching, type Write } from "../core/step";
import { equal, filterEntries, type StringMap } from "../util/json";
import type { ClassKind, LiveClass, Tags } from "./kind";
import { renderClass } from "./manifest";

const TAGS_MARK = `${MARK_PREFIX}carried`;

export function noteName({ target }: Goal): string {
  return `kube-storage-swap-${createHash("sha256").update(target.name).digest("hex").slice(0, 16)}`;
}

/**
 * A resource that may adopt the class may adopt its note. So may the class's owner, and a delete of a class that the
 * program no longer declares, because the note may have the URN of a rename that state does not know.
 */
function ownNote({ owner, intent, successor }: Goal, { object, note }: LiveClass): KubeObject | undefined {
  const hasClaim = intent === "delete" ? !successor : object && ownershipOf(object, owner) === "ours";
  const mayAdopt = intent === "create" ? owner.adopt : hasClaim && note && Boolean(tokenOn(note));
  return note && !whyNotWritable("", note, { ...owner, adopt: mayAdopt }) ? note : undefined;
}

/**
 * Whether a swap created this class and was killed before it deleted its note, so that state does not know the class.
 */
export function isAbandoned(goal: Goal, live: LiveClass): boolean {
  const [object, note] = [live.object, ownNote(goal, live)];
  if (!object || !note || goal.successor) return false;
  return ownershipOf(object, goal.owner) === "unrecorded" && tokenOn(note) === tokenOn(object);
}

/** A refresh keeps a missing class in state while its note exists. Otherwise nothing would ever delete the note. */
export function unfinishedSwap(goal: Goal, live: LiveClass): Observation | undefined {
  const { intent, applied } = goal;
  if (intent !== "refresh" || !applied || !ownNote(goal, live)) return undefined;
  return { values: applied.values, uid: applied.uid, incomplete: "is missing, because its replacement did not finish" };
}

/** A swap that was killed before its delete leaves the class as it was, so undoing the edit would plan nothing. */
export function leftNote(goal: Goal, live: LiveClass): string | undefined {
  return goal.intent === "refresh" && ownNote(goal, live)
    ? "the note of an interrupted replace is still there"
    : undefined;
}

/** The labels and annotations that a killed swap had saved in its note. */
export function carriedTags(goal: Goal, live: LiveClass): Tags | undefined {
  return readJsonMark(ownNote(goal, live), TAGS_MARK) as Tags | undefined;
}

/** Creates or updates the note, unless there are no labels or annotations to save. */
export function leavingNote(kind: ClassKind, goal: Goal, { object, note }: LiveClass): Write[] {
  const ours = renderClass(kind.defaultMarks, goal).metadata;
  const all = renderClass(kind.defaultMarks, goal, object?.metadata).metadata;
  const others = (map: keyof Tags): StringMap => filterEntries(all[map], (key) => !Object.hasOwn(ours[map] ?? {}, key));
  const tags = { labels: others("labels"), annotations: others("annotations") };
  if (!note && equal(tags, { labels: {}, annotations: {} })) return [];
  const annotations = withMarks({ ...note?.metadata.annotations, [TAGS_MARK]: JSON.stringify(tags) }, goal.owner);
  if (note) return patching(kind.type, note, metadataPatch(note, { annotations }));
  const advice = `That class only keeps others' labels and annotations safe while ${goal.label} is replaced. Allow it, or declare those labels and annotations in the program.`;
  const metadata = { name: noteName(goal), annotations };
  const unusable = { [kind.driverField]: `${MARK_PREFIX}swap-note`, ...kind.noteFields, metadata };
  return [{ verb: "create", type: kind.type, object: unusable, advice }];
}

export function removingNote({ type }: ClassKind, goal: Goal, live: LiveClass): Write[] {
  const note = ownNote(goal, live);
  return note ? deleting(type, note) : [];
}
