// A custom resource whose spec is the arguments.

import { withPrimaryMarks } from "../../core/declaration";
import { mergeShared, patchDocument, readDocument, renderDocument } from "../../core/document";
import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import { metadataPatch, patching, type Write } from "../../core/step";
import type { SpecObject } from "../../kube/objects";
import type { JsonObject, StringMap } from "../../util/json";
import type { Live, Status } from "../shared/live";

/** Long enough for an operator that the same update installs to start. */
const OPERATOR_PATIENCE_MS = 180_000;

function documentOf({ metadata, spec }: SpecObject): JsonObject {
  return { ...spec, metadata };
}

export function readSpec({ table, values, keys }: Goal, live: SpecObject): Values {
  return readDocument(table, documentOf(live), values, keys);
}

/** The patch to `spec` alone. */
export function specPatch({ table, keys }: Goal, live: SpecObject, values: Values): JsonObject {
  const { metadata: _apart, ...spec } = patchDocument(table, documentOf(live), values, keys);
  return spec;
}

/** Creates or patches the custom resource. The `stored` values may differ from the wanted ones, to suit the operator. */
export function writingSpec(
  goal: Goal,
  { primary: live, kind: { primaryType: type } }: Live<SpecObject>,
  stored: Values,
  records: StringMap = {},
): Write[] {
  const { table, target, values, keys } = goal;
  const tags = {
    labels: mergeShared("metadata.labels", live?.metadata.labels, values, keys),
    annotations: withPrimaryMarks(
      { ...mergeShared("metadata.annotations", live?.metadata.annotations, values, keys), ...records },
      goal,
    ),
  };
  if (!live) {
    const { metadata: _apart, ...spec } = renderDocument(table, stored);
    const object: SpecObject = { metadata: { ...target, ...tags }, spec };
    return [{ verb: "create", type, object, isPrimary: true }];
  }
  const patch = { ...metadataPatch(live, tags), spec: specPatch(goal, live, stored) };
  return patching(type, live, patch).map((write) => ({ ...write, isPrimary: true }));
}

export function awaitingOperator(name: string, { target }: Goal): Status {
  return {
    waitingFor: `${name}, but no operator answers; check that it runs and watches the namespace ${target.namespace}`,
    patienceMs: OPERATOR_PATIENCE_MS,
  };
}
