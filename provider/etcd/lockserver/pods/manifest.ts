// Converts the values to a StatefulSet, and back.

import { withPrimaryMarks } from "../../../core/declaration";
import { mergeShared, readDocument } from "../../../core/document";
import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { readFields } from "../../../core/normalise";
import type { Metadata } from "../../../core/objects";
import { isMark } from "../../../core/ownership";
import type { ClaimSpec, PodTemplate, StatefulSet } from "../../../kube/objects";
import { covers, equal, filterEntries, type JsonObject, mergePatch } from "../../../util/json";
import { askedSpec } from "../../../volumes/claims";
import { CLAIM_FIELDS } from "../../../volumes/fields";
import { etcdContainerOf } from "../../client/pod";
import { podChanges } from "../../shared/admission";
import { TEMPLATE_PATHS } from "../../shared/fields";
import { servingLabelOf } from "../members/serving";
import { CLUSTER_VARIABLE, selectorOf, VOLUME } from "../model/names";
import type { Defaults } from "./records";
import { fixedFieldsOf, readPodTemplate, renderPodTemplate } from "./template";

export type Tags = Pick<Metadata, "labels" | "annotations">;

/** The StatefulSet as it should be, keeping the labels and annotations that others have put among the `live` ones. */
export function renderStatefulSet(goal: Goal, replicas: number, template: PodTemplate, live: Tags = {}): StatefulSet {
  const { values, keys, target } = goal;
  const selector = selectorOf(target.name);
  return {
    metadata: {
      ...target,
      labels: { ...selector, ...mergeShared("metadata.labels", live.labels, values, keys) },
      annotations: withPrimaryMarks(mergeShared("metadata.annotations", live.annotations, values, keys), goal),
    },
    spec: {
      replicas,
      serviceName: `${target.name}-peer`,
      selector: { matchLabels: selector },
      // The pods have to start together, because no member is Ready until a quorum of them runs.
      podManagementPolicy: "Parallel",
      // Under Parallel, Kubernetes' own rolling update does not wait for the other members.
      updateStrategy: { type: "OnDelete" },
      template,
      volumeClaimTemplates: [{ metadata: { name: VOLUME }, spec: askedSpec(TEMPLATE_PATHS, values) }],
    },
  };
}

/** A new pod template, keeping the labels and annotations that others have put among the `live` ones. */
export function freshPodTemplate({ values, keys }: Goal, defaults: Defaults, live: Tags = {}): PodTemplate {
  const { metadata, spec } = renderPodTemplate(values, defaults);
  const labels = { ...mergeShared("extraLabels", live.labels, values, keys), ...metadata?.labels };
  const others = filterEntries(live.annotations, (key) => !isMark(key));
  const annotations = { ...mergeShared("annotations", others, values, keys), ...metadata?.annotations };
  return { metadata: { labels, annotations }, spec };
}

/**
 * Whether the live template has the wanted settings. If so it must be left exactly as it is, or the members restart.
 */
export function hasWantedPods(goal: Goal, defaults: Defaults, live: StatefulSet): boolean {
  const found = readStatefulSet(goal, defaults, live);
  return (
    podChanges(goal.table, found, goal.values).length === 0 && hasUnchangedFixedFields(goal, defaults, live, found)
  );
}

/** Whether an earlier release wrote the pod template. Its members restart once, for the settings of this one. */
export function hasEarlierPods({ spec }: StatefulSet): boolean {
  const readsRoster = etcdContainerOf(spec.template)?.env?.some(({ name }) => name === CLUSTER_VARIABLE);
  return !readsRoster || servingLabelOf(spec.template) === undefined;
}

export function patchBetween(live: StatefulSet, wanted: StatefulSet): JsonObject {
  const mutable = ({ metadata, spec: { replicas, updateStrategy, template } }: StatefulSet): JsonObject => ({
    metadata: { labels: metadata.labels, annotations: metadata.annotations },
    spec: { replicas, updateStrategy, template: { ...template, metadata: { annotations: {}, ...template.metadata } } },
  });
  return mergePatch(mutable(live), mutable(wanted)) as JsonObject;
}

/** `rest` holds the arguments that are read from other objects. */
export function readStatefulSet(
  { table, values, keys }: Goal,
  defaults: Defaults,
  live: StatefulSet,
  rest: JsonObject = {},
): Values {
  const { template, volumeClaimTemplates } = live.spec;
  const document = {
    ...rest,
    ...readPodTemplate(template, values, defaults),
    metadata: live.metadata,
    dataVolumeClaimTemplate: volumeClaimTemplates?.[0]?.spec,
  };
  return readDocument(table, document, values, keys);
}

/** Whether the parts of the template that no argument controls, such as the probes, are unchanged. */
export function hasUnchangedFixedFields(
  goal: Goal,
  defaults: Defaults,
  live: StatefulSet,
  found = readStatefulSet(goal, defaults, live),
): boolean {
  const { template } = live.spec;
  return covers(template, fixedFieldsOf(template, found, defaults));
}

export function hasClaimTemplate(live: StatefulSet, asked: ClaimSpec): boolean {
  return equal(readFields(CLAIM_FIELDS, live.spec.volumeClaimTemplates?.[0]?.spec ?? {}), asked);
}

/** Whether the immutable parts are those of a lockserver, as opposed to any other StatefulSet of that name. */
export function isLockserver({ metadata, spec }: StatefulSet): boolean {
  return (
    equal(spec.selector?.matchLabels, selectorOf(metadata.name)) &&
    spec.serviceName === `${metadata.name}-peer` &&
    spec.podManagementPolicy === "Parallel" &&
    equal(
      spec.volumeClaimTemplates?.map((template) => template.metadata.name),
      [VOLUME],
    )
  );
}
