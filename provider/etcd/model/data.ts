// Decides what happens when the existing claims do not match the wanted values: the data moves, the data is discarded,
// or the edit is refused.

import { defaultClasses } from "../../classes/storage-class/default-class";
import { type Change, changesBetween, withEffect } from "../../core/changes";
import type { Goal } from "../../core/goal";
import { type Finding, refusal, warning } from "../../core/plan";
import type { Claim } from "../../kube/objects";
import { askedSpec, claimConflicts, requestOf } from "../../volumes/claims";
import type { Restore } from "../snapshots/restore";
import type { Backend, Surroundings } from "./backend";
import { hasConsent, mayDiscard, mayMove } from "./impact";
import type { Live } from "./live";
import { holdsData } from "./loss";
import { adopts } from "./marks";

export interface DataDecision {
  discards?: boolean;
  /** The claims that move to new volumes. */
  moved?: Claim[];
  restore?: Restore;
  findings?: Finding[];
}

export function editOf({ table, applied, values }: Goal): Change[] {
  return applied ? changesBetween(table, applied.values, values) : [];
}

const refuse = (text: string): DataDecision => ({ findings: [refusal(text)] });

/** Data is discarded only if the edit allows it, the engine plans a replace, and the live claims do not match. */
export function decideOnData(backend: Backend, goal: Goal, live: Live, { storage }: Surroundings): DataDecision {
  const { table, label, intent, values, applied, retainOnDelete } = goal;
  const defaultClass = defaultClasses(storage.classes ?? [])[0]?.metadata.name;
  const conflictsOf = (claims: readonly Claim[]): string[] =>
    claimConflicts(backend.claimPaths, goal, claims, defaultClass);
  const conflicts = [...conflictsOf(live.claims), ...(backend.conflicts?.(goal, live) ?? [])];
  const adopting = adopts(goal, live);
  const editsClaims = withEffect(editOf(goal), "discard").length > 0;
  // A destroy after an interrupted move keeps claims of both kinds.
  const isHalfMoved =
    intent === "create" &&
    conflicts.length > 0 &&
    live.claims.some((claim) => holdsData(claim) && conflictsOf([claim]).length === 0);
  if (
    backend.memberManager &&
    !adopting &&
    mayMove(applied, values) &&
    (editsClaims || applied?.moving || isHalfMoved)
  ) {
    // When a move is undone, claims that have already moved may be too small and unable to grow, so they move again.
    const size = requestOf(askedSpec(backend.claimPaths, values));
    const isOtherSize = (claim: Claim): boolean =>
      live.roster?.moving === true && size > 0n && requestOf(claim.spec) !== size;
    return { moved: live.claims.filter((claim) => conflictsOf([claim]).length > 0 || isOtherSize(claim)) };
  }

  const allowed = intent === "replace" && !adopting && !retainOnDelete && mayDiscard(table, applied, values);
  if (live.roster?.moving && !allowed) {
    return refuse(
      `${label} is halfway through a move to new volumes. Run \`pulumi up --refresh\`, which ends it on the volumes that the program declares.`,
    );
  }
  if (conflicts.length === 0) {
    const wasInterrupted = !live.primary && live.members.some(({ claim }) => !claim);
    return { discards: allowed && wasInterrupted };
  }
  const why = conflicts.join("; ");
  if (allowed)
    return { discards: true, findings: [warning(`${label} is replaced, and all of its data is deleted: ${why}.`)] };
  if (intent === "create" || adopting) {
    const finish =
      backend.memberManager && !adopting
        ? " If an interrupted move has left two kinds, declare one of them and set allowVolumeMigration: true."
        : "";
    return refuse(
      `${label} cannot use the volumes that exist: ${why}. Declare what they have, or delete them to start with an empty etcd.${finish}`,
    );
  }
  if (intent === "update" || !editsClaims) {
    return refuse(`${label} was changed outside Pulumi: ${why}. Declare what it has, or run \`pulumi up --refresh\`.`);
  }
  const move = backend.memberManager ? " Set allowVolumeMigration: true to move the data to new volumes instead." : "";
  const consent = hasConsent(applied, values)
    ? "remove retainOnDelete"
    : 'apply volumeRetention: "Delete" in an update of its own first';
  return refuse(
    `${label} cannot be changed in place: ${why}. That takes a replace, which discards all of its data.${move} Undo the change, or, to lose the data, ${consent}.`,
  );
}
