// A StatefulSet's persistentVolumeClaimRetentionPolicy makes Kubernetes delete claims, whatever volumeRetention says.

import { patching, type Write } from "../../../core/step";
import { CLAIMS, STATEFUL_SETS, type StatefulSet } from "../../../kube/objects";
import type { Live } from "../../model/live";

/** Takes the policy back, and the owner references through which the garbage collector would carry it out. */
export function disarmingClaimPolicy({ primary, claims, surplusClaims }: Live<StatefulSet>): Write[] {
  if (primary && Object.values(primary.spec.persistentVolumeClaimRetentionPolicy ?? {}).includes("Delete")) {
    const persistentVolumeClaimRetentionPolicy = { whenDeleted: "Retain", whenScaled: "Retain" };
    return patching(STATEFUL_SETS, primary, { spec: { persistentVolumeClaimRetentionPolicy } });
  }
  return [...claims, ...surplusClaims].flatMap((claim) => {
    const { ownerReferences: owners = [] } = claim.metadata;
    const others = owners.filter(
      ({ kind, name }) => !(kind === "Pod" || kind === "StatefulSet") || !claim.metadata.name.includes(name),
    );
    return others.length < owners.length ? patching(CLAIMS, claim, { metadata: { ownerReferences: others } }) : [];
  });
}
