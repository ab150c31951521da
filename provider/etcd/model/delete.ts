// Deleting an etcd, with or without its claims.

import type { Goal } from "../../core/goal";
import { consents } from "../../core/impact";
import {
  explainLeftAlone,
  explainStillDeclared,
  isAdoption,
  ownershipOf,
  successorFailed,
  tokenOn,
} from "../../core/ownership";
import { type Plan, refusal } from "../../core/plan";
import { deleting, firstOf, type Next, wait, waitUntilGone } from "../../core/step";
import { CLAIMS, type Claim, type KubeObject, namesOf, PODS } from "../../kube/objects";
import { listed } from "../../util/wording";
import { keepingDisks, releasingDisks } from "../../volumes/disks";
import { shielding, unshielding } from "../../volumes/keep";
import type { Backend } from "./backend";
import { deleteTakesClaims } from "./impact";
import { type Live, ownedObjects, podsOf } from "./live";
import { marking, ownSurplus, replacementOn } from "./marks";
import { explainKept, releasing, retaining } from "./retention";

/**
 * Finds an object that another owner has taken over. One such object means that the whole etcd was, so nothing is
 * deleted.
 */
function takenPart({ owner, successor }: Goal, { primary, claims }: Live): KubeObject | undefined {
  const isOurs = (object: KubeObject): boolean => ownershipOf(object, owner) === "ours";
  // A killed replace never reached state, so no other delete will remove the objects that it marked.
  const isAbandoned = (object: KubeObject): boolean =>
    !successor && ownershipOf(object, owner) === "unrecorded" && replacementOn(object) !== undefined;
  const marked = claims.filter(tokenOn);
  const taken = marked.find((claim) => !isOurs(claim) && !isAbandoned(claim));
  if (taken || !primary || isOurs(primary) || isAbandoned(primary)) return taken;
  // A replace marks the claims first. If it failed early, it owns the claims while the old resource still owns the
  // rest.
  const isPredecessors = marked.length > 0 && marked.every(isOurs) && !isAdoption(ownershipOf(primary, owner));
  return isPredecessors ? undefined : primary;
}

export function planDelete(goal: Goal, live: Live): Plan {
  const { label, successor } = goal;
  const hasOwnObjects = !takenPart(goal, live) && (live.primary !== undefined || live.claims.some(tokenOn));
  return { findings: hasOwnObjects && successor?.awaitsCreate ? [refusal(successorFailed(label, successor.urn))] : [] };
}

export function nextStepOfDelete<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>): Next {
  const { label, owner, applied, successor } = goal;
  const taken = takenPart(goal, live);
  if (taken) return { action: "done", findings: explainLeftAlone(label, taken, owner, successor !== undefined) };
  if (successor?.isInSameCluster && ownedObjects(live).some(tokenOn)) {
    return { action: "done", findings: explainStillDeclared(label, successor.urn) };
  }
  // A killed replace may have changed the retention to "Retain". Only the objects record that, so check them too.
  const withdrawn = ownedObjects(live).some((object) => replacementOn(object) === "Retain");
  const claims = [...live.claims.filter(tokenOn), ...ownSurplus(goal, live)];
  const doomed = applied && deleteTakesClaims(applied) && !withdrawn ? claims : [];
  // Mark the claims first, because only the marks identify them as ours once the primary object is gone.
  const unmarked = live.primary ? live.claims.filter((claim) => !tokenOn(claim)) : [];
  return (
    firstOf([...marking(backend, goal, unmarked), ...retaining(goal, live), ...releasing(goal, live)]) ??
    tearDown(backend, goal, live, doomed) ?? { action: "done", findings: explainKept(backend, goal, live, doomed) }
  );
}

/** The next step in deleting the primary object, the pods and the `doomed` claims. All other claims are kept. */
export function tearDown<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  doomed: readonly Claim[],
): Next | undefined {
  const { primaryType } = backend;
  const { primary } = live;
  const kept = [...live.claims, ...live.surplusClaims].filter((claim) => !doomed.includes(claim));
  // Without consent only claims that seem empty go, and their disks stay in case they are not.
  const forDisks = firstOf((consents(goal.values) ? releasingDisks : keepingDisks)(live.disks, doomed));
  if (forDisks) return forDisks;
  if (primary) {
    const writes = [...kept.flatMap((claim) => shielding(claim, primaryType)), ...deleting(primaryType, primary)];
    return firstOf(writes) ?? waitUntilGone(primaryType, primary);
  }
  const pods = [...podsOf(live), ...live.surplusPods];
  const stopping = pods.length > 0 ? wait(`waiting for ${listed(namesOf(pods))} to stop`) : undefined;
  return (
    backend.removeRest?.(goal, live) ??
    firstOf(pods.flatMap((pod) => deleting(PODS, pod))) ??
    stopping ??
    firstOf([
      ...kept.flatMap((claim) => unshielding(claim, primaryType)),
      ...doomed.flatMap((claim) => deleting(CLAIMS, claim)),
    ]) ??
    (doomed[0] && waitUntilGone(CLAIMS, doomed[0]))
  );
}
