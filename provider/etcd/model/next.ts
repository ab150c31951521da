// Chooses the next step of a create or an update. `nextStepOfWrite` lists the phases in the order in which they run.

import type { Goal } from "../../core/goal";
import { deleting, fail, firstOf, type Next, wait, waitUntilGone } from "../../core/step";
import { CLAIMS, isStanding, type KubeObject, PODS } from "../../kube/objects";
import type { StringMap } from "../../util/json";
import { askedSpec, withOtherAttributes } from "../../volumes/claims";
import { changingAttributes, growing, inOnePatch, lowering } from "../../volumes/resize";
import { FOUND_EMPTY, RESTORING_MARK, SAVED_MARK } from "../snapshots/restore-marks";
import type { Backend, Decisions } from "./backend";
import { certainCrash } from "./crash";
import { nextStepOfDelete, tearDown } from "./delete";
import { clearSpaceAlarm, isHealthy } from "./health";
import { surplusToDelete } from "./impact";
import { awaitLinks } from "./links";
import { isRunning, type Live, ownedObjects } from "./live";
import { explainLoss, findLoss, isRejoining } from "./loss";
import { failOnLostNode } from "./lost-node";
import { endingReplacement, marking, ownSurplus, unmarkedSurplus, whyNotOurs } from "./marks";
import { nextMembershipStep } from "./membership";
import type { EtcdPlan } from "./plan";
import { readiness } from "./progress";
import { awaitDisks, releasing, retaining, warnOfLateDisks } from "./retention";
import { roll } from "./roll";
import { brokenMembers, mayHaveData, ordinalOf } from "./roster";
import { podsToServe, returningToService } from "./serving";

const MEND_SETTINGS = "It stays in the stack. Correct the flag or the variable, and `pulumi up` goes on from here.";

export function nextStep<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>, plan: EtcdPlan): Next {
  const step =
    goal.intent === "delete" ? nextStepOfDelete(backend, goal, live) : nextStepOfWrite(backend, goal, live, plan);
  return failOnLostNode(goal, live, backend.runbook, step);
}

function nextStepOfWrite<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>, plan: EtcdPlan): Next {
  const notOurs = whyNotOurs(backend, goal, live);
  if (notOurs) return fail(notOurs);
  return (
    firstOf(retaining(goal, live)) ??
    backend.snapshots?.safeguard(goal, live, plan as Decisions<P>) ??
    discard(backend, goal, live, plan) ??
    backend.snapshots?.seed(goal, live, plan as Decisions<P>) ??
    write(backend, goal, live, plan) ??
    stopAtLoss(backend, goal, live, plan) ??
    clearSpaceAlarm(live) ??
    unlessInVain(
      backend,
      goal,
      live,
      backend.advance?.(goal, live, false) ??
        changeMembers(backend, goal, live, plan) ??
        backend.advance?.(goal, live, true),
    ) ??
    awaitDisks(backend, goal, live) ??
    firstOf(returningToService(podsToServe(live))) ??
    awaitLinks(goal, live) ??
    finish(backend, goal, live) ?? {
      action: "done",
      status: readiness(live),
      findings: warnOfLateDisks(goal, live),
      hold: backend.holdAtEnd?.(goal, live),
    }
  );
}

function discard<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  { discarded, restore, snapshotFirst }: EtcdPlan,
): Next | undefined {
  if (!discarded || goal.written) return undefined;
  const isDoomed = ({ metadata }: KubeObject): boolean => discarded.includes(metadata.uid ?? "");
  // An object that the plan did not see belongs to the new etcd, so the old one is gone.
  const hasBegunAnew = ownedObjects(live).length > 0 && ![...ownedObjects(live), ...live.surplusClaims].some(isDoomed);
  if (hasBegunAnew) return undefined;
  const claims = [...live.claims, ...live.surplusClaims].filter(isDoomed);
  // Only the pods can prove that the claims are empty or give a snapshot, so record either before they are deleted.
  const records = (): StringMap => ({
    ...(restore && !mayHaveData(live) && { [RESTORING_MARK]: FOUND_EMPTY }),
    ...(snapshotFirst && { [SAVED_MARK]: `${snapshotFirst}.db` }),
  });
  return firstOf(marking(backend, goal, claims.filter(isStanding), records)) ?? tearDown(backend, goal, live, claims);
}

function write<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>, plan: EtcdPlan): Next | undefined {
  const { claimPaths, growsOwnClaims, primaryType } = backend;
  if (goal.written && !live.primary) {
    return fail(`${goal.label} was deleted right after it was written. Find what deletes it, then run again.`);
  }
  if (live.primary?.metadata.deletionTimestamp) return waitUntilGone(primaryType, live.primary);
  const asked = askedSpec(claimPaths, goal.values);
  const { claims } = withoutMoved(live, plan);
  const decided = plan as Decisions<P>;
  const modifying = changingAttributes(claimPaths, goal, claims);
  // An operator grows its claims itself, but that would be a patch apart from the one of the attributes class.
  const grown = growsOwnClaims ? withOtherAttributes(claimPaths, goal, claims) : claims;
  const before = [
    ...(backend.announce?.(goal, live) ?? []),
    // Mark the claims first. If the old resource's delete then finds the new token on any of them, it deletes nothing.
    ...marking(
      backend,
      goal,
      [...live.claims, ...ownSurplus(goal, live), ...unmarkedSurplus(backend, goal, live)],
      (claim) => backend.records?.(goal, live, claim, false),
    ),
    ...(backend.prepare?.(goal, live, decided) ?? []),
    // An operator that grows claims would undo a lowered request, so there that comes after the primary object.
    ...inOnePatch([...growing(grown, asked), ...(growsOwnClaims ? [] : lowering(claims, asked)), ...modifying]),
  ];
  // The primary object is written only once for each TLS stage. If it still differs, the read-back reports the field.
  const isWritten = goal.written && !backend.hasNextStage?.(goal, live, goal.written.sent as P);
  const primaryStep = (): Next | undefined => (isWritten ? undefined : backend.writePrimary(goal, live, decided));
  return firstOf(before) ?? primaryStep() ?? firstOf(lowering(claims, asked));
}

