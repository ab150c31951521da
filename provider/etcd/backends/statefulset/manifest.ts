// Between the values and the StatefulSet.

import { changesBetween, withEffect } from "../../../core/changes";
import { mergeShared, observeDocument } from "../../../core/document";
import type { Values } from "../../../core/field";
import { readFields } from "../../../core/normalise";
import { marksOf } from "../../../core/ownership";
import type { ClaimSpec, PodTemplate, StatefulSet } from "../../../kube/objects";
import type { Operation } from "../../../operation";
import { covers, equal, type JsonObject, mergePatch } from "../../../util/json";
import { askedSpec } from "../../../volumes/claims";
import { CLAIM_FIELDS, TEMPLATE_PATHS } from "../../fields";
import { ETCD_LOCKSERVER, selectorOf, VOLUME } from "./fields";
import { readPodTemplate, renderPodTemplate } from "./pod-template";
import type { Defaults } from "./records";

/** The StatefulSet as it should be, keeping the labels and annotations that others have put on the `live` one. */
export function renderStatefulSet(operation: Operation, defaults: Defaults, live?: StatefulSet): StatefulSet {
  const { values, keys, target, claimant } = operation;
  const selector = selectorOf(target.name);
  return {
    metadata: {
      ...target,
      labels: { ...selector, ...mergeShared("metadata.labels", live?.metadata.labels, values, keys) },
      annotations: {
        ...mergeShared("metadata.annotations", live?.metadata.annotations, values, keys),
        ...marksOf(claimant),
      },
    },
    spec: {
      replicas: Number(values.replicas),
      serviceName: `${target.name}-peer`,
      selector: { matchLabels: selector },
      // No member is Ready before a quorum of them runs.
      podManagementPolicy: "Parallel",
      // Under Parallel, Kubernetes' own rolling update does not wait for the other members.
      updateStrategy: { type: "OnDelete" },
      template: wantedPodTemplate(operation, defaults, live),
      volumeClaimTemplates: [{ metadata: { name: VOLUME }, spec: askedSpec(TEMPLATE_PATHS, values) }],
    },
  };
}

/** A template that already says all that is wanted stays to the letter, or its hash would restart the members. */
function wantedPodTemplate(operation: Operation, defaults: Defaults, live: StatefulSet | undefined): PodTemplate {
  const { values, keys } = operation;
  const rendered = renderPodTemplate(values, defaults);
  if (!live) return rendered;
  const { template } = live.spec;
  const changes = changesBetween(ETCD_LOCKSERVER, observeStatefulSet(operation, defaults, live), values);
  if (withEffect(changes, "roll").length === 0 && keepsSkeleton(operation, defaults, live)) return template;
  const labels = {
    ...mergeShared("extraLabels", template.metadata?.labels, values, keys),
    ...rendered.metadata?.labels,
  };
  return {
    ...rendered,
    metadata: { labels, annotations: mergeShared("annotations", template.metadata?.annotations, values, keys) },
  };
}

export function patchStatefulSet(operation: Operation, defaults: Defaults, live: StatefulSet): JsonObject {
  const mutable = ({
    metadata: { labels, annotations },
    spec: { replicas, updateStrategy, template },
  }: StatefulSet): JsonObject => ({
    metadata: { labels, annotations },
    spec: { replicas, updateStrategy, template },
  });
  return mergePatch(mutable(live), mutable(renderStatefulSet(operation, defaults, live))) as JsonObject;
}

/** The toggles and the claim template come back as declared: the Services and the claims are what tell. */
export function observeStatefulSet({ values, keys }: Operation, defaults: Defaults, live: StatefulSet): Values {
  const document = { ...values, metadata: live.metadata, ...readPodTemplate(live.spec.template, values, defaults) };
  return observeDocument(ETCD_LOCKSERVER, document, values, keys);
}

/** Whether the parts of the template that no argument shows, such as the probes, are as they were written. */
export function keepsSkeleton(operation: Operation, defaults: Defaults, live: StatefulSet): boolean {
  const skeleton = renderPodTemplate(observeStatefulSet(operation, defaults, live), defaults);
  for (const container of skeleton.spec.containers) {
    // The server spells quantities its own way, and those are compared as fields.
    container.resources = undefined;
  }
  return covers(live.spec.template, skeleton);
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
