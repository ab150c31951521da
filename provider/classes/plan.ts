import { describeChanges } from "../core/changes";
import type { Goal } from "../core/goal";
import type { KubeObject } from "../core/objects";
import {
  explainLeftAlone,
  explainStillDeclared,
  ownershipOf,
  successorFailed,
  warnOfUnknownBackend,
} from "../core/ownership";
import { type Finding, info, type Plan, refusal, warning } from "../core/plan";
import { deleting, fail, firstOf, type Next, patching, type Write, waitUntilGone } from "../core/step";
import { FIELD_MANAGER } from "../kube/connection";
import { type Decision, decide } from "./decision";
import type { ClassKind, LiveClass } from "./kind";
import { patchClass, renderClass } from "./manifest";
import { carriedTags, isAbandoned, leavingNote, removingNote } from "./swap-note";

/**
 * If another controller also writes to the class, wait this long before the read-back to see whether it reverts ours.
 */
const RIVAL_MS = 300;

export function planClass(kind: ClassKind, goal: Goal, live: LiveClass, surroundings: unknown): Plan {
  const { label, owner } = goal;
  const { object } = live;
  if (goal.intent === "delete") {
    if (!object || (ownershipOf(object, owner) !== "ours" && !isAbandoned(goal, live))) return { findings: [] };
    if (goal.successor?.awaitsCreate) return { findings: [refusal(successorFailed(label, goal.successor.urn))] };
    return { findings: kind.explain(goal, object, undefined, surroundings) };
  }
  const decision = object && decide(kind, goal, object);
  if (decision && "refusal" in decision) return { findings: [refusal(decision.refusal)] };
  const swaps = decision?.action === "swap";
  return {
    findings: [
      ...(object && decision ? explainTakeover(goal, object, decision) : []),
      ...kind.explain(goal, object, decision, surroundings),
    ],
    adopts: decision?.adopts,
    // The dry run of the class comes before that of the note, because its error is the more useful one.
    dryRuns: writesFor(kind, goal, live, decision).reverse(),
    dryRunsFirst: swaps,
  };
}

function explainTakeover(
  { label, intent, owner }: Goal,
  live: KubeObject,
  { adopts, action, changes }: Decision,
): Finding[] {
  if (adopts && action === "swap") return [warning(`${label} was re-created by somebody else, and is taken back.`)];
  if (adopts && changes.length === 0)
    return [info(`${label} exists and is adopted, keeping its UID. It already matches.`)];
  if (adopts) {
    const patched = `These are patched, from the cluster to the program: ${describeChanges(changes)}.`;
    return [warning(`${label} exists and is adopted, keeping its UID. ${patched}`)];
  }
  if (intent !== "create") return [];
  const keepsUid = info(
    `${label} exists from an earlier run of this resource. Nothing immutable differs, so it keeps its UID.`,
  );
  return [...warnOfUnknownBackend(label, live, owner), ...(action === "patch" ? [keepsUid] : [])];
}

function writesFor(kind: ClassKind, goal: Goal, live: LiveClass, decision: Decision | undefined): Write[] {
  const { type, defaultMarks } = kind;
  const { object } = live;
  const wanted = renderClass(defaultMarks, goal, object ? object.metadata : carriedTags(goal, live));
  if (!object) return [{ verb: "create", type, object: wanted, isPrimary: true }];
  if (decision?.action !== "swap") {
    return patching(type, object, patchClass(defaultMarks, goal, object)).map((write) => ({
      ...write,
      isPrimary: true,
    }));
  }
  return [...leavingNote(kind, goal, live), { verb: "swap", type, live: object, object: wanted, isPrimary: true }];
}

export function nextStep(kind: ClassKind, goal: Goal, live: LiveClass): Next {
  if (goal.intent === "delete") return nextStepOfDelete(kind, goal, live);
  // The class is written once. If it then differs, the read-back names the field.
  if (!goal.written) {
    const decision = live.object && decide(kind, goal, live.object);
    if (decision && "refusal" in decision) return fail(decision.refusal);
    const step = firstOf(writesFor(kind, goal, live, decision));
    if (step) return step;
  }
  const hasRival = goal.written?.stored.metadata.managedFields?.some(({ manager }) => manager !== FIELD_MANAGER);
  const hold = hasRival ? { milliseconds: RIVAL_MS, state: "written" } : undefined;
  return firstOf(removingNote(kind, goal, live)) ?? { action: "done", hold };
}

function nextStepOfDelete(kind: ClassKind, goal: Goal, live: LiveClass): Next {
  const { object } = live;
  if (object && (ownershipOf(object, goal.owner) === "ours" || isAbandoned(goal, live))) {
    const { label, successor } = goal;
    if (successor?.isInSameCluster) return { action: "done", findings: explainStillDeclared(label, successor.urn) };
    return firstOf(deleting(kind.type, object)) ?? waitUntilGone(kind.type, object);
  }
  const findings = object ? explainLeftAlone(goal.label, object, goal.owner, goal.successor?.urn) : [];
  // Keep the note if the replacement has not been created yet, because the next update restores from it.
  return firstOf(goal.successor?.awaitsCreate ? [] : removingNote(kind, goal, live)) ?? { action: "done", findings };
}
