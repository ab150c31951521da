// What every pod that we start beside an etcd takes from its members.

import { isMark } from "../../core/ownership";
import type { PodSpec, PodTemplate } from "../../kube/objects";
import { filterEntries, type StringMap } from "../../util/json";
import { selectorOf } from "../backends/statefulset/fields";

/** A mesh's proxy never exits, so a pod with one would never end. Each mesh has a switch of its own. */
const NO_SIDECAR = {
  labels: { "sidecar.istio.io/inject": "false", "kuma.io/sidecar-injection": "disabled" },
  annotations: {
    "sidecar.istio.io/inject": "false",
    "linkerd.io/inject": "disabled",
    "consul.hashicorp.com/connect-inject": "false",
  },
};

/** The members' own labels are left out, so that no Service or budget of theirs selects the pod. */
export function tagsLike({ metadata }: Pick<PodTemplate, "metadata">): { labels: StringMap; annotations: StringMap } {
  return {
    labels: {
      ...filterEntries(metadata?.labels, (key) => !isMark(key) && !(key in selectorOf(""))),
      ...NO_SIDECAR.labels,
    },
    annotations: { ...filterEntries(metadata?.annotations, (key) => !isMark(key)), ...NO_SIDECAR.annotations },
  };
}

/** Where the pod may run, and as whom. */
export function placedLike({ spec }: PodTemplate): Partial<PodSpec> {
  const { securityContext, nodeSelector, tolerations, imagePullSecrets, serviceAccountName, priorityClassName } = spec;
  const nodeAffinity = spec.affinity?.nodeAffinity;
  const affinity = nodeAffinity && { nodeAffinity };
  return {
    securityContext,
    nodeSelector,
    tolerations,
    imagePullSecrets,
    serviceAccountName,
    priorityClassName,
    affinity,
  };
}
