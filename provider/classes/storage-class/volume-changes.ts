// Which of a class's existing volumes differ from it, and which of them may be changed.

import type { Values } from "../../core/field";
import type { Edit } from "../../core/impact";
import { MARK_PREFIX, tokenOn } from "../../core/ownership";
import type { Claim, Volume } from "../../kube/objects";
import { equal, type Json } from "../../util/json";
import { getAt } from "../../util/path";
import { count } from "../../util/wording";

export const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";

/** This text is stored in `incomplete`, where `maySetDelete` looks for it. Do not reword it. */
const RETAINED = "Retain and not the class's Delete";

export interface VolumeChange {
  volume: Volume;
  /** The patch to its spec. It is empty if the volume stays as it is. */
  spec: { persistentVolumeReclaimPolicy?: Json; mountOptions?: Json };
  /** The policy that it is to get back, once an etcd no longer holds it on Retain. */
  ownPolicy?: "Retain";
  /** Why it keeps Retain, although the class says Delete. */
  keeps?: "unclaimed" | "etcd" | "unreported";
}

/** Whether `applyToExistingVolumes` is set. A secret or unknown value counts as set. */
export function reachesVolumes(values: Values | undefined): boolean {
  return Boolean(values?.applyToExistingVolumes);
}

/** Whether an edit may turn volumes from Retain to Delete. The report and the update both ask here. */
export function maySetDelete({ applied, wanted, replaces }: Omit<Edit, "changes">): boolean {
  if (!reachesVolumes(wanted) || wanted?.reclaimPolicy === "Retain") return false;
  // A create may find the volumes of an earlier class of this name, and a forced replace cannot see the state.
  if (!applied || replaces) return true;
  return applied.values.applyToExistingVolumes !== true || Boolean(applied.incomplete?.includes(RETAINED));
}

/** A static volume may name the class too, but only a provisioner writes the annotation. */
export function isProvisionedBy(values: Values, { metadata, spec }: Volume): boolean {
  return (
    spec.storageClassName === getAt(values, "metadata.name") &&
    metadata.annotations?.[PROVISIONED_BY] === values.provisioner
  );
}

/** The policy that a volume had before an etcd held it on Retain. */
function ownPolicyOf({ metadata }: Volume): string | undefined {
  return metadata.annotations?.[OWN_POLICY_MARK];
}

export function wouldGetDelete(values: Values, volume: Volume): boolean {
  const policy = ownPolicyOf(volume) ?? volume.spec.persistentVolumeReclaimPolicy;
  return values.reclaimPolicy === "Delete" && policy !== "Delete";
}

/** `claim` is the one that the volume names. It matters only to a volume that `wouldGetDelete`. */
export function changeOf(values: Values, volume: Volume, claim: Claim | undefined, mayDelete: boolean): VolumeChange {
  const { metadata, spec, status } = volume;
  const isOver = metadata.deletionTimestamp || status?.phase === "Released" || status?.phase === "Failed";
  const getsDelete = wouldGetDelete(values, volume);
  if (getsDelete && (isOver || !holds(claim, volume))) return { volume, spec: {}, keeps: "unclaimed" };
  if (isOver) return { volume, spec: {} };

  // To keep a removed member's data, an etcd sets Retain on the volume and then deletes the claim. Setting Delete
  // between those two steps would destroy the data.
  const own = ownPolicyOf(volume);
  const isEtcds = own !== undefined || (claim && tokenOn(claim) !== undefined);
  const keeps = !getsDelete ? undefined : isEtcds ? "etcd" : mayDelete ? undefined : "unreported";
  const retains = values.reclaimPolicy === "Retain";
  const changesPolicy =
    (retains || (getsDelete && !keeps)) && spec.persistentVolumeReclaimPolicy !== values.reclaimPolicy;
  const remounts = !equal(spec.mountOptions ?? [], values.mountOptions ?? []);
  return {
    volume,
    keeps,
    ownPolicy: retains && own !== undefined && own !== "Retain" ? "Retain" : undefined,
    spec: {
      ...(changesPolicy && { persistentVolumeReclaimPolicy: values.reclaimPolicy }),
      ...(remounts && { mountOptions: values.mountOptions ?? null }),
    },
  };
}

/**
 * Whether the claim is still bound to the volume. The volume's phase changes only a moment after the claim has gone.
 */
function holds(claim: Claim | undefined, { metadata, spec }: Volume): boolean {
  if (!claim || claim.metadata.deletionTimestamp) return false;
  return claim.metadata.uid === spec.claimRef?.uid && claim.spec.volumeName === metadata.name;
}

export function isDue({ spec, ownPolicy }: VolumeChange): boolean {
  return ownPolicy !== undefined || Object.keys(spec).length > 0;
}

export function withPolicy(changes: readonly VolumeChange[], policy: string): VolumeChange[] {
  return changes.filter(({ spec, ownPolicy }) => (ownPolicy ?? spec.persistentVolumeReclaimPolicy) === policy);
}

export function withMountOptions(changes: readonly VolumeChange[]): VolumeChange[] {
  return changes.filter(({ spec }) => spec.mountOptions !== undefined);
}

/** The differences as work that is left, for `incomplete`. */
export function describeDrift(changes: readonly VolumeChange[]): string | undefined {
  const have = ({ length }: readonly VolumeChange[], what: string): string[] =>
    length > 0 ? [`${count(length, "existing volume has", "existing volumes have")} ${what}`] : [];
  const parts = [
    ...have(withPolicy(changes, "Delete"), RETAINED),
    ...have(withPolicy(changes, "Retain"), "Delete and not the class's Retain"),
    ...have(withMountOptions(changes), "other mount options than the class"),
  ];
  return parts.join("; ") || undefined;
}

/** On a volume that is held on "Retain": the reclaim policy that it gets back. */
export const OWN_POLICY_MARK = `${MARK_PREFIX}reclaim-policy`;
