// Keeping the disk behind a claim. A claim goes with its namespace or its owner, and its PersistentVolume then follows
// its reclaim policy. So the volume is held on "Retain", and an annotation remembers the policy that it had.

import type { ClusterReader } from "../core/definition";
import { MARK_PREFIX } from "../core/ownership";
import { patching, type Write } from "../core/step";
import { CLAIMS, type Claim, VOLUMES, type Volume } from "../kube/objects";
import { isBound } from "./claims";

/** On a volume that is held on "Retain": the reclaim policy that it gets back. */
export const OWN_POLICY_MARK = `${MARK_PREFIX}reclaim-policy`;

export interface Disks {
  /** The volumes of the bound claims, if the credentials may read them. */
  volumes: Volume[];
  /** The verbs on volumes that the credentials need and lack. Read-only ones do not need "patch". */
  lacks: string[];
}

export async function observeDisks(
  { api, shared }: ClusterReader,
  namespace: string | undefined,
  claims: readonly Claim[],
): Promise<Disks> {
  const lacks = await shared(`rights on disks ${namespace}`, async () => {
    const [reads, patches] = await Promise.all([api.may("get", VOLUMES, {}), api.may("patch", VOLUMES, {})]);
    const needsPatch = !patches && (await api.may("patch", CLAIMS, { namespace }));
    return [...(reads ? [] : ["get"]), ...(needsPatch ? ["patch"] : [])];
  });
  const names = lacks.includes("get") ? [] : claims.filter(isBound).flatMap(({ spec }) => spec.volumeName ?? []);
  const volumes = await Promise.all(names.map((name) => api.get(VOLUMES, { name })));
  return { volumes: volumes.flatMap((volume) => volume ?? []), lacks };
}

function volumesOf(disks: Disks | undefined, claims: readonly Claim[]): Volume[] {
  return (disks?.volumes ?? []).filter(({ spec }) =>
    claims.some(({ metadata }) => metadata.uid === spec.claimRef?.uid),
  );
}

function isRetained({ spec }: Volume): boolean {
  return spec.persistentVolumeReclaimPolicy === "Retain";
}

/** The bound claims whose disks would go with them, or are not known to stay. */
export function withExposedDisks(disks: Disks | undefined, claims: readonly Claim[]): Claim[] {
  return claims.filter((claim) => isBound(claim) && !volumesOf(disks, [claim]).some(isRetained));
}

function changingPolicy(volume: Volume, policy: string, own: string | null): Write[] {
  return patching(VOLUMES, volume, {
    metadata: { annotations: { [OWN_POLICY_MARK]: own } },
    spec: { persistentVolumeReclaimPolicy: policy },
  });
}

/** Holds the claims' volumes on "Retain", as far as the credentials allow. */
export function keepingDisks(disks: Disks | undefined, claims: readonly Claim[]): Write[] {
  if (disks?.lacks.length) return [];
  return volumesOf(disks, claims)
    .filter((volume) => !isRetained(volume))
    .flatMap((volume) => changingPolicy(volume, "Retain", volume.spec.persistentVolumeReclaimPolicy ?? null));
}

/** Gives the claims' volumes their own policy back. */
export function releasingDisks(disks: Disks | undefined, claims: readonly Claim[]): Write[] {
  if (disks?.lacks.length) return [];
  return volumesOf(disks, claims).flatMap((volume) => {
    const own = volume.metadata.annotations?.[OWN_POLICY_MARK];
    return own ? changingPolicy(volume, own, null) : [];
  });
}
