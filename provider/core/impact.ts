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
  /** What the provider has noted of the live objects in this preview. A report takes only counts from it, never text. */
  noted?: readonly string[];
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
  /** Claims that are deleted and re-created while other members hold their data, which is no loss. */
  replacedClaims?: string[];
  /** Sentences that replace the fields' own `consequence` for this edit, by path. Null means that none is shown, also for `incomplete`. */
  consequences?: Record<string, string | null | undefined>;
  /** Sentences for a reviewer. */
  notes: string[];
}
