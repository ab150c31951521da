// A step of the preview as the edit that a resource's `impact` judges.

import type { FieldTable, Values } from "../../core/field";
import type { Edit } from "../../core/impact";
import { readFields } from "../../core/normalise";
import { readState } from "../../pulumi/host/state";
import { type JsonObject, UNKNOWN } from "../../util/json";
import type { State, Step } from "./preview";
import { changesIn, isSecret, valuesOf } from "./values";

/** It goes from the old outputs to the new inputs, as the provider's own `diff` and `delete` do. */
export function editOf(table: FieldTable, step: Step, replaces: boolean): Edit {
  const { oldState, newState } = step;
  const before = valuesOf(table, { inputs: oldState?.outputs });
  return {
    applied: oldState ? readState(table, withSecretsUnknown(oldState.outputs)).applied : undefined,
    wanted: newState ? wantedOf(table, newState) : undefined,
    changes: oldState && newState ? changesIn(table, before, valuesOf(table, newState), step) : [],
    replaces,
    retainOnDelete: oldState?.retainOnDelete ?? false,
  };
}

export function wantedOf(table: FieldTable, state: State): Values {
  return readFields(table.fields, withSecretsUnknown(state.inputs));
}

/** A masked secret can be any value, just as an unknown one can. */
function withSecretsUnknown(props: JsonObject | null | undefined): JsonObject {
  return JSON.parse(JSON.stringify(props ?? {}), (_key, value) => (isSecret(value) ? UNKNOWN : value)) as JsonObject;
}
