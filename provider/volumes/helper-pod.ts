// What every pod that we start beside a workload takes from that workload's own pods.

import { isMark } from "../core/ownership";
import type { PodSpec, PodTemplate } from "../kube/objects";
import { filterEntries, type StringMap, toJson } from "../util/json";

/** A mesh's proxy never exits, so a pod with one would never end. Each mesh has a switch of its own. */
const NO_SIDECAR = {
  labels: { "sidecar.istio.io/inject": "false", "kuma.io/sidecar-injection": "disabled" },
  annotations: {
    "sidecar.istio.io/inject": "false",
    "linkerd.io/inject": "disabled",
    "consul.hashicorp.com/connect-inject": "false",
  },
};

/** `own` with the workload's labels, scheduling and security. It lacks the `selector`, so that no Service selects it. */
export function helperPod(workload: PodTemplate, selector: StringMap, own: PodTemplate): PodTemplate {
  const { labels, annotations } = workload.metadata ?? {};
  return toJson({
    metadata: {
      labels: {
        ...filterEntries(labels, (key) => !isMark(key) && !(key in selector)),
        ...NO_SIDECAR.labels,
        ...own.metadata?.labels,
      },
      annotations: {
        ...filterEntries(annotations, (key) => !isMark(key)),
        ...NO_SIDECAR.annotations,
        ...own.metadata?.annotations,
      },
    },
    spec: {
      ...placedLike(workload),
      restartPolicy: "Never",
      enableServiceLinks: false,
      automountServiceAccountToken: false,
      ...own.spec,
    },
  }) as PodTemplate;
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
