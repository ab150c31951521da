// The volumes that outlive their claims.

import { isStanding } from "../../core/objects";
import type { Volume } from "../../kube/objects";
import { kubectl } from "./finding";
import type { StorageState } from "./storage-state";

export function retainedIn(volumes: StorageState["volumes"]): Volume[] {
  return [...(volumes?.values() ?? [])]
    .filter(isStanding)
    .filter(({ spec, status }) => status?.phase === "Released" && spec.persistentVolumeReclaimPolicy === "Retain");
}

export function formerClaimOf({ spec }: Volume): { name: string; namespace?: string } {
  return { name: spec.claimRef?.name ?? "", namespace: spec.claimRef?.namespace };
}

export function patching(volume: Volume, spec: object, metadata?: object): string {
  return kubectl("patch", "pv", volume.metadata.name, "--type=merge", "-p", JSON.stringify({ metadata, spec }));
}
