// The claims and volumes for which Kubernetes keeps an attributes class.

import { idOf } from "../../core/common-fields";
import type { ClusterReader } from "../../core/reader";
import { CLAIMS, type Claim, VOLUMES, type Volume } from "../../kube/objects";
import { quoted } from "../../util/wording";

export interface User {
  /** Such as `the claim "default/data"`. */
  label: string;
  /** It is being deleted or is changing to another class, so it stops using this one by itself. */
  isLeaving: boolean;
}

/** A delete depends on the result, so it is never cached. */
export async function usersOf({ api }: ClusterReader, name: string): Promise<User[]> {
  const [claims, volumes] = await Promise.all([api.list(CLAIMS), api.list(VOLUMES)]);
  const using = claims.filter((claim) => classesOf(claim).includes(name));
  const bound = new Set(using.map(({ spec }) => spec.volumeName));
  return [
    ...using.map(({ metadata, spec }) => ({
      label: `the claim ${quoted(idOf(metadata))}`,
      isLeaving: Boolean(metadata.deletionTimestamp) || spec.volumeAttributesClassName !== name,
    })),
    ...volumes
      .filter(({ metadata, spec }) => spec.volumeAttributesClassName === name && !bound.has(metadata.name))
      .map((volume) => ({ label: `the volume ${quoted(volume.metadata.name)}`, isLeaving: isDoomed(volume) })),
  ];
}

function classesOf({ spec, status }: Claim): (string | undefined)[] {
  return [
    spec.volumeAttributesClassName,
    status?.currentVolumeAttributesClassName,
    status?.modifyVolumeStatus?.targetVolumeAttributesClassName,
  ];
}

/** Whether a volume whose claim is gone will be deleted. Its phase is no guide, because it stays Bound for a moment. */
function isDoomed({ metadata, spec }: Volume): boolean {
  return Boolean(metadata.deletionTimestamp || (spec.claimRef && spec.persistentVolumeReclaimPolicy === "Delete"));
}
