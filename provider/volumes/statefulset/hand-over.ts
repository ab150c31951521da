// What it takes to re-create a StatefulSet that somebody else owns and may edit meanwhile, and to hand it back.

import type { Goal } from "../../core/goal";
import { isOwnedBy, isStanding } from "../../core/objects";
import { doing, firstOf, type Next, patching, type Write, waitUntilGone } from "../../core/step";
import { type OwnerReference, STATEFUL_SETS, type StatefulSet } from "../../kube/objects";
import { shielding, unshielding } from "../disks";
import { templateFor } from "../foreign/declared";
import { restoringManagers } from "../managers";
import {
  awaitController,
  COPY_FINALIZER,
  orphanPods,
  othersFinalizers,
  removingCopies,
  updatingCopy,
} from "../recreate";
import { type Live, volumesOf } from "./live";

/** The controller may overwrite the restored revision from a stale cache, so watch it for this long. */
const STALE_STATUS_MS = 500;

/** The saved StatefulSet with the asked templates. */
export function withNewTemplates(goal: Goal, live: Live, { metadata, spec }: StatefulSet): StatefulSet {
  const volumes = volumesOf(goal, { claims: live.claims, statefulSet: { metadata, spec } });
  const volumeClaimTemplates = spec.volumeClaimTemplates?.map((template) => {
    const declared = volumes.find(({ key }) => key === template.metadata.name);
    return declared ? templateFor(declared, template) : template;
  });
  return {
    metadata: { ...metadata, uid: undefined, managedFields: undefined },
    spec: { ...spec, volumeClaimTemplates },
  };
}

/**
 * A pod that is newer than the copy proves that the owner has scaled up since. With the saved count it would be
 * removed, and under `whenScaled: Delete` its claims too.
 */
function replicasFor({ pods, copies }: Live, { metadata, spec }: StatefulSet): number {
  const savedAt = copies.at(-1)?.metadata.creationTimestamp ?? "";
  const counts = pods
    .filter((pod) => isStanding(pod) && (pod.metadata.creationTimestamp ?? "") > savedAt)
    .flatMap((pod) => {
      const [, set, ordinal] = /^(.*)-(\d+)$/.exec(pod.metadata.name) ?? [];
      return set === metadata.name ? Number(ordinal) - (spec.ordinals?.start ?? 0) + 1 : [];
    });
  return Math.max(spec.replicas ?? 1, ...counts);
}

export function creating(goal: Goal, live: Live, saved: StatefulSet): Write {
  const current = { ...saved, spec: { ...saved.spec, replicas: replicasFor(live, saved) } };
  return { verb: "create", type: STATEFUL_SETS, object: withNewTemplates(goal, live, current), isPrimary: true };
}

function isHeld({ metadata }: StatefulSet): boolean {
  return metadata.finalizers?.includes(COPY_FINALIZER) ?? false;
}

function holding(set: StatefulSet): Write[] {
  const finalizers = [...othersFinalizers(set), COPY_FINALIZER];
  return isHeld(set) ? [] : patching(STATEFUL_SETS, set, { metadata: { finalizers } });
}

/** Undoes `holding`. */
export function lettingGo(set: StatefulSet): Write[] {
  return isHeld(set) ? patching(STATEFUL_SETS, set, { metadata: { finalizers: othersFinalizers(set) } }) : [];
}

/** Updates the copy and removes our finalizer. That patch is conditional, so the copy holds the final state. */
export function finishDelete(goal: Goal, live: Live, set: StatefulSet): Next {
  const isLast = isHeld(set) && othersFinalizers(set).length === 0;
  const writes = isLast ? [...shieldingClaims(live, set), ...updatingCopy(goal, live, set), ...lettingGo(set)] : [];
  return firstOf(writes) ?? waitUntilGone(STATEFUL_SETS, set);
}

export function takeOver(goal: Goal, live: Live, set: StatefulSet): Next {
  return orphanPods(goal, live, set, [...holding(set), ...shieldingClaims(live, set)]);
}

/**
 * Under `whenDeleted: Delete` a StatefulSet owns its claims, or its controller may yet make it so. The policy is left
 * alone: nobody could tell a temporary Retain from one that the owner has asked for since.
 */
export function shieldingClaims({ claims }: Live, set: StatefulSet): Write[] {
  const deletes = set.spec.persistentVolumeClaimRetentionPolicy?.whenDeleted === "Delete";
  return claims.filter((claim) => isStanding(claim) && (deletes || isOwnedBy(claim, set))).flatMap(shielding);
}

export function unshieldingClaims({ claims, statefulSet }: Live, saved: StatefulSet): Write[] {
  const isGone = ({ kind, name, uid }: OwnerReference): boolean =>
    kind === STATEFUL_SETS.kind && name === saved.metadata.name && uid !== statefulSet?.metadata.uid;
  return claims.filter((claim) => isOwnedBy(claim, claim)).flatMap((claim) => unshielding(claim, isGone));
}

/**
 * Restores `status.currentRevision`. Otherwise a pod below a rollout's partition would restart with the new template.
 */
export function restoringRevision({ pods }: Live, saved: StatefulSet, set: StatefulSet): Write[] {
  const { currentRevision, updateRevision } = saved.status ?? {};
  const isInUse = pods.some(({ metadata }) => metadata.labels?.["controller-revision-hash"] === currentRevision);
  return currentRevision !== updateRevision && isInUse
    ? [{ verb: "patch", type: STATEFUL_SETS, live: set, patch: { status: { currentRevision } }, subresource: "status" }]
    : [];
}

/**
 * Removes our temporary changes and the copy, whether the StatefulSet was recreated or the recreation was cancelled.
 */
export function handBack(live: Live, saved: StatefulSet, set: StatefulSet): Next | undefined {
  const revision = saved.metadata.uid === set.metadata.uid ? [] : restoringRevision(live, saved, set);
  const removal = firstOf(removingCopies(live));
  const hold = revision.length > 0 ? { milliseconds: STALE_STATUS_MS, state: "revision" } : undefined;
  return (
    firstOf(lettingGo(set)) ??
    awaitController(set) ??
    doing("handing the StatefulSet back", [
      ...unshieldingClaims(live, saved),
      ...(set.status?.currentRevision === saved.status?.currentRevision ? [] : revision),
      ...restoringManagers(STATEFUL_SETS, saved, set),
    ]) ??
    (removal && { ...removal, hold })
  );
}
