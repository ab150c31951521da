// The second half of a move: giving the fenced claim's name to a volume with all of the data, and tidying up.
//
// A claim's name is free between its delete and its create, and its owner may be quicker than we are. So every volume
// that has all of the data is first reserved for that name. Whoever then creates the claim, Kubernetes binds it to one
// of them and provisions no empty one.

import { OWN_POLICY_MARK } from "../../classes/storage-class/volume-changes";
import type { Goal } from "../../core/goal";
import { isStanding } from "../../core/objects";
import { annotating, deleting, doing, fail, type Next, patching, type Write, wait } from "../../core/step";
import { CLAIMS, type Claim, PODS, VOLUMES, type Volume } from "../../kube/objects";
import { equal, toJson } from "../../util/json";
import { isBound } from "../claims";
import { releasingDisks } from "../disks";
import { restoringManagers } from "../managers";
import { foreignFinalizers, recording } from "./copy";
import { type Move, originalOf } from "./live";
import { successorClaim } from "./manifests";
import { markingMisfit } from "./misfit";
import { KEPT_MARK, MOVE_FINALIZER, MOVE_LABEL, type MoveRecord, RECORD_MARK, savedClaim } from "./record";

/** A quota still counts a deleted claim until its controller has caught up. */
const QUOTA_LAG_MS = 20_000;
const BINDING_MS = 60_000;
/** With it, Kubernetes may offer a reserved volume to any claim. */
const BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller";

export type Recorded = Move & { record: MoveRecord; oldVolume: Volume };

export function isRecorded(move: Move): move is Recorded {
  return move.record !== undefined && move.oldVolume !== undefined;
}

function isReserved({ spec }: Volume, name: string): boolean {
  return spec.claimRef?.name === name && !spec.claimRef.uid && spec.persistentVolumeReclaimPolicy === "Retain";
}

function reserving(volume: Volume, name: string, annotations: object = {}): Write[] {
  return patching(
    VOLUMES,
    volume,
    toJson({
      metadata: { annotations: { ...annotations, [BOUND_BY_CONTROLLER]: null } },
      spec: { persistentVolumeReclaimPolicy: "Retain", claimRef: { name, uid: null, resourceVersion: null } },
    }),
  );
}

/** Reserves the old volume, and brings its record up to date in the same write. */
export function reservingOld(move: Recorded, copy = move.record.copy): Write[] {
  const { name, oldVolume, record } = move;
  const original = originalOf(move);
  const wanted = { ...record, claim: original ? savedClaim(original, record.claim) : record.claim, copy };
  if (isReserved(oldVolume, name) && equal(wanted, record)) return [];
  return reserving(oldVolume, name, recording(oldVolume, wanted).annotations);
}

/** What the record keeps of a target whose copy is verified. */
export function copyIn({ metadata: { name, annotations }, spec }: Claim): MoveRecord["copy"] {
  return { volumeName: spec.volumeName ?? "", claim: { metadata: { name, annotations }, spec } };
}

/** The new volume gets its own policy back later, unless the old one was on "Retain" before the move. */
function reservingNew({ name, oldVolume }: Recorded, volume: Volume): Write[] {
  const policy = volume.spec.persistentVolumeReclaimPolicy;
  const returns = policy !== "Retain" && oldVolume.metadata.annotations?.[OWN_POLICY_MARK] !== undefined;
  return isReserved(volume, name) ? [] : reserving(volume, name, returns ? { [OWN_POLICY_MARK]: policy } : {});
}

/** The target takes its volume along, unless that has been reserved. */
export function removingParts({ copier, scout, source, target }: Move): Write[] {
  return [
    ...[copier, scout].flatMap((pod) => (pod ? deleting(PODS, pod) : [])),
    ...[source, target].flatMap((claim) => (claim ? deleting(CLAIMS, claim) : [])),
  ];
}

