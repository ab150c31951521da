// conda-forge and Debian have no etcd 3.6, so an older one may be behind the default image. It has no /readyz.
import type { Kube } from "../kube";
import { DEFAULT_ETCD_IMAGE } from "./images";

const API = "admissionregistration.k8s.io/v1beta1";

export const REWRITING_FLAGS = { "feature-gates": "MutatingAdmissionPolicy=true", "runtime-config": `${API}=true` };

/** Has the API server give the pods of that image the probe that their real version answers. */
export async function rewriteReadinessProbe(kube: Kube): Promise<void> {
  const metadata = { name: "older-etcd" };
  const container = "object.spec.containers[0]";
  const applies = `${container}.image == "${DEFAULT_ETCD_IMAGE}" && ${container}.?readinessProbe.httpGet.path == optional.of("/readyz")`;
  const patch =
    'op: "replace", path: "/spec/containers/0/readinessProbe/httpGet/path", value: "/health?exclude=NOSPACE"';
  await kube.request("POST", `/apis/${API}/mutatingadmissionpolicies`, {
    metadata,
    spec: {
      matchConstraints: {
        resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
      },
      matchConditions: [{ name: "asks-for-readyz", expression: applies }],
      reinvocationPolicy: "Never",
      mutations: [{ patchType: "JSONPatch", jsonPatch: { expression: `[JSONPatch{${patch}}]` } }],
    },
  });
  await kube.request("POST", `/apis/${API}/mutatingadmissionpolicybindings`, {
    metadata,
    spec: { policyName: metadata.name },
  });
}
