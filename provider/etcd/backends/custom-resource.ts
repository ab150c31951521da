// What the two operators' resources share: a custom resource whose spec is the arguments.

import { observeDocument, patchDocument, renderDocument } from "../../core/document";
import type { Values } from "../../core/field";
import { marksOf, requireWritable } from "../../core/ownership";
import { annotationPatch, ensure, proveCreation } from "../../kube/amend";
import type { ApiType, SpecObject } from "../../kube/objects";
import type { Operation } from "../../operation";
import type { JsonObject } from "../../util/json";
import { getAt } from "../../util/path";
import type { Status } from "../flavour";
import { raise, type Stage } from "../stage";

/** Long enough for an operator that the same update installs to start. */
const OPERATOR_PATIENCE_MS = 180_000;

export interface Operator {
  type: ApiType<SpecObject>;
  /** Such as "the Vitess operator". */
  name: string;
  /** The spec to store, which may differ from the wanted values to work around the operator. */
  specFor?(operation: Operation, live: SpecObject): Promise<Values>;
}

function documentOf({ metadata, spec }: SpecObject): JsonObject {
  return { ...spec, metadata };
}

export function observeSpec({ table, values, keys }: Operation, live: SpecObject): Values {
  return observeDocument(table, documentOf(live), values, keys);
}

function render({ table, values, claimant }: Operation): SpecObject {
  const { metadata, ...spec } = renderDocument(table, values) as JsonObject & Pick<SpecObject, "metadata">;
  return { metadata: { ...metadata, annotations: { ...metadata.annotations, ...marksOf(claimant) } }, spec };
}

/** The patch to `spec` alone. */
export function specPatch({ table, keys }: Operation, live: SpecObject, values: Values): JsonObject {
  const { metadata: _apart, ...spec } = patchDocument(table, documentOf(live), values, keys);
  return spec;
}

function patch(operation: Operation, live: SpecObject, stored: Values): JsonObject {
  const { table, keys, label, claimant } = operation;
  requireWritable(label, live, claimant);
  const { metadata = {}, ...spec } = patchDocument(table, documentOf(live), stored, keys) as { metadata?: JsonObject };
  const marks = getAt(annotationPatch(live, marksOf(claimant)), "metadata.annotations") as JsonObject | undefined;
  const annotations = marks && { annotations: { ...(metadata.annotations as JsonObject | undefined), ...marks } };
  return { metadata: { ...metadata, ...annotations }, spec };
}

export async function requireDefinition(operator: Operator, operation: Operation, stage: Stage): Promise<void> {
  const { type, name } = operator;
  if (await operation.api.serves(type)) return;
  raise(
    operation,
    stage,
    `${operation.label} needs the CRD ${type.plural}.${type.apiVersion.split("/")[0]}, which the cluster lacks. Install ${name} first, or use EtcdLockserver, which needs no operator.`,
  );
}

export async function dryRunSpec(
  operator: Operator,
  operation: Operation,
  live: SpecObject | undefined,
): Promise<void> {
  const { api } = operation;
  if (live) {
    const stored = (await operator.specFor?.(operation, live)) ?? operation.values;
    await api.patch(operator.type, live, patch(operation, live, stored), { dryRun: true });
  } else if (await api.serves(operator.type)) await proveCreation(api, operator.type, render(operation));
}

export async function writeSpec(operator: Operator, operation: Operation, live: SpecObject | undefined): Promise<void> {
  const stored = (live && (await operator.specFor?.(operation, live))) ?? operation.values;
  const written = await ensure(operation.api, operator.type, {
    create: () => render(operation),
    patch: (now) => patch(operation, now, stored),
  });
  operation.secured(written.metadata.uid ?? "");
}

export function awaitingOperator({ name }: Operator, { target }: Operation): Status {
  return {
    waitingFor: `${name}, but no operator answers; check that it runs and watches the namespace ${target.namespace}`,
    patienceMs: OPERATOR_PATIENCE_MS,
  };
}
