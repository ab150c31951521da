// What is stored in Pulumi's state beside the arguments. Every later release has to read it.

import { labelOf, objectName } from "../../core/common-fields";
import type { DeclaredKeys } from "../../core/document";
import { Refusal } from "../../core/fault";
import { type FieldTable, type Values, withDerived } from "../../core/field";
import type { Applied, Observation, Recorded } from "../../core/goal";
import { readFields } from "../../core/normalise";
import { type JsonObject, member, toJson } from "../../util/json";
import type { Context, SentContext } from "../context";
import { withSecretsMarked } from "./secrets";

export const FORMAT = 4;

/** Brings the outputs of each earlier format up to the next. The rest of the code sees only the newest. */
function upgrade(table: FieldTable, stored: JsonObject): JsonObject {
  const format = Number(member(stored.__state, "format"));
  if (format === FORMAT) return stored;
  if (!(format < FORMAT)) {
    throw new Refusal(
      `This ${table.type}'s state has format ${format}, and this release reads format ${FORMAT} and earlier. Upgrade pulumi-kube-storage.`,
    );
  }
  const outputs = table.upgraders?.[format]?.(stored) ?? stored;
  return upgrade(table, { ...outputs, __state: { ...(outputs.__state as JsonObject), format: format + 1 } });
}

/** What tells the resource's cluster from others. */
export interface ClusterIdentity {
  /** The fingerprint of its CA. */
  cluster: string;
  /** The way to it that was last used. */
  route?: string;
  /** The UID of its `kube-system` namespace, where the credentials may read that. */
  systemUid?: string;
}

/** `__state`, among the outputs. The resource's own facts stand beside these keys. */
interface Stored extends Omit<Recorded, "facts">, ClusterIdentity {
  format: number;
  token: string;
  declared: DeclaredKeys;
  /** See pending-deletes.ts. */
  pendingDeletes?: string[];
}

export interface Inputs {
  values: Values;
  context: Context;
}

export interface State {
  applied: Applied;
  context: Context;
  identity: ClusterIdentity;
  pendingDeletes?: string[];
}

/** How messages name a resource, such as `StorageClass "fast"`. */
export function resourceLabel(table: FieldTable, values: Values): string {
  return labelOf({ kind: table.type }, objectName(values, table));
}

export function contextOf(props: JsonObject): SentContext | undefined {
  return props.__context as SentContext | undefined;
}

/** The part of a context that belongs in state. */
export function storedPart(context: Context): Context {
  const { urn, stack, retainOnDelete, ignoreChanges, timeouts, replaceWith, adopts, kubeCluster } = context;
  // In a preview the list may be unknown.
  const secrets = Array.isArray(context.secrets) && context.secrets.length > 0 ? context.secrets : undefined;
  return { urn, stack, retainOnDelete, ignoreChanges, timeouts, secrets, replaceWith, adopts, kubeCluster };
}

/** The values and context of inputs that have been through `check`. */
export function readInputs(table: FieldTable, inputs: JsonObject): Inputs {
  return { context: readContext(table, inputs), values: readFields(table.fields, inputs) };
}

function readContext({ type }: FieldTable, props: JsonObject): Context {
  const context = contextOf(props);
  if (!context) throw new Refusal(`This ${type} is not in state. To take over an object, set adopt: true.`);
  return storedPart(context);
}

export function readState(table: FieldTable, storedOutputs: JsonObject): State {
  const context = readContext(table, storedOutputs);
  const outputs = upgrade(table, storedOutputs);
  const stored = outputs.__state as unknown as Stored;
  const {
    format: _newest,
    cluster,
    route,
    systemUid,
    token,
    declared,
    uid,
    admitted,
    renewAt,
    pendingDeletes,
    ...facts
  } = stored;
  const applied: Applied = {
    token,
    declared,
    uid,
    admitted,
    renewAt,
    facts,
    values: readFields(table.fields, outputs),
    incomplete: outputs.incomplete as string | undefined,
    deleteMayBeReplace: context.replaceWith,
  };
  return { applied, context, identity: { cluster, route, systemUid }, pendingDeletes };
}

export function inputsOf(table: FieldTable, values: Values, context: Context, incomplete?: string): JsonObject {
  return toJson({ ...withDerived(table, values), incomplete, __context: storedPart(context) });
}

/** The outputs to store, with the values at the context's secret paths marked as secrets. */
export function outputsOf(
  table: FieldTable,
  { values, incomplete, uid, admitted, renewAt, facts }: Observation,
  context: Context,
  record: Pick<Stored, "token" | "declared" | "pendingDeletes"> & ClusterIdentity,
): JsonObject {
  const stored: Stored = { format: FORMAT, ...record, uid, ...facts, admitted, renewAt };
  const outputs = { ...inputsOf(table, values, context, incomplete), __state: toJson(stored) };
  return withSecretsMarked(table, outputs, context.secrets);
}
