// Under `whenDeleted: Delete` a StatefulSet owns its claims. Orphaning does not protect them, because its controller may
// put a reference back after the garbage collector has removed it. A claim that also owns itself is never collected.
// The policy is left alone: nobody could tell a temporary Retain from one that the owner has asked for since.

import { patching, type Write } from "../../core/step";
import { CLAIMS, isStanding, STATEFUL_SETS, type StatefulSet } from "../../kube/objects";
import type { Live } from "./live";

/** Covers every claim that the StatefulSet owns, or that its controller may yet give it. */
export function shieldingClaims({ claims }: Live, set: StatefulSet): Write[] {
  const deletes = set.spec.persistentVolumeClaimRetentionPolicy?.whenDeleted === "Delete";
  return claims.filter(isStanding).flatMap((claim) => {
    const { name, uid, ownerReferences: owners = [] } = claim.metadata;
    const isOwnedBy = (owner: string | undefined): boolean => owners.some((one) => one.uid === owner);
    if (isOwnedBy(uid) || !(deletes || isOwnedBy(set.metadata.uid))) return [];
    const itself = { apiVersion: CLAIMS.apiVersion, kind: CLAIMS.kind, name, uid };
    return patching(CLAIMS, claim, { metadata: { ownerReferences: [...owners, itself] } });
  });
}

/** A reference to a StatefulSet that is gone is removed in the same write, or it would take the claim along. */
export function unshieldingClaims({ claims, statefulSet }: Live, saved: StatefulSet): Write[] {
  return claims.flatMap((claim) => {
    const { uid, ownerReferences: owners = [] } = claim.metadata;
    if (!owners.some((owner) => owner.uid === uid)) return [];
    const staying = owners.filter((owner) =>
      owner.kind === STATEFUL_SETS.kind && owner.name === saved.metadata.name
        ? owner.uid === statefulSet?.metadata.uid
        : owner.uid !== uid,
    );
    return patching(CLAIMS, claim, { metadata: { ownerReferences: staying } });
  });
}
