// A name that was given as a secret is masked in a preview, although the resource's id holds it. Without the name, a
// report could not tell which claims are an etcd's own.

import { type FieldTable, nameHolderOf } from "../../core/field";
import type { Json, JsonObject } from "../../util/json";
import { getAt, setAt } from "../../util/path";
import type { State, Step } from "./preview";
import { tableOf } from "./subjects";
import { holdsSecret, valuesOf } from "./values";

export function withNamesFromIds(step: Step): Step {
  const table = tableOf(step.urn);
  const id = step.oldState?.id;
  if (!table || table.nameOf || !id) return step;
  const isRenamed = step.replaceReasons?.includes(nameHolderOf(table));
  return {
    ...step,
    oldState: named(table, step.oldState, id),
    newState: isRenamed ? step.newState : named(table, step.newState, id),
  };
}

function named(table: FieldTable, state: State | null | undefined, id: string): State | null | undefined {
  const holder = nameHolderOf(table);
  const [name, namespace] = id.split("/").reverse();
  const fill = (props: JsonObject | null | undefined): JsonObject | null | undefined => {
    if (!holdsSecret(props?.[holder])) return props;
    const values = valuesOf(table, { inputs: props });
    for (const [key, part] of Object.entries({ name, namespace })) {
      if (holdsSecret(getAt(values, `${holder}.${key}`))) setAt(values, `${holder}.${key}`, part);
    }
    return { ...props, [holder]: values[holder] as Json };
  };
  return state && { ...state, inputs: fill(state.inputs), outputs: fill(state.outputs) };
}
