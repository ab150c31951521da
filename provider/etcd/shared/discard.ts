// What becomes of claims that do not suit the wanted values, where they cannot move: they are discarded, or the edit is
// refused.

import { defaultClasses } from "../../classes/storage-class/default-class";
import { withEffect } from "../../core/changes";
import type { Goal } from "../../core/goal";
import { type Finding, refusal, warning } from "../../core/plan";
import type { Claim } from "../../kube/objects";
import { claimConflicts } from "../../volumes/claims";
import type { Storage } from "../../volumes/surroundings";
import { dataPlanOf, editOf } from "./data-plan";
import { factsOf } from "./facts";
import type { Live } from "./live";
import { adopts } from "./marks";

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
        ? " If an interrupted move has left two kinds, declare one of them and set allowVolumeMigration: true."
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
    `${label} cannot be changed in place: ${why}. That takes a replace, which discards all of its data.${move} Undo the change, or, to lose the data, ${consent}.`,
  );
}
