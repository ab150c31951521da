// What the Pulumi adapter and the resources know of each other.

import { changesBetween, describeChanges } from "./core/changes";
import type { ObjectName } from "./core/common-fields";
import type { DeclaredKeys } from "./core/document";
import { Refusal } from "./core/fault";
import type { FieldTable, Values } from "./core/field";
import { type Claimant, type Marked, stackOn, standingOf } from "./core/ownership";
import type { Api } from "./kube/api";
import { ApiError, Forbidden, isConflict } from "./kube/errors";
import type { ApiType } from "./kube/objects";
import type { StringMap } from "./util/json";
import { quoted } from "./util/wording";

export interface Log {
  warn(message: string): void;
  info(message: string): void;
  /** A status line, shown when it differs from the last. */
  progress(message: string): void;
}

/** One step on one resource. */
export interface Operation {
  table: FieldTable;
  /** Such as `StorageClass "fast"`. */
  label: string;
  target: ObjectName;
  /** `replace` is a planned replace under the same name. Under `pulumi up --replace` it is `create`. */
  intent: "create" | "update" | "replace";
  /** What is wanted; for a refresh or a delete, what is in state. Only `inspect` can meet unknown values. */
  values: Values;
  /** What is in state for the same object, unless the intent is `create`. */
  previous?: Values;
  /** The keys declared in `values` or in state. */
  keys: DeclaredKeys;
  /** The UIDs in state of the claims that hold the data, by name. */
  storedClaims?: StringMap;
  claimant: Claimant;
  retainOnDelete: boolean;
  /** Whether `inspect` runs for a preview. In an update, the writes follow at once and need no rehearsal. */
  preview: boolean;
  /** In epoch milliseconds, from `customTimeouts`. */
  deadline: number;
  api: Api;
  log: Log;
  /** The StorageClasses that this run has checked so far for the same cluster. They may not be live yet. */
  plannedClasses(): Values[];
  /** Shares a value among this run's operations on the same cluster. */
  shared<T>(key: string, make: () => T): T;
  /** Call once the object is this resource's. From then on, a failure leaves it in state as incomplete. */
  secured(uid: string): void;
}

export interface Observation {
  values: Values;
  uid: string;
  claims?: StringMap;
  /** Work that `values` cannot show. While it is set, an update is planned. */
  incomplete?: string;
  /** For a refresh to tell. */
  warnings?: string[];
}

export interface Inspection {
  /** The object exists and is being taken over. */
  adopts?: boolean;
  /** The live volumes already suit the changes that would otherwise discard them. */
  keepsData?: boolean;
}

export interface Kind {
  table: FieldTable;
  /** The object whose UID stands for the resource. */
  anchor: ApiType;
  /** Whether a delete waits, so that its timeout has to be in state. */
  waitsOnDelete: boolean;
  /** Judges a change against the cluster without writing. Warns, or throws a Refusal. */
  inspect(operation: Operation): Promise<Inspection>;
  /** The same, for the object that a change of name or namespace leaves behind. */
  inspectMove(operation: Operation, old: Values): Promise<void>;
  /** Makes the cluster match, starting from whatever is live, and confirms it. */
  apply(operation: Operation): Promise<Observation>;
  /** Undefined when nothing of it is left. */
  observe(operation: Operation): Promise<Observation | undefined>;
  /** `observe` for a refresh, where that can share one list among many resources. */
  refresh?(operation: Operation): Promise<Observation | undefined>;
  remove(operation: Operation): Promise<void>;
}

/** Fails unless what was read back after a write is what was asked. */
export function confirm({ table, label, values }: Operation, observed: Observation | undefined): Observation {
  if (!observed)
    throw new Refusal(`${label} was deleted right after it was written. Find what deletes it, then run again.`);
  const changes = changesBetween(table, values, observed.values);
  if (changes.length > 0) {
    throw new Refusal(
      `${label} was written, but a webhook or a controller changed it: ${describeChanges(changes)}. Declare the value that the cluster enforces, or exempt this object from that rule.`,
    );
  }
  return observed;
}

/** Runs dry-run writes for a preview, and says whether the server could judge them. Only its refusal is an error. */
export async function rehearse({ label, log }: Operation, dryRun: () => Promise<unknown>): Promise<boolean> {
  try {
    await dryRun();
    return true;
  } catch (error) {
    // A namespace that the same program creates gives a 404.
    if (error instanceof Forbidden || isConflict(error) || (error instanceof ApiError && error.status === 404))
      return false;
    if (!(error instanceof ApiError) || (error.status < 500 && error.status !== 429)) throw error;
    log.warn(`${label} could not be tried with a dry run. ${error.message}`);
    return false;
  }
}

/** Says why a delete did nothing. A successor in the same stack is the normal end of a replace, and needs no word. */
export function noteLeftAlone({ label, log, claimant }: Operation, object: Marked): void {
  const standing = standingOf(object, claimant);
  if (standing === "foreign")
    log.warn(`${label} was not deleted: the stack ${quoted(stackOn(object) ?? "")} has taken it over.`);
  if (standing === "unmarked") log.warn(`${label} was not deleted: somebody else has created it anew.`);
}
