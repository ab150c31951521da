// The garbage collector deletes a claim once all of its owners are gone. To keep a claim while its owner is deleted, we
// make the claim an owner of itself. Orphaning is not enough, because an operator restores its owner reference until it
// has seen the delete.

import { patching, type Write } from "../core/step";
import { type ApiType, CLAIMS, type Claim, type OwnerReference } from "../kube/objects";

function refersTo({ kind, apiVersion }: OwnerReference, type: ApiType): boolean {
  return kind === type.kind && apiVersion === type.apiVersion;
}

export function shielding(claim: Claim, ownerType: ApiType): Write[] {
  const { name, uid, ownerReferences: owners = [] } = claim.metadata;
  if (!owners.some((owner) => refersTo(owner, ownerType)) || owners.some((owner) => owner.uid === uid)) return [];
  const itself = { apiVersion: CLAIMS.apiVersion, kind: CLAIMS.kind, name, uid };
  return patching(CLAIMS, claim, { metadata: { ownerReferences: [...owners, itself] } });
}

export function unshielding(claim: Claim, ownerType: ApiType): Write[] {
  const { uid, ownerReferences: owners = [] } = claim.metadata;
  const others = owners.filter((owner) => owner.uid !== uid && !refersTo(owner, ownerType));
  return others.length === owners.length ? [] : patching(CLAIMS, claim, { metadata: { ownerReferences: others } });
}
