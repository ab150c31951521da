// What one operation works towards, and what it knows from state.

import type { JsonObject } from "../util/json";
import type { ObjectName } from "./common-fields";
import type { DeclaredKeys } from "./document";
import type { FieldTable, Values } from "./field";
import type { ApiType, KubeObject, Metadata } from "./objects";
import type { Owner } from "./ownership";
import type { Write } from "./step";

/** What state keeps about the live objects, beside their values. */
export interface Recorded {
  /** The UID of the primary object. */
  uid: string;
  /** A digest of the wanted values together with the changes that admission control made to them. */
  admitted?: string;
  /** From this time on, an update is planned although no value has changed. */
  renewAt?: string;
  /** What only the resource itself understands. */
  facts?: JsonObject;
}

/** A resource in state: the last update that succeeded, corrected by any refresh since. */
export interface Applied extends Recorded {
  values: Values;
  token: string;
  declared: DeclaredKeys;
  /** Describes remaining work that shows as no difference in the values. While it is set, an update is planned. */
  incomplete?: string;
  /** The engine may call a delete as the first half of a replace, and such a delete must keep the data. */
  deleteMayBeReplace?: boolean;
}

/** The live objects, in the terms of state. */
export interface Observation extends Recorded {
  values: Values;
  incomplete?: string;
  /** What fails the drift check although an update alone does not mend it, as clauses such as "it has an expired certificate". */
  overdue?: string[];
  /** Messages that a refresh prints. */
  warnings?: string[];
  notes?: string[];
}

export interface Goal {
  table: FieldTable;
  /** Such as `StorageClass "fast"`. */
  label: string;
  target: ObjectName;
  /** `replace` is a planned replace under the same name. Under `pulumi up --replace` the intent is `create`. */
  intent: "create" | "update" | "replace" | "delete" | "refresh";
  /** What is wanted. For a refresh or a delete it is what is in state. Only a preview can hold unknown values. */
  values: Values;
  /** What state holds for the same object. */
  applied?: Applied;
  /** What state holds for the object that a change of name or namespace leaves behind. */
  renamedFrom?: Applied;
  /** The arguments that allow a delete according to state, but not according to the cluster. */
  unconfirmed?: string[];
  /** The keys that the program declares now or has declared before. */
  keys: DeclaredKeys;
  /** The paths of the values that are secrets. */
  secrets: string[];
  owner: Owner;
  retainOnDelete: boolean;
  /** For a delete: the resource under which the program still declares an object of this name. */
  successor?: {
    urn: string;
    /** Its create has not succeeded in this run. */
    awaitsCreate: boolean;
    isInSameCluster: boolean;
  };
  /** Tells the records that this operation leaves in the cluster from those of an earlier one. */
  run: string;
  /** The writes that this operation has made, in their order. One that is tried only `once` counts even if it failed. */
  sent?: readonly Write[];
  /** The primary object as this operation has sent it, and as the server has stored it. */
  written?: { sent: KubeObject; stored: KubeObject };
}

/** The objects of a kind that this operation has patched or deleted, in that order. */
export function sentTo({ sent = [] }: Goal, verb: "patch" | "delete", type: ApiType): Metadata[] {
  return sent.flatMap((write) => (write.verb === verb && write.type === type ? write.live.metadata : []));
}

export function hasTried({ sent = [] }: Goal, once: string): boolean {
  return sent.some((write) => write.once === once);
}
