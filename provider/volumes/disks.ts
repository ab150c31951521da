// Keeping the disk behind a claim. A claim goes with its namespace or its owner, and its PersistentVolume then follows
// its reclaim policy. So the volume is held on "Retain", and an annotation remembers the policy that it had.

import { OWN_POLICY_MARK } from "../classes/storage-class/volume-changes";
import { type Deletion, deletionOf } from "../core/gate";
import { isOwnedBy } from "../core/objects";
import type { Permission } from "../core/plan";
import { getEach, type ReadApi } from "../core/reader";
import { deleting, patching, type Write } from "../core/step";
import { CLAIMS, type Claim, type OwnerReference, VOLUMES, type Volume } from "../kube/objects";
import { isBound } from "./claims";

/** The volumes of the claims that are bound. */
export async function observeDisks(api: ReadApi, claims: readonly Claim[]): Promise<Volume[]> {
  const names = claims.filter(isBound).flatMap(({ spec }) => spec.volumeName ?? []);
  return getEach(api, VOLUMES, undefined, names);
}

export const KEEPING_DISKS: Permission = { type: VOLUMES, verbs: ["get", "patch"], isClusterWide: true };

function volumesOf(disks: readonly Volume[], claims: readonly Claim[]): Volume[] {
  return disks.filter(({ spec }) => claims.some(({ metadata }) => metadata.uid === spec.claimRef?.uid));
}

function changingPolicy(volume: Volume, policy: string, own: string | null): Write[] {
  return patching(VOLUMES, volume, {
    metadata: { annotations: { [OWN_POLICY_MARK]: own } },
    spec: { persistentVolumeReclaimPolicy: policy },
  });
}

/** Holds the claims' volumes on "Retain". */
export function keepingDisks(disks: readonly Volume[], claims: readonly Claim[]): Write[] {
  return volumesOf(disks, claims)
    .filter(({ spec }) => spec.persistentVolumeReclaimPolicy !== "Retain")
    .flatMap((volume) => changingPolicy(volume, "Retain", volume.spec.persistentVolumeReclaimPolicy ?? null));
}

/** Gives the claims' volumes their own policy back. */
export function releasingDisks(disks: readonly Volume[], claims: readonly Claim[]): Write[] {
  return volumesOf(disks, claims).flatMap((volume) => {
    const own = volume.metadata.annotations?.[OWN_POLICY_MARK];
    return own ? changingPolicy(volume, own, null) : [];
  });
}

/** Gives each disk the policy that makes it stay or go with its claim, as the plan says. */
export function preparingDisks(
  deletes: readonly Deletion[],
  disks: readonly Volume[],
  claims: readonly Claim[],
): Write[] {
  return claims.flatMap((claim) =>
    (deletionOf(deletes, claim)?.withStorage ? releasingDisks : keepingDisks)(disks, [claim]),
  );
}

/** The one way to delete claims. */
export function deletingClaims(
  deletes: readonly Deletion[],
  disks: readonly Volume[],
  claims: readonly Claim[],
): Write[] {
  return [...preparingDisks(deletes, disks, claims), ...claims.flatMap((claim) => deleting(CLAIMS, claim))];
}

/**
 * The garbage collector deletes a claim once all of its owners are gone, so this makes the claim an owner of itself.
 * Orphaning is not enough, because a controller restores its owner reference until it has seen the delete.
 */
export function shielding(claim: Claim): Write[] {
  const { name, uid, ownerReferences: owners = [] } = claim.metadata;
  const itself = { apiVersion: CLAIMS.apiVersion, kind: CLAIMS.kind, name, uid };
  return isOwnedBy(claim, claim) ? [] : patching(CLAIMS, claim, { metadata: { ownerReferences: [...owners, itself] } });
}

/** A reference to an owner that is gone is removed in the same write, or it would take the claim along. */
export function unshielding(claim: Claim, isGone: (owner: OwnerReference) => boolean): Write[] {
  const { uid, ownerReferences: owners = [] } = claim.metadata;
  const others = owners.filter((owner) => owner.uid !== uid && !isGone(owner));
  return others.length === owners.length ? [] : patching(CLAIMS, claim, { metadata: { ownerReferences: others } });
}
