// Whether the claims allow a change to start. Those that do not suit the wanted values and cannot move are discarded,
// or else the edit is refused.

import { defaultClasses } from "../../classes/storage-class/default-class";
import { withEffect } from "../../core/changes";
import type { Goal } from "../../core/goal";
import { annotationOn, isStanding, namesOf } from "../../core/objects";
import { type Finding, info, isRefused, refusal, warning } from "../../core/plan";
import type { Claim } from "../../kube/objects";
import { listed, quoted } from "../../util/wording";
import { claimConflicts } from "../../volumes/claims";
import type { Storage } from "../../volumes/surroundings";
import { SAVED_MARK } from "./claim-state";
import { checkConsent } from "./consent";
import { dataPlanOf, editOf } from "./data-plan";
import type { Live } from "./live";
import { explainLoss, lossOf } from "./loss";
import { howToRelease, isOnLostNode } from "./lost-node";
import { adopts } from "./marks";
import { factsOf } from "./stored";

export interface DataDecision {
  discards?: boolean;
  findings: Finding[];
}

export function refusing(text: string): DataDecision {
  return { findings: [refusal(text)] };
}

export function conflictsOf(goal: Goal, { kind }: Live, claims: readonly Claim[], { classes = [] }: Storage): string[] {
  const defaultClass = defaultClasses(classes)[0]?.metadata.name;
  return claimConflicts(kind.claimPaths, goal, claims, { defaultClass, isMoving: factsOf(goal.applied).moving });
}

/** The data plan has to allow it, and the engine has to plan a replace of an etcd that is ours already. */
export function mayDiscard(goal: Goal, live: Live): boolean {
  const { intent, retainOnDelete } = goal;
  return (
    intent === "replace" && !retainOnDelete && !adopts(goal, live) && dataPlanOf(goal, live).losesAll === "discard"
  );
}

/** `conflicts` says how the live data does not suit the wanted values. Without any, nothing is discarded. */
export function decideOnDiscard(goal: Goal, live: Live, conflicts: readonly string[]): DataDecision {
  const { label, intent } = goal;
  const allowed = mayDiscard(goal, live);
  if (conflicts.length === 0) {
    const wasInterrupted = !live.primary && live.members.some(({ claim }) => !claim);
    return { discards: allowed && wasInterrupted, findings: [] };
  }
  const why = conflicts.join("; ");
  if (allowed)
    return { discards: true, findings: [warning(`${label} is replaced, and all of its data is deleted: ${why}.`)] };
  const { replacesClaims } = live.kind;
  const adopting = adopts(goal, live);
  if (intent === "create" || adopting) {
    const finish =
      replacesClaims && !adopting
        ? " If an interrupted move has left two kinds, declare one that a claim has, with allowVolumeMigration: true."
        : "";
    return refusing(
      `${label} cannot use the volumes that exist: ${why}. Declare what they have, or delete them to start with an empty etcd.${finish}`,
    );
  }
  if (intent === "update" || withEffect(editOf(goal), "discard").length === 0) {
    return refusing(
      `${label} was changed outside Pulumi: ${why}. Declare what it has, or run \`pulumi up --refresh\`.`,
    );
  }
  const move = replacesClaims ? " Set allowVolumeMigration: true to move the data to new volumes instead." : "";
  const consent = dataPlanOf(goal, live).hasConsent
    ? "remove retainOnDelete"
    : 'apply volumeRetention: "Delete" in an update of its own first';
  return refusing(
    `${label} cannot be changed in place: ${why}. That takes a replace, which deletes all of its data.${move} Undo the change, or, to lose the data, ${consent}.`,
  );
}

/** If this `blocks`, nothing else is worth planning. `leaving` is the UID of a claim that an earlier run has deleted. */
export function checkData(goal: Goal, live: Live, { discards, findings }: DataDecision, leaving?: string): Finding[] {
  const aboutDeleting = [...checkConsent(goal, live), ...findings];
  return isRefused(aboutDeleting) || discards ? aboutDeleting : [...aboutDeleting, ...checkLoss(goal, live, leaving)];
}

export function blocks(goal: Goal, live: Live, { discards }: DataDecision, findings: readonly Finding[]): boolean {
  return isRefused(findings) || (!discards && lossOf(goal, live).total);
}

function checkLoss(goal: Goal, live: Live, leaving: string | undefined): Finding[] {
  const { label, intent, applied } = goal;
  const doomed = live.claims.filter(({ metadata }) => metadata.deletionTimestamp && metadata.uid !== leaving);
  if (doomed.length > 0) return [refusal(explainDoomed(goal, live, doomed))];
  const { lost } = factsOf(applied);
  const loss = lossOf(goal, live);
  const text = explainLoss(goal, live, loss);
  // The report can only show a loss that is in state, so the preview fails until a refresh has recorded it.
  if (loss.total)
    return [lost ? { severity: "obstacle", text, outlook: "Until then, `pulumi up` fails." } : refusal(text)];
  if (intent !== "create" || live.primary || live.claims.length === 0) return [];
  const without = live.members.filter(({ claim }) => !claim).map(({ name }) => name);
  const cannotRejoin = `${label} finds no claim for ${listed(without)}. A member that had data cannot rejoin unaided. ${live.kind.runbook}`;
  return [
    info(`${label} finds the claims ${listed(namesOf(live.claims))}, and starts with the data in them.`),
    ...(without.length > 0 ? [warning(cannotRejoin)] : []),
  ];
}

function explainDoomed({ label }: Goal, { members, at }: Live, doomed: Claim[]): string {
  const fact = `${label}: the claim ${listed(namesOf(doomed))} is being deleted`;
  const [holder] = members.flatMap(({ claim, pod }) => (pod && claim && doomed.includes(claim) ? pod : []));
  if (holder && (!isStanding(holder) || isOnLostNode(holder, at))) {
    return `${fact}, and goes once the node ${holder.spec.nodeName} has stopped the pod ${holder.metadata.name}. ${howToRelease(holder)} Then run again.`;
  }
  if (holder) return `${fact}, and its data goes when its pod stops. Take a snapshot, delete that pod, and run again.`;
  const file = annotationOn(doomed, SAVED_MARK);
  return `${fact}, which cannot be undone. Run again once it is gone.${file ? ` Its data was saved as ${quoted(file)}.` : ""}`;
}
