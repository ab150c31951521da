// The next step of the moves. Each claim goes through these stages, which its objects show:
//
//   copying -> fenced -> its pods stopped -> verified -> on the new volume -> its pods Ready
//
// Before the fence, a move is called off. After it, the claim goes back to its old volume. Once a claim is bound again,
// there is no way back but a new move.

import { type Goal, sentTo } from "../../core/goal";
import { isStanding } from "../../core/objects";
import { doing, firstOf, type Next, type Write } from "../../core/step";
import { CLAIMS, type Claim, type ClaimSpec } from "../../kube/objects";
import { isReady } from "../../kube/pods";
import { isBound, requestOf } from "../claims";
import { ATTRIBUTES_CLASS } from "../fields";
import { RUN_MARK } from "../helper-job";
import { fence, finishCopy, type Leg, prepare } from "./copy";
import { isBlocking, isFenced, type Move, type MoveOrder, type Moves, originalOf, volumeInUse } from "./live";
import { admitsOnePod } from "./manifests";
import type { MovePlan } from "./plan";
import { moveIdOf } from "./record";
import {
  callingOff,
  copyIn,
  isRecorded,
  isUsurped,
  type Recorded,
  removingRecord,
  reservingOld,
  swap,
  tidying,
} from "./swap";
import { awaitSuccessors, awaitTurn, inGroups, releasingPods, stopWriters, usersOf } from "./workload";

/** How long a controller gets to make a new pod, where we cannot tell whether it wants one. */
const SUCCESSOR_MS = 10_000;
/** Claims and volumes are read one after the other, so a claim that seems to be missing may have just been created. */
const STALE_READ_MS = 2000;

interface Scene {
  goal: Goal;
  moves: Moves;
  order: MoveOrder;
  now: number;
}

function isSameDestination(a: ClaimSpec | undefined, b: ClaimSpec | undefined): boolean {
  if (!a || !b) return false;
  return (
    a.storageClassName === b.storageClassName &&
    requestOf(a) === requestOf(b) &&
    a[ATTRIBUTES_CLASS] === b[ATTRIBUTES_CLASS]
  );
}

/** A failure comes before a write, and a write before a wait. */
function mostPressing(steps: readonly (Next | undefined)[]): Next | undefined {
  const ready = steps.filter((step) => !step?.hold);
  return (
    ready.find((step) => step?.action === "fail") ??
    ready.find((step) => step?.action === "write") ??
    steps.find(Boolean)
  );
}

/** For a claim that is bound again. `waits` says whether its pods have to be Ready first. */
function conclude({ moves, order, now }: Scene, move: Recorded, waits: boolean): Next | undefined {
  const { name, claim, record } = move;
  const status = `finishing the move of ${name}`;
  const step = doing(status, tidying(move, volumeInUse(move), now));
  const hold = (milliseconds: number, next?: Next): Next | undefined =>
    next && { ...next, hold: { milliseconds, state: status } };
  const closing = doing(status, removingRecord(move));
  if (!claim) return hold(STALE_READ_MS, step ?? closing);
  const successors = waits && record.wasReady ? awaitSuccessors(moves, order, claim) : undefined;
  return step ?? (successors === "none" ? hold(SUCCESSOR_MS, closing) : (successors ?? closing));
}

/** Whether the pod that copies can still do the last pass. A new one could not mount the fenced claim. */
function canFinish({ run }: Goal, { copier, report }: Move, claim: Claim): boolean {
  if (admitsOnePod(claim)) return true;
  const hasFailed = report?.state === "failed" || report?.state === "lost";
  return (
    copier?.status?.phase !== "Pending" &&
    copier !== undefined &&
    (!hasFailed || copier.metadata.annotations?.[RUN_MARK] === run)
  );
}

function afterFence(scene: Scene, move: Recorded, destination: ClaimSpec | undefined): Next | undefined {
  const { goal, moves, order } = scene;
  const { record, target, claim: present } = move;
  if (volumeInUse(move) || move.isHomeless || (goal.intent === "delete" && isUsurped(move))) {
    const movesAgain = present && order.destinationOf(present) !== undefined;
    return conclude(scene, move, goal.intent !== "delete" && !movesAgain);
  }
  if (record.copy) return swap(goal, move, isSameDestination(record.copy.claim.spec, destination));
  const claim = originalOf(move);
  if (!claim || !target || !destination || !isBound(target)) return swap(goal, move, false);
  if (!isSameDestination(target.spec, destination) || !canFinish(goal, move, claim)) return swap(goal, move, false);
  return (
    stopWriters(moves, claim) ??
    finishCopy({ goal, moves, order, move, claim, destination }) ??
    doing(`giving ${move.name} its new volume`, reservingOld(move, copyIn(target)))
  );
}

