// Whether claims that do not suit the wanted values move to new volumes.

import { withEffect } from "../../../core/changes";
import type { Goal } from "../../../core/goal";
import type { Claim } from "../../../kube/objects";
import { requestOf } from "../../../volumes/claims";
import type { Storage } from "../../../volumes/surroundings";
import { conflictsOf, decideOnDiscard, mayDiscard, refusing } from "../../shared/check-data";
import { holdsData, isBootstrapped } from "../../shared/claim-state";
import { dataPlanOf, editOf } from "../../shared/data-plan";
import { askedClaim } from "../../shared/live";
import { adopts } from "../../shared/marks";
import { factsOf } from "../../shared/stored";
import type { LockserverDecision } from "../model/decisions";
import type { Lockserver } from "../model/live";

export function decideOnClaims(goal: Goal, live: Lockserver, storage: Storage): LockserverDecision {
  const { label, intent, applied } = goal;
  const suits = (claim: Claim): boolean => conflictsOf(goal, live, [claim], storage).length === 0;
  // After a total loss there is nothing left to move.
  const isMoving = live.roster?.moving && isBootstrapped(live);
  // A destroy after an interrupted move keeps claims of both kinds, and no roster.
  const hasBothKinds = !live.claims.every(suits) && live.claims.some((claim) => holdsData(claim) && suits(claim));
  const isAsked =
    intent === "create"
      ? isMoving || hasBothKinds
      : withEffect(editOf(goal), "discard").length > 0 || factsOf(applied).moving;
  // An adoption begins no move, but it may end one.
  if (isAsked && dataPlanOf(goal, live).migrates && (isMoving || !adopts(goal, live))) {
    // When a move is undone, claims that have already moved may be too small and unable to grow, so they move again.
    const size = requestOf(askedClaim(goal, live));
    const isOtherSize = (claim: Claim): boolean =>
      live.roster?.moving === true && size > 0n && requestOf(claim.spec) !== size;
    return { moved: live.claims.filter((claim) => !suits(claim) || isOtherSize(claim)), findings: [] };
  }
  if (isMoving && !mayDiscard(goal, live)) {
    // A create has no state that a refresh could correct.
    const step = intent === "create" ? "Set allowVolumeMigration: true" : "Run `pulumi up --refresh`";
    return refusing(
      `${label} is halfway through a move to new volumes. ${step}, which ends it on the volumes that the program declares.`,
    );
  }
  return decideOnDiscard(goal, live, conflictsOf(goal, live, live.claims, storage));
}
