// The phases of a create or an update that every etcd has. Each resource lists them among its own.

import type { Goal } from "../../core/goal";
import { controllerOf, isStanding } from "../../core/objects";
import { deleting, fail, firstOf, type Next, type Write, waitUntilGone } from "../../core/step";
import { type Claim, PODS } from "../../kube/objects";
import type { StringMap } from "../../util/json";
import { withOtherAttributes } from "../../volumes/claims";
import { deletingClaims } from "../../volumes/disks";
import { resizing } from "../../volumes/resize";
import { certainCrash } from "../client/crash";
import { doomedAs } from "./data-plan";
import { tearDown } from "./delete";
import { askedClaim, type Live, ownedObjects, type Status } from "./live";
import { endingReplacement, marking, ownSurplus, whyNotOurs } from "./marks";
import type { EtcdPlan } from "./plan";
import { readiness } from "./progress";
import { releasing, retaining, warnOfLateDisks } from "./retention";

const MEND_SETTINGS = "It stays in the stack. Correct the flag or the variable, and `pulumi up` goes on from here.";

export function requireOwnership(goal: Goal, live: Live): Next | undefined {
  const notOurs = whyNotOurs(goal, live);
  return notOurs ? fail(notOurs) : undefined;
}

export function keepDisks(goal: Goal, live: Live): Next | undefined {
  return firstOf(retaining(goal, live));
}

/** `records` go on the claims before anything is deleted. For `rest`, see `tearDown`. */
export function discardData(
  goal: Goal,
  live: Live,
  plan: EtcdPlan,
  rest?: Next,
  records: StringMap = {},
): Next | undefined {
  if (!plan.discards || goal.written) return undefined;
  const claims = doomedAs("all data", plan.deletes, [...live.claims, ...live.surplusClaims]);
  const isOld = claims.length > 0 || (live.primary && live.primary.metadata.uid === plan.primaryUid);
  // An object that the plan did not see belongs to the new etcd, so the old one is gone.
  if (!isOld && ownedObjects(live).length > 0) return undefined;
  return firstOf(marking(goal, live, claims.filter(isStanding), () => records)) ?? tearDown(live, plan, rest);
}

export function awaitDeletedPrimary({ label, written }: Goal, { primary, kind }: Live): Next | undefined {
  if (written && !primary)
    return fail(`${label} was deleted right after it was written. Find what deletes it, then run again.`);
  return primary?.metadata.deletionTimestamp ? waitUntilGone(kind.primaryType, primary) : undefined;
}

/** Gives the members' claims the wanted size and attributes class in place. */
export function resizingMembers(goal: Goal, live: Live, claims: readonly Claim[]): Write[] {
  return resizing(claims, askedClaim(goal, live), withOtherAttributes(live.kind.claimPaths, goal, claims));
}

/** Stops the pods of removed members that no controller will stop, because they have lost their labels. */
export function deletingAbandonedPods({ surplusPods }: Live): Write[] {
  return surplusPods.flatMap((pod) => (controllerOf(pod) ? [] : deleting(PODS, pod)));
}

/** Turns a wait into a failure if a pod already has the wanted settings and etcd rejects them. */
export function failOnRejectedFlags(
  goal: Goal,
  live: Live,
  { outdated }: Status,
  step: Next | undefined,
): Next | undefined {
  // Until the controller has seen the new settings, any pod may be about to be replaced.
  if (step?.action !== "wait" || !outdated || (goal.values.waitForReady === false && outdated.length === 0))
    return step;
  const [cause] = live.members.flatMap(({ name, pod, lostLabels, lastWords }) => {
    const isCertain = pod && !lostLabels && !outdated.includes(pod) && certainCrash(pod);
    return isCertain ? [`etcd in the pod ${name} rejects its settings, and says: ${lastWords}`] : [];
  });
  if (!cause) return step;
  return fail(`${goal.label} cannot become ready: ${cause}\n${live.kind.mendSettings ?? MEND_SETTINGS}`);
}

/** It comes last, because "Delete" takes effect only once the rest of the update has succeeded. */
export function settleClaims(goal: Goal, live: Live, { deletes }: EtcdPlan): Next | undefined {
  return firstOf([
    ...releasing(goal, live),
    ...deletingClaims(deletes, live.disks, doomedAs("removed member", deletes, ownSurplus(goal, live))),
    ...endingReplacement(goal, live),
  ]);
}

export function finished(goal: Goal, live: Live): Next & { action: "done" } {
  return { action: "done", status: readiness(live), findings: warnOfLateDisks(goal, live) };
}