/** The claims that move now, apart from those that are fenced already. */
function legsOf({ goal, moves, order }: Scene, plan: MovePlan): Leg[] {
  const isTaken = ({ metadata }: Claim): boolean =>
    moves.open.some((move) => move.name === metadata.name && isFenced(move));
  // An owner that keeps creating the claim with the old settings must not have its pods stopped over and over.
  const hasHadTurn = ({ metadata }: Claim): boolean =>
    sentTo(goal, "delete", CLAIMS).some(({ name }) => name === metadata.name);
  const due = order.due.filter((claim) => plan.moves(claim) && !isTaken(claim) && !hasHadTurn(claim));
  const moveOf = (claim: Claim): Move | undefined => moves.open.find(({ id }) => id === moveIdOf(claim));
  const groups = inGroups(moves, due);
  const claims = moves.open.length > 0 ? groups.filter((group) => group.some(moveOf)).flat() : (groups[0] ?? []);
  return claims.flatMap((claim) => {
    const { name } = claim.metadata;
    const destination = order.destinationOf(claim);
    const move = moveOf(claim) ?? { id: moveIdOf(claim), name, claim };
    return destination ? { goal, moves, order, move, claim, destination, node: plan.nodeFor(claim, moves) } : [];
  });
}

/** Undefined once no move is open and none is due. */
export function nextMove(goal: Goal, moves: Moves, order: MoveOrder, plan: MovePlan, now: number): Next | undefined {
  const scene = { goal, moves, order, now };
  const legs = legsOf(scene, plan);
  const isWanted = (move: Move): boolean =>
    legs.some((leg) => leg.move === move && (!move.target || isSameDestination(move.target.spec, leg.destination)));
  const unwanted = moves.open.filter((move) => !isFenced(move) && !isWanted(move));
  const fenced = moves.open.filter(isFenced).filter(isRecorded);
  const destinationOf = ({ record }: Recorded): ClaimSpec | undefined =>
    plan.moves(record.claim) ? order.destinationOf(record.claim) : undefined;

  const claims = legs.map(({ claim }) => claim);
  const wasReady = usersOf(moves, claims).some(isReady);
  // Once one claim is fenced, its pods stop anyway.
  const turn = legs.length > 0 && !fenced.some(isBlocking) ? awaitTurn(moves, order, claims, now) : undefined;
  const beforeFence = mostPressing(legs.map(prepare)) ?? turn ?? mostPressing(legs.map((leg) => fence(leg, wasReady)));
  return (
    firstOf(releasingPods(moves)) ??
    doing("calling off an earlier move", unwanted.flatMap(callingOff)) ??
    mostPressing([beforeFence, ...fenced.map((move) => afterFence(scene, move, destinationOf(move)))])
  );
}

/**
 * After a failure, every claim goes back to its old volume unless it is bound to the new one. A copy that is still at
 * work stays, because a large volume may need more than one update's time.
 */
export function retreatMoves(goal: Goal, moves: Moves, now: number): Next | undefined {
  const steps = moves.open.map((move) => {
    if (isFenced(move) && isRecorded(move)) {
      const inUse = volumeInUse(move);
      // The record stays for a claim that has moved, so that the next run waits for its pods.
      const closing = inUse === move.oldVolume ? removingRecord(move) : [];
      if (inUse) return firstOf([...tidying(move, inUse, now), ...closing]);
      return isUsurped(move) ? undefined : swap(goal, move, false);
    }
    const { copier, report } = move;
    const isAtWork = !move.record && isStanding(originalOf(move)) && isReady(copier) && report?.state !== "verified";
    return isAtWork ? undefined : firstOf(callingOff(move));
  });
  return firstOf(releasingPods(moves)) ?? mostPressing(steps);
}

/** If a claim could not be created again, its StatefulSet can still do that, and gets the reserved volume. */
export function cleanUpMoves(moves: Moves): Write[] {
  return releasingPods(
    moves,
    moves.open.filter((move) => isBlocking(move) && originalOf(move)),
  );
}
