// The claim annotations that track a restore, and the snapshot that comes before a discard.

import type { Values } from "../../core/field";
import { MARK_PREFIX } from "../../core/ownership";
import type { Claim } from "../../kube/objects";
import { digestOf } from "../../util/digest";

/** The snapshot is being unpacked on this claim, which holds no other data. No member may start on it. */
export const RESTORING_MARK = `${MARK_PREFIX}restoring`;
/** That mark's value on a claim that was found empty, and is to be deleted before the restore. */
export const FOUND_EMPTY = "empty";
/** The data has come from that snapshot, so a run that follows a killed one does not restore it again. */
export const RESTORED_MARK = `${MARK_PREFIX}restored`;

/**
 * A discard has saved this claim's data in the snapshot that the mark names and has stopped the members, and no etcd has
 * started on it since. The mark `saved` of earlier releases was set while they still served, so it proves nothing.
 */
export const SAVED_MARK = `${MARK_PREFIX}saved-and-stopped`;

/** The value of the two marks of a restore. */
export function sourceDigest({ restoreFrom }: Values): string {
  return digestOf(restoreFrom ?? null);
}

export function isRestoring({ metadata }: Claim): boolean {
  return metadata.annotations?.[RESTORING_MARK] !== undefined;
}

/** The file in which a discard has saved the data of these claims, if one has. */
export function savedFileOf(claims: readonly Claim[]): string | undefined {
  return claims.map(({ metadata }) => metadata.annotations?.[SAVED_MARK]).find(Boolean);
}

export function hasMarkFor(values: Values, mark: string, { metadata }: Claim): boolean {
  return metadata.annotations?.[mark] === sourceDigest(values);
}

export function awaitsOtherSnapshot(values: Values, { metadata }: Claim): boolean {
  return ![undefined, FOUND_EMPTY, sourceDigest(values)].includes(metadata.annotations?.[RESTORING_MARK]);
}

export function restoreJobName(name: string): string {
  return `${name}-restore`;
}
