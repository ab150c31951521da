// The next step of a create or an update. The order of these lines is the order of the work.

import type { Goal } from "../../core/goal";
import { deleting, fail, firstOf, type Next, wait, waitUntilGone } from "../../core/step";
import { CLAIMS, type KubeObject, PODS } from "../../kube/objects";
import { askedSpec } from "../../volumes/claims";
import { changingAttributes, growing, lowering } from "../../volumes/resize";
import type { Backend, Status } from "./backend";
import { nextStepOfDelete, tearDown } from "./delete";
import { surplusToDelete } from "./impact";
import { type Live, ownedObjects, podsOf } from "./live";
import { explainLoss, findLoss, isRejoining } from "./loss";
import { endingReplacement, marking, ownSurplus, whyNotOurs } from "./marks";
import type { EtcdPlan } from "./plan";
import { outstanding, readiness } from "./progress";
import { nextRestart, rolloutMembers, STEADY_MS } from "./rollout";

export function nextStep<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>, plan: EtcdPlan): Next {
  if (goal.intent === "delete") return nextStepOfDelete(backend, goal, live);
  const notOurs = whyNotOurs(backend, goal, live);
  if (notOurs) return fail(notOurs);
  return (
    discard(backend, goal, live, plan) ??
    write(backend, goal, live, plan) ??
    stopAtLoss(backend, goal, live) ??
    roll(backend, goal, live) ??
    finish(backend, goal, live) ?? { action: "done", status: readiness(live) }
  );
}

function discard<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  { discarded }: EtcdPlan,
): Next | undefined {
  if (!discarded || goal.written) return undefined;
  const isDoomed = ({ metadata }: KubeObject): boolean => discarded.includes(metadata.uid ?? "");
  // An object that the plan did not see belongs to the new etcd, so the old one is gone.
  const hasBegunAnew = ownedObjects(live).length > 0 && ![...ownedObjects(live), ...live.surplusClaims].some(isDoomed);
  if (hasBegunAnew) return undefined;
  const claims = [...live.claims, ...live.surplusClaims].filter(isDoomed);
  const isStanding = ({ metadata }: KubeObject): boolean => !metadata.deletionTimestamp;
  return firstOf(marking(backend, goal, claims.filter(isStanding))) ?? tearDown(backend, goal, live, claims);
}

function write<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>, plan: EtcdPlan): Next | undefined {
  const { claimPaths, growsOwnClaims, primaryType } = backend;
  if (goal.written && !live.primary) {
    return fail(`${goal.label} was deleted right after it was written. Find what deletes it, then run again.`);
  }
  if (live.primary?.metadata.deletionTimestamp) return waitUntilGone(primaryType, live.primary);
  const asked = askedSpec(claimPaths, goal.values);
  const inPlace = [...lowering(live.claims, asked), ...changingAttributes(claimPaths, goal, live.claims)];
  const before = [
    // The claims come first: a predecessor's delete that meets one foreign token leaves everything alone.
    ...marking(backend, goal, live.claims, backend.records?.(goal, live, false)),
    ...marking(backend, goal, ownSurplus(goal, live)),
    ...(backend.prepare?.(goal, live) ?? []),
    // A controller that grows the claims would raise a lowered request again, until it sees the new size.
    ...(growsOwnClaims ? [] : [...growing(live.claims, asked), ...inPlace]),
  ];
  // The primary object is written once. If it then differs, the read-back names the field.
  const primaryStep = (): Next | undefined =>
    goal.written ? undefined : backend.writePrimary(goal, live, plan.primary as P | undefined);
  return firstOf(before) ?? primaryStep() ?? firstOf(inPlace);
}

function stopAtLoss({ runbook }: Backend, { label, values, applied }: Goal, live: Live): Next | undefined {
  const loss = findLoss(live.members, applied?.claims);
  return loss.total || (loss.members.length > 0 && !isRejoining(values))
    ? fail(explainLoss(label, loss, runbook))
    : undefined;
}

function roll<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>): Next | undefined {
  const status = backend.status(goal, live);
  const work = outstanding(backend, goal, live, status);
  if (work.length === 0) return undefined;
  return (
    (status.waitingFor ? undefined : restart(backend, goal, live, status)) ?? wait(work.join(", "), status.patienceMs)
  );
}

function restart<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  status: Status,
): Next | undefined {
  const chosen = nextRestart(rolloutMembers(live, status));
  const { pod, lostLabels } = live.members.find(({ name }) => name === chosen?.name) ?? {};
  if (!chosen || !pod) return undefined;
  const step = backend.restart && !lostLabels ? backend.restart(goal, live, pod) : firstOf(deleting(PODS, pod));
  // Any restart of any member starts the time again.
  const runs = podsOf(live).map(({ metadata, status }) => [
    metadata.uid,
    status?.containerStatuses?.map((one) => one.restartCount),
  ]);
  const hold = chosen.onceSteady ? { milliseconds: STEADY_MS, state: JSON.stringify([chosen.name, runs]) } : undefined;
  return step && { ...step, status: `restarting ${chosen.name}`, hold };
}

function finish<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>): Next | undefined {
  const surplus = surplusToDelete(backend, goal.applied, goal.values);
  return firstOf([
    ...marking(backend, goal, live.claims, backend.records?.(goal, live, true)),
    ...(backend.tidy?.(goal, live) ?? []),
    ...ownSurplus(goal, live)
      .filter(({ metadata }) => surplus.includes(metadata.name))
      .flatMap((claim) => deleting(CLAIMS, claim)),
    ...endingReplacement(backend, goal, live),
  ]);
}
