import type { Json, JsonObject } from "../util/json";
import type { Fault } from "./fault";
import type { Shape } from "./shape";

/** A resource's arguments in canonical form. */
export type Values = JsonObject;

/** What it takes to change a field. */
export type Effect =
  /** Written in place. */
  | "patch"
  /** Written in place; members then restart one at a time. */
  | "roll"
  /** Volumes grow in place. A smaller value is a `discard`. */
  | "grow"
  /** A new object. */
  | "replace"
  /** A replace that deletes data. Refused until `volumeRetention: "Delete"` has been applied. */
  | "discard"
  | "refuse"
  /** Not in the cluster, but refresh or destroy needs it: an update of the state alone. */
  | "record"
  /** Only steers an operation; never a diff. */
  | "none";

export interface Field {
  /** Dotted, and the same in the arguments and in the Kubernetes object. */
  path: string;
  shape: Shape;
  effect: Effect;
  /** One sentence on what a change means. */
  consequence: string;
  default?: Json;
  /** What to say when it is missing. */
  required?: { fix: string };
  /** An optional parent. The default and `required` apply only when that parent has a value. */
  within?: string;
  /** A map in which others may keep keys of their own. Only the declared keys are compared or removed. */
  shared?: boolean;
  /** The server adds defaults inside the value, so a live value that covers the declared one equals it. */
  defaultedByServer?: boolean;
  /** The default is written by leaving the field out. */
  omitDefault?: boolean;
  /** May hold secrets, so messages name its keys and never its values. */
  freeForm?: boolean;
}

export type ResourceType = "StorageClass" | "EtcdLockserver" | "VitessLockserver" | "EtcdCluster";

/** All that is known about a resource without a cluster. */
export interface FieldTable {
  type: ResourceType;
  fields: readonly Field[];
  /** Rules that span fields. Values may be unknown. */
  crossCheck?(values: Values): Fault[];
  /** Outputs that follow from the arguments. They are returned among the inputs, so a preview knows them. */
  derived?: Record<string, (values: Values) => Json>;
}

/** Whether the field lives in the cluster, and not in the state alone. */
export function isSent(field: Field): boolean {
  return field.effect !== "record" && field.effect !== "none";
}

/** The argument that holds the field. */
export function topLevelName({ path }: Field): string {
  return path.replace(/\..*/, "");
}

export function derivedOutputs(table: FieldTable): string[] {
  return ["name", ...Object.keys(table.derived ?? {})];
}