/** The next step until a claim of that name is bound: to the verified copy if `goesOn`, or else to the old volume. */
export function swap(goal: Goal, move: Recorded, goesOn: boolean): Next {
  const { name, claim, record, oldVolume, newVolume } = move;
  const copy = goesOn && isStanding(newVolume) ? record.copy : undefined;
  const status = copy ? `giving ${name} its new volume` : `putting ${name} back on its old volume`;
  const original = originalOf(move);
  const reserved = [oldVolume, ...(copy && newVolume ? [newVolume] : [])];
  const preparing = doing(status, [
    ...reservingOld(move),
    ...(copy && newVolume ? reservingNew(move, newVolume) : []),
    ...removingParts(move),
  ]);
  if (preparing) return preparing;
  if (claim && !original) return awaitBinding(goal, move, claim, status);
  // Only then is Kubernetes' binder sure to know of the reservations.
  if (reserved.some((volume) => volume.status?.phase !== "Available")) return wait(status, BINDING_MS);
  if (original) {
    // Kubernetes' own finalizer would wait for the stopped pods, which we hold, and for those that keep running.
    const finalizers = foreignFinalizers(original);
    const freeing = equal(finalizers, original.metadata.finalizers ?? [])
      ? []
      : patching(CLAIMS, original, { metadata: { finalizers } });
    return doing(status, freeing) ?? wait(status, BINDING_MS);
  }
  const advice = `The data is on the volume ${oldVolume.metadata.name}. If its namespace has been deleted, remove this resource.`;
  const object = successorClaim(record.claim, copy);
  return { action: "write", status, write: { verb: "create", type: CLAIMS, object, retryMs: QUOTA_LAG_MS, advice } };
}

/** Whether somebody else's claim has the name, and a volume that is neither of the two. */
export function isUsurped(move: Recorded): boolean {
  const { claim, oldVolume, newVolume } = move;
  const ours = [oldVolume.metadata.name, newVolume?.metadata.name];
  return claim !== undefined && !originalOf(move) && isBound(claim) && !ours.includes(claim.spec.volumeName);
}

function awaitBinding({ label }: Goal, move: Recorded, claim: Claim, status: string): Next {
  if (!isUsurped(move) || !isStanding(claim)) return wait(status, BINDING_MS);
  return fail(
    `${label}: somebody created the claim ${move.name} during the move, and asked for what neither volume offers. It has the volume ${claim.spec.volumeName}, which lacks the data. The data is safe on ${move.oldVolume.metadata.name}. Stop what creates the claim, delete the claim and its pods, and run again. To keep the new claim instead, remove this resource.`,
  );
}

/** A `claimRef` with the UID of a claim that is gone makes the volume Released, so that nothing binds it. */
function keeping({ name, record }: Recorded, volume: Volume, now: number): Write[] {
  const { uid, namespace } = record.claim.metadata;
  if (volume.metadata.annotations?.[KEPT_MARK] && volume.spec.claimRef?.uid) return [];
  const annotations = { [KEPT_MARK]: new Date(now).toISOString(), [OWN_POLICY_MARK]: null };
  return patching(VOLUMES, volume, {
    metadata: { labels: { [MOVE_LABEL]: namespace }, annotations },
    spec: { persistentVolumeReclaimPolicy: "Retain", claimRef: { name, uid, resourceVersion: null } },
  });
}

/** All that is left once the claim has the volume `inUse`, or none of ours, apart from removing the record. */
export function tidying(move: Recorded, inUse: Volume | undefined, now: number): Write[] {
  const { claim, record, oldVolume, newVolume } = move;
  const own = claim && isStanding(claim) && claim.metadata.uid === inUse?.spec.claimRef?.uid ? [claim] : [];
  // A copy that was never reserved goes with the target.
  const spare = [oldVolume, ...(newVolume?.spec.claimRef?.name === move.name ? [newVolume] : [])];
  return [
    ...spare.filter((volume) => volume !== inUse).flatMap((volume) => keeping(move, volume, now)),
    ...removingParts(move),
    ...own.flatMap((one) => markingMisfit(one, (inUse !== oldVolume && record.copy?.claim) || record.claim)),
    ...own.flatMap((one) => restoringManagers(CLAIMS, record.claim, one)),
    // Without a claim it has the only copy of the data, so it stays on "Retain" and does not count as left behind.
    ...(inUse && own.length === 0 ? annotating(VOLUMES, inUse, { [OWN_POLICY_MARK]: null }) : []),
    ...releasingDisks(inUse ? [inUse] : [], own),
  ];
}

export function removingRecord({ oldVolume }: Recorded): Write[] {
  const isKept = oldVolume.metadata.annotations?.[KEPT_MARK] !== undefined;
  return patching(VOLUMES, oldVolume, {
    metadata: { labels: isKept ? undefined : { [MOVE_LABEL]: null }, annotations: { [RECORD_MARK]: null } },
  });
}

/** Calls off a move that has not fenced its claim. */
export function callingOff(move: Move): Write[] {
  const claim = originalOf(move);
  if (!claim || !isRecorded(move)) return removingParts(move);
  const finalizers = claim.metadata.finalizers?.filter((name) => name !== MOVE_FINALIZER);
  return [
    ...(equal(finalizers, claim.metadata.finalizers) ? [] : patching(CLAIMS, claim, { metadata: { finalizers } })),
    ...releasingDisks([move.oldVolume], [claim]),
    ...removingRecord(move),
    ...removingParts(move),
  ];
}
