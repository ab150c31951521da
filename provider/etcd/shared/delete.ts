// Deleting an etcd, with or without its claims.

import type { Goal } from "../../core/goal";
import { type KubeObject, namesOf } from "../../core/objects";
import {
  explainLeftAlone,
  explainStillDeclared,
  isAdoption,
  ownershipOf,
  successorFailed,
  tokenOn,
} from "../../core/ownership";
import { type Permission, refusal } from "../../core/plan";
import { deleting, firstOf, type Next, wait, waitUntilGone } from "../../core/step";
import { CLAIMS, type OwnerReference, PODS } from "../../kube/objects";
import { listed } from "../../util/wording";
import { deletingClaims, preparingDisks, shielding, unshielding } from "../../volumes/disks";
import { doomedAs, listDeletions } from "./data-plan";
import { type Live, ownedObjects, podsOf } from "./live";
import { marking, retentionOfReplace } from "./marks";
import { commonNeeds, type EtcdPlan, nothingPlanned } from "./plan";
import { explainKept, releasing, retaining } from "./retention";

/**
 * Finds an object that another owner has taken over. One such object means that the whole etcd was, so nothing is
 * deleted.
 */
function takenPart({ owner, successor }: Goal, { primary, claims }: Live): KubeObject | undefined {
  const isOurs = (object: KubeObject): boolean => ownershipOf(object, owner) === "ours";
  // A killed replace never reached state, so no other delete will remove the objects that it marked.
  const isAbandoned = (object: KubeObject): boolean =>
    !successor && ownershipOf(object, owner) === "unrecorded" && retentionOfReplace(object) !== undefined;
  const marked = claims.filter(tokenOn);
  const taken = marked.find((claim) => !isOurs(claim) && !isAbandoned(claim));
  if (taken || !primary || isOurs(primary) || isAbandoned(primary)) return taken;
  // A replace marks the claims first. If it failed early, it owns the claims while the old resource still owns the
  // rest.
  const isPredecessors = marked.length > 0 && marked.every(isOurs) && !isAdoption(ownershipOf(primary, owner));
  return isPredecessors ? undefined : primary;
}

/** `needs` holds the permissions for the resource's other objects. */
export function planDelete(goal: Goal, live: Live, needs: readonly Permission[]): EtcdPlan {
  const { label, successor } = goal;
  if (takenPart(goal, live)) return nothingPlanned([]);
  const hasOwnObjects = live.primary !== undefined || live.claims.some(tokenOn);
  if (hasOwnObjects && successor?.awaitsCreate) return nothingPlanned([refusal(successorFailed(label, successor.urn))]);
  const withoutCreate = (need: Permission): Permission => ({
    ...need,
    verbs: need.verbs.filter((verb) => verb !== "create"),
  });
  return { ...listDeletions(goal, live, {}), needs: [...commonNeeds(live), ...needs].map(withoutCreate) };
}

/** `rest` is the next step in removing what the primary object leaves behind, except pods and claims. */
export function nextStepOfDelete(goal: Goal, live: Live, plan: EtcdPlan, rest?: Next): Next {
  const { label, owner, successor } = goal;
  const taken = takenPart(goal, live);
  if (taken) return { action: "done", findings: explainLeftAlone(label, taken, owner, successor?.urn) };
  if (successor?.isInSameCluster && ownedObjects(live).some(tokenOn)) {
    return { action: "done", findings: explainStillDeclared(label, successor.urn) };
  }
  // Mark the claims first, because only the marks identify them as ours once the primary object is gone.
  const unmarked = live.primary ? live.claims.filter((claim) => !tokenOn(claim)) : [];
  return (
    firstOf([...marking(goal, live, unmarked), ...retaining(goal, live), ...releasing(goal, live)]) ??
    tearDown(live, plan, rest) ?? { action: "done", findings: explainKept(goal, live) }
  );
}

/** The next step in deleting the primary object, the pods and the claims that the plan gives up. */
export function tearDown(live: Live, { deletes }: EtcdPlan, rest?: Next): Next | undefined {
  const {
    primary,
    disks,
    kind: { primaryType },
  } = live;
  const claims = [...live.claims, ...live.surplusClaims];
  const doomed = doomedAs("all data", deletes, claims);
  const kept = claims.filter((claim) => !doomed.includes(claim));
  const isPrimary = ({ kind, apiVersion }: OwnerReference): boolean =>
    kind === primaryType.kind && apiVersion === primaryType.apiVersion;
  // The garbage collector may take an operator's claims as soon as the primary object is gone.
  const forDisks = firstOf(preparingDisks(deletes, disks, doomed));
  if (forDisks) return forDisks;
  if (primary) {
    const owned = kept.filter(({ metadata }) => metadata.ownerReferences?.some(isPrimary));
    return (
      firstOf([...owned.flatMap(shielding), ...deleting(primaryType, primary)]) ?? waitUntilGone(primaryType, primary)
    );
  }
  const pods = [...podsOf(live), ...live.surplusPods];
  const stopping = pods.length > 0 ? wait(`waiting for ${listed(namesOf(pods))} to stop`) : undefined;
  return (
    rest ??
    firstOf(pods.flatMap((pod) => deleting(PODS, pod))) ??
    stopping ??
    firstOf([...kept.flatMap((claim) => unshielding(claim, isPrimary)), ...deletingClaims(deletes, disks, doomed)]) ??
    (doomed[0] && waitUntilGone(CLAIMS, doomed[0]))
  );
}