/** Claims that are about to be replaced are not resized, and their size is not waited for. */
function withoutMoved<P extends KubeObject>(live: Live<P>, { membership }: EtcdPlan): Live<P> {
  const leaving = [...(membership?.moved ?? []), live.roster?.joining?.formerClaim];
  return { ...live, claims: live.claims.filter(({ metadata }) => !leaving.includes(metadata.uid)) };
}

/**
 * Fails if a member is broken and neither this operation nor the user is repairing it, since waiting would not help.
 */
function stopAtLoss(
  { runbook, memberManager }: Backend,
  goal: Goal,
  live: Live,
  { membership }: EtcdPlan,
): Next | undefined {
  const { values, applied } = goal;
  const loss = findLoss(live, applied?.claims);
  const isSeenTo = (name: string): boolean =>
    membership?.repaired.includes(name) || ordinalOf(name) >= (memberManager?.wantedSize(values) ?? 0);
  const members = memberManager
    ? brokenMembers(goal, live).flatMap(({ member: { name } }) => (isSeenTo(name) ? [] : name))
    : loss.members;
  if (!loss.total && (members.length === 0 || isRejoining(values))) return undefined;
  return fail(explainLoss(goal, loss.total ? loss : { ...loss, members }, live.members.length, runbook));
}

/** Turns a wait into a failure if a pod already has the wanted settings and etcd rejects them. */
function unlessInVain<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  step: Next | undefined,
): Next | undefined {
  if (step?.action !== "wait") return step;
  const { outdated } = backend.status(goal, live);
  // Until the controller has seen the new settings, any pod may be about to be replaced.
  if (!outdated || (goal.values.waitForReady === false && outdated.length === 0)) return step;
  const [cause] = live.members.flatMap(({ name, pod, lostLabels, lastWords }) => {
    const isCertain = pod && !lostLabels && !outdated.includes(pod) && certainCrash(pod);
    return isCertain ? [`etcd in the pod ${name} rejects its settings, and says: ${lastWords}`] : [];
  });
  if (!cause) return step;
  return fail(`${goal.label} cannot become ready: ${cause}\n${backend.mendSettings ?? MEND_SETTINGS}`);
}

/**
 * Orders the rolling restart and the change of members. A healthy cluster of three or more that is not shrinking
 * restarts first, because a bad setting then stops at one member and the quorum holds. So does a single member
 * that turns TLS on or off, since nobody could join it halfway. Any other cluster changes its members first.
 */
function changeMembers<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  plan: EtcdPlan,
): Next | undefined {
  const { memberManager } = backend;
  const staying = withoutMoved(live, plan);
  const step = memberManager && plan.membership && nextMembershipStep(memberManager, goal, live, plan.membership);
  if (!step) return roll(backend, goal, staying);
  const size = live.members.length;
  const isWhole = !live.roster?.joining && brokenMembers(goal, live).length === 0;
  if (isWhole && size >= 3 && size <= memberManager.wantedSize(goal.values))
    return roll(backend, goal, staying) ?? step;
  const unreachable = memberManager.podsOnOtherScheme(live);
  if (isWhole && size === 1 && unreachable.length + memberManager.peersWithOtherScheme(goal, live).length > 0) {
    return roll(backend, goal, staying) ?? wait("waiting for a healthy etcd, to change its peer URL");
  }
  // A member that is down restarts with the new settings at once, because it may need them in order to join.
  const status = backend.status(goal, live);
  if (status.waitingFor) return wait(`waiting for ${status.waitingFor}`);
  const outdated = status.outdated?.filter(
    (pod) =>
      !isRunning(pod) ||
      unreachable.includes(pod) ||
      (live.roster?.joining?.name === pod.metadata.name && !isHealthy(live.etcd, pod.metadata.name)),
  );
  return firstOf((outdated ?? []).flatMap((pod) => deleting(PODS, pod))) ?? step;
}

function finish<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>): Next | undefined {
  const surplus = surplusToDelete(backend, goal.applied, goal.values);
  return firstOf([
    ...marking(backend, goal, live.claims, (claim) => backend.records?.(goal, live, claim, true)),
    ...(backend.tidy?.(goal, live) ?? []),
    ...releasing(goal, live),
    ...ownSurplus(goal, live)
      .filter(({ metadata }) => surplus.includes(metadata.name))
      .flatMap((claim) => deleting(CLAIMS, claim)),
    ...endingReplacement(backend, goal, live),
  ]);
}
