// What a report says, whatever its format. `--format json` prints exactly this, so it holds no secret.

import type { Effect } from "../../core/field";
import type { DataLoss } from "../../core/impact";
import type { Json } from "../../util/json";

/** In the order of the verdict. To `forget` is to drop a resource from the stack while its object stays. */
export const ACTIONS = ["delete", "replace", "update", "create", "adopt", "forget", "unprotect", "other"] as const;
export type Action = (typeof ACTIONS)[number];

export const GATES = ["replace", "delete", "data-loss"] as const;

/** The gravest comes first. */
export const DATA_LOSS_KINDS: readonly DataLoss[] = ["deletion", "lost", "consent"];

export interface Subject {
  urn: string;
  /** One of this package's types, or another provider's type token. */
  type: string;
  /** The object's name for this package's types, else the resource's. */
  name: string;
}

export interface FieldChange {
  path: string;
  /** Absent, as are the values, for other providers' resources. */
  effect?: Effect;
  before?: Json;
  after?: Json;
  forcesReplace: boolean;
  consequence?: string;
}

export interface ResourceChange extends Subject {
  /** Set where the stack has several clusters, and the program names this one. */
  cluster?: string;
  action: Action;
  destructive: boolean;
  dataLoss: boolean;
  dataLossKind?: DataLoss;
  /** A sentence that says who can connect from this update on, where that may be more than before. */
  exposure?: string;
  /** Claims that are deleted and re-created while the other members hold the data. */
  replacedClaims?: string[];
  fields: FieldChange[];
  /** Causes and consequences that belong to no one field. */
  notes: string[];
}

/** What a refresh found, from the state (`before`) to the cluster (`after`). */
export interface Drift extends Subject {
  deleted: boolean;
  fields: FieldChange[];
  notes: string[];
}

export interface Message {
  urn?: string;
  /** The resource's name. */
  resource?: string;
  text: string;
}

export interface Report {
  status: "failed" | "changes" | "no-changes";
  /** What the marker is keyed by: `project/stack`, unless it was given. */
  id: string;
  marker: string;
  commit?: string;
  /** Set if the input comes from `pulumi refresh`, so that it says nothing of the program. */
  refreshOnly?: true;
  counts: Record<Action, number>;
  /** The status, each gate that the preview would trip, `data-loss:KIND` for each kind of data loss, and `exposure`. */
  labels: string[];
  errors: Message[];
  resources: ResourceChange[];
  drift: Drift[];
  warnings: Message[];
}
