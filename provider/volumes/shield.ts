// The garbage collector deletes a claim once all of its owners are gone. To keep a claim while its owner is deleted, we
// make the claim an owner of itself. Orphaning is not enough, because a controller restores its owner reference until
// it has seen the delete.

import { patching, type Write } from "../core/step";
import { CLAIMS, type Claim, type OwnerReference } from "../kube/objects";

export function isShielded({ metadata }: Claim): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid) ?? false;
}

export function shielding(claim: Claim): Write[] {
  const { name, uid, ownerReferences: owners = [] } = claim.metadata;
  const itself = { apiVersion: CLAIMS.apiVersion, kind: CLAIMS.kind, name, uid };
  return isShielded(claim) ? [] : patching(CLAIMS, claim, { metadata: { ownerReferences: [...owners, itself] } });
}

/** A reference to an owner that is gone is removed in the same write, or it would take the claim along. */
export function unshielding(claim: Claim, isGone: (owner: OwnerReference) => boolean): Write[] {
  const { uid, ownerReferences: owners = [] } = claim.metadata;
  const others = owners.filter((owner) => owner.uid !== uid && !isGone(owner));
  return others.length === owners.length ? [] : patching(CLAIMS, claim, { metadata: { ownerReferences: others } });
}
