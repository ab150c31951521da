// A step of the preview as the edit that a resource's `impact` judges.

import type { FieldTable, Values } from "../../core/field";
import type { Applied } from "../../core/goal";
import { readFields } from "../../core/normalise";
import { readState } from "../../pulumi/host/state";
import { type JsonObject, UNKNOWN } from "../../util/json";
import type { State } from "./preview";
import { isSecret } from "./values";

/** A masked secret can be any value, just as an unknown one can. */
function withSecretsUnknown(props: JsonObject | null | undefined): JsonObject {
  return JSON.parse(JSON.stringify(props ?? {}), (_key, value) => (isSecret(value) ? UNKNOWN : value)) as JsonObject;
}

export function wantedOf(table: FieldTable, state: State): Values {
  return readFields(table.fields, withSecretsUnknown(state.inputs));
}

/** It reads the outputs, as the provider's own `diff` and `delete` do. */
export function appliedOf(table: FieldTable, state: State): Applied {
  if (state.outputs?.__state) return readState(table, withSecretsUnknown(state.outputs)).applied;
  return { values: wantedOf(table, state), uid: "", token: "", declared: {} };
}
