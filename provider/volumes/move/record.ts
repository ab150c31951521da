// What a move keeps in the cluster. All of it is a stored format.
// The record stands on the old PersistentVolume and not in the namespace, because it decides which volume a claim gets.

import { readJsonMark } from "../../core/declaration";
import type { KubeObject } from "../../core/objects";
import { MARK_PREFIX } from "../../core/ownership";
import type { Claim, Volume } from "../../kube/objects";
import { digestOf } from "../../util/digest";
import { type StringMap, toJson } from "../../util/json";
import { hasOurWrites, restoredManagers } from "../managers";

/** On the claims and the pods that a move makes, its id. On a volume with a record or a kept one, the namespace. */
export const MOVE_LABEL = `${MARK_PREFIX}move`;
/** On the claims and the pods that a move makes: the name of the claim that moves. */
export const CLAIM_MARK = `${MARK_PREFIX}moves-claim`;
export const RECORD_MARK = `${MARK_PREFIX}move-record`;
/** On a volume that a move has left behind: when that was. Its `claimRef` names the claim. */
export const KEPT_MARK = `${MARK_PREFIX}kept-since`;
/** Keeps a deleted claim's name taken, and a stopped pod in view. */
export const MOVE_FINALIZER = `${MARK_PREFIX}move`;
export const CLAIM_PROTECTION = "kubernetes.io/pvc-protection";

export type MoveRecord = {
  /** The claim as it last was. */
  claim: Claim;
  /** The ownership marks of the resource that moves it. */
  marks: StringMap;
  /** Whether a pod that used the claim was Ready, so that its successor is waited for. */
  wasReady: boolean;
  /** Once the copy is verified: its volume, and the claim that the volume was made for. */
  copy?: { volumeName: string; claim: Claim };
};

export function recordOn(volume: Volume): MoveRecord | undefined {
  return readJsonMark(volume, RECORD_MARK) as MoveRecord | undefined;
}

/** It begins the names of the move's objects. A claim that has moved has another id. */
export function moveIdOf({ metadata, spec }: Claim): string {
  return `${metadata.name.slice(0, 40).replaceAll(".", "-")}-move-${digestOf(spec.volumeName ?? "").slice(0, 6)}`;
}

export function isOfMove({ metadata }: KubeObject): boolean {
  return metadata.labels?.[MOVE_LABEL] !== undefined;
}

export function isHeldByMove({ metadata }: KubeObject): boolean {
  return metadata.finalizers?.includes(MOVE_FINALIZER) ?? false;
}

export function isKept({ metadata, status }: Volume): boolean {
  return metadata.annotations?.[KEPT_MARK] !== undefined && status?.phase === "Released";
}

export function howToFree({ metadata }: Volume): string {
  return `kubectl patch pv ${metadata.name} -p '{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}'`;
}

/** What is needed to create the claim again, without our own changes to it. */
export function savedClaim(claim: Claim, earlier?: Claim): Claim {
  const { name, namespace, uid, labels, annotations, ownerReferences } = claim.metadata;
  const managers = restoredManagers(earlier && hasOurWrites(claim) ? earlier : claim, claim);
  const managedFields = managers.filter(({ subresource }) => subresource !== "status");
  return toJson({
    metadata: { name, namespace, uid, labels, annotations, ownerReferences, managedFields },
    spec: claim.spec,
    // A claim that has lost its volume no longer tells its capacity.
    status: { capacity: earlier?.status?.capacity ?? claim.status?.capacity },
  }) as Claim;
}
