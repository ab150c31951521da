// What is stored in Pulumi's state beside the arguments. Every later release has to read it.

import type { DeclaredKeys } from "../../core/document";
import { Refusal } from "../../core/fault";
import type { FieldTable, Values } from "../../core/field";
import { readFields } from "../../core/normalise";
import type { Owner } from "../../core/ownership";
import type { Observation } from "../../operation";
import { type JsonObject, type StringMap, toJson } from "../../util/json";
import type { Context, SentContext } from "../context";

export type { Context, SentContext };

export const FORMAT = 1;

/** `__state`, among the outputs. */
export interface Stored {
  format: number;
  token: string;
  uid: string;
  /** The fingerprint of the cluster. */
  cluster: string;
  declared: DeclaredKeys;
  claims?: StringMap;
}

export interface State {
  values: Values;
  context: Context;
  stored: Stored;
  incomplete?: string;
}

export function contextOf(props: JsonObject): SentContext | undefined {
  return props.__context as SentContext | undefined;
}

export function ownerOf({ stack, firstUrn, urn }: Context): Owner {
  return { stack, resource: firstUrn ?? urn };
}

/** The values and context of inputs that have been through `check`. */
export function readInputs(table: FieldTable, inputs: JsonObject): { values: Values; context: Context } {
  const context = contextOf(inputs);
  if (!context) throw new Refusal(`This ${table.type} is not in state. To take over an object, set adopt: true.`);
  return { values: readFields(table.fields, inputs), context };
}

export function readState(table: FieldTable, outputs: JsonObject): State {
  const { values, context } = readInputs(table, outputs);
  const stored = outputs.__state as Stored | undefined;
  if (stored?.format !== FORMAT) {
    throw new Refusal(
      `This ${table.type}'s state has format ${stored?.format}, and this release reads format ${FORMAT}. Upgrade pulumi-kube-storage.`,
    );
  }
  return { values, context, stored, incomplete: outputs.incomplete as string | undefined };
}

export function inputsOf(table: FieldTable, values: Values, context: Context, incomplete?: string): JsonObject {
  const name = (values.metadata as JsonObject | undefined)?.name;
  const derived = Object.entries(table.derived ?? {}).map(([output, derive]) => [output, derive(values)]);
  return toJson({ ...values, name, ...Object.fromEntries(derived), incomplete, __context: context });
}

export function outputsOf(
  table: FieldTable,
  { values, uid, claims, incomplete }: Observation,
  context: Context,
  stored: Pick<Stored, "token" | "cluster" | "declared">,
): JsonObject {
  const { token, cluster, declared } = stored;
  const state: Stored = { format: FORMAT, token, uid, cluster, declared, claims };
  // The engine writes the whole state after each step, so its size sets the pace of a large update.
  const lean = { ...context, cluster: undefined, uid: undefined };
  return { ...inputsOf(table, values, lean, incomplete), __state: toJson(state) };
}
