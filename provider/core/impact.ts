import { isObject, member, UNKNOWN } from "../util/json";
import type { Change } from "./changes";
import type { Values } from "./field";
import type { Applied } from "./goal";

/** A change to a resource, as far as state and the program show it. */
export interface Edit {
  /** Undefined for a create. */
  applied?: Applied;
  /** Undefined for a delete. */
  wanted?: Values;
  changes: readonly Change[];
  /** Whether the engine replaces the resource. */
  replaces: boolean;
  /** Whether the update also has work to finish that no change shows. */
  unfinished?: boolean;
  /** Whether a create takes over an object that exists. */
  adopts?: boolean;
  /** Whether the engine skips the delete of what was applied. */
  retainOnDelete?: boolean;
  /** The wanted values of the other resources of this type that the update changes. */
  others?: readonly Values[];
}

/**
 * - `deletion`: the update deletes data.
 * - `consent`: it deletes nothing yet, but allows later updates to.
 * - `lost`: the data is gone already.
 */
export type DataLoss = "deletion" | "consent" | "lost";

/** The most that an edit does. The live objects can make an update do less, and never more. */
export interface Impact {
  dataLoss?: DataLoss;
  /** A sentence that says who can connect from this update on, where that may be more than before. */
  exposure?: string;
  /** Claims that are deleted and made anew while other members hold their data, which is no loss. */
  replacedClaims?: string[];
  /** Sentences that replace the fields' own `consequence` for this edit, by path. Null means that none is shown. */
  consequences?: Record<string, string | null>;
  /** Sentences for a reviewer. */
  notes: string[];
}

/** Whether the values allow data to be deleted. A `volumeRetention` that is secret or unknown counts as allowing it. */
export function consents(values: Values | undefined): boolean {
  return (values?.volumeRetention ?? "Retain") !== "Retain";
}

/** The same for the claim that holds the snapshots. */
export function consentsForSnapshots(values: Values | undefined): boolean {
  return values?.backup === UNKNOWN || (member(values?.backup, "volumeRetention") ?? "Retain") !== "Retain";
}

export function keepingSnapshots(values: Values): Values {
  const { backup } = values;
  return isObject(backup) && consentsForSnapshots(values)
    ? { ...values, backup: { ...backup, volumeRetention: "Retain" } }
    : values;
}

export function withoutConsent(values: Values): Values {
  return consents(values) ? { ...values, volumeRetention: "Retain" } : values;
}

/** The unfinished work of a resource whose consent is in the state alone, as it was until format 2. */
export const UNRECORDED_RETENTION = "its claims do not record its volumeRetention";

/** The unfinished work of an EtcdLockserver that was written in format 3 or before. */
export const EARLIER_PODS = "its members have the pod settings of an earlier release";
