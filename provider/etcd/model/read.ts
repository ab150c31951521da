// The live objects of an etcd, as values and as work that is left.

import type { Values } from "../../core/field";
import type { Goal, Observation } from "../../core/goal";
import { readFields } from "../../core/normalise";
import { lostMarks, ownershipOf, tokenOn } from "../../core/ownership";
import { type KubeObject, namesOf } from "../../kube/objects";
import { equal } from "../../util/json";
import { listed } from "../../util/wording";
import { askedSpec, capacityOf, readClaims, requestOf } from "../../volumes/claims";
import { explainLargerClaims } from "../../volumes/resize";
import { admittedDigest, withPodSettings } from "./admission";
import type { Backend } from "./backend";
import { type Live, ownedObjects, podsOf } from "./live";
import { explainLoss, findLoss, summariseLoss } from "./loss";
import { ownSurplus } from "./marks";
import { outstanding } from "./progress";

/** The primary object's values, in which settings that admission has changed count as those that were asked for. */
export function readValues<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>, primary: P): Values {
  const values = backend.read(goal, live, primary);
  return admittedDigest(backend, goal, live, primary) ? withPodSettings(backend, values, goal.values) : values;
}

export function readEtcd<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
): Observation | undefined {
  const { label, owner, applied } = goal;
  const { primary } = live;
  const loss = findLoss(live.members, applied?.claims);
  // Growing leaves pods and claims without their StatefulSet for a moment. And an etcd that has lost its data stays
  // in state, or the next update would quietly start an empty one.
  if (!primary && podsOf(live).length === 0 && !live.claims.some(tokenOn) && !loss.total) return undefined;

  const values = primary ? readValues(backend, goal, live, primary) : goal.values;
  const lost = summariseLoss(loss);
  const doomed = namesOf(ownedObjects(live).filter(({ metadata }) => metadata.deletionTimestamp));
  const unfinished = [
    lost,
    primary ? lostMarks(primary, owner) : `its ${backend.primaryType.kind} is missing`,
    doomed.length > 0 && `${listed(doomed)} is being deleted`,
    ...(primary
      ? [...backend.drift(goal, live, primary), ...outstanding(backend, goal, live, backend.status(goal, live))]
      : []),
  ];
  const surplus = namesOf(ownSurplus(goal, live).filter(({ metadata }) => !metadata.deletionTimestamp));
  // A stranger's UID must not enter state, where it would pass for proof of ownership.
  const isStranger = !primary || ownershipOf(primary, owner) === "unmarked";
  return {
    values: readFields(backend.table.fields, readClaims(backend.claimPaths, goal, live.claims, values)),
    uid: (isStranger ? owner.stored?.uid : primary.metadata.uid) ?? "",
    claims: loss.claims,
    surplusClaims: surplus.length > 0 ? surplus : undefined,
    lost: loss.total || undefined,
    admitted: primary && neededDigest(backend, goal, live, primary),
    incomplete: unfinished.filter(Boolean).join("; ") || undefined,
    warnings: [...(lost ? [explainLoss(label, loss, backend.runbook)] : []), ...explainOpenGrowth(backend, goal, live)],
  };
}

/** A growth that was undone is no drift, but may still come. */
function explainOpenGrowth({ claimPaths }: Backend, goal: Goal, { claims }: Live): string[] {
  const asked = askedSpec(claimPaths, goal.values);
  const open = claims.filter(
    (claim) => capacityOf(claim) >= requestOf(asked) && capacityOf(claim) < requestOf(claim.spec),
  );
  return explainLargerClaims(goal, open, asked).map(({ text }) => text);
}

/** State keeps the digest only where the primary object would otherwise read as drift. */
function neededDigest<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  primary: P,
): string | undefined {
  const digest = admittedDigest(backend, goal, live, primary);
  const unaided: Goal = {
    ...goal,
    written: undefined,
    applied: goal.applied && { ...goal.applied, admitted: undefined },
  };
  const view = (from: Goal): Values => ({
    values: readValues(backend, from, live, primary),
    drift: backend.drift(from, live, primary),
  });
  return digest && !equal(view(goal), view(unaided)) ? digest : undefined;
}
