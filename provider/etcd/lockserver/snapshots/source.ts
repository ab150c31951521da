// Which snapshot a claim's data is to come from, or has come from.

import type { Values } from "../../../core/field";
import type { Claim } from "../../../kube/objects";
import { digestOf } from "../../../util/digest";
import { FOUND_EMPTY, RESTORING_MARK } from "../../shared/claim-state";

/** The value of the two marks of a restore. */
export function sourceDigest({ restoreFrom }: Values): string {
  return digestOf(restoreFrom ?? null);
}

export function hasMarkFor(values: Values, mark: string, { metadata }: Claim): boolean {
  return metadata.annotations?.[mark] === sourceDigest(values);
}

export function awaitsOtherSnapshot(values: Values, { metadata }: Claim): boolean {
  return ![undefined, FOUND_EMPTY, sourceDigest(values)].includes(metadata.annotations?.[RESTORING_MARK]);
}
