import { bytesOf, requestOf, SELECTED_NODE } from "../csi/claims";
import { pathOf } from "../kube";
import { type Claim, type ClusterView, claimNamesOf, hasLabels, type Pod } from "../view";
import { NODE_LABELS, NODE_NAME } from "./identity";

/** Binds a pod to the node once its claims are bound, or says why it cannot run. */
export async function schedule(cluster: ClusterView, pod: Pod): Promise<void> {
  const { name, namespace, uid, deletionTimestamp } = pod.metadata ?? {};
  if (pod.spec?.nodeName || deletionTimestamp) return;
  const obstacle = obstacleTo(cluster, pod);
  if (obstacle) return reportUnschedulable(cluster, pod, `0/1 nodes are available: ${obstacle}.`);

  const unbound = claimNamesOf(pod)
    .flatMap((claim) => cluster.claims.get(claim, namespace) ?? [])
    .filter((claim) => claim.status?.phase !== "Bound");
  for (const claim of unbound) await startBinding(cluster, claim);
  if (unbound.length > 0) return;
  const binding = { metadata: { name, uid }, target: { kind: "Node", name: NODE_NAME } };
  await cluster.kube.request("POST", `${pathOf("Pod", name, namespace)}/binding`, binding);
}

function obstacleTo(cluster: ClusterView, pod: Pod): string | undefined {
  if (!hasLabels(NODE_LABELS, pod.spec?.nodeSelector)) return "1 node(s) didn't match Pod's node affinity/selector";
  for (const name of claimNamesOf(pod)) {
    const claim = cluster.claims.get(name, pod.metadata?.namespace);
    if (!claim) return `persistentvolumeclaim "${name}" not found`;
    if (claim.metadata?.deletionTimestamp) return `persistentvolumeclaim "${name}" is being deleted`;
    const waitsForPod = cluster.classes.get(claim.spec?.storageClassName)?.volumeBindingMode === "WaitForFirstConsumer";
    if (claim.status?.phase !== "Bound" && !waitsForPod) return "pod has unbound immediate PersistentVolumeClaims";
  }
  return undefined;
}

async function reportUnschedulable(cluster: ClusterView, pod: Pod, message: string): Promise<void> {
  if (pod.status?.conditions?.[0]?.message === message) return;
  const condition = { type: "PodScheduled", status: "False", reason: "Unschedulable", message };
  await cluster.kube.patchStatus("Pod", pod, { conditions: [condition] });
  await cluster.warn("Pod", pod, "FailedScheduling", message);
}

/** The scheduler's share of WaitForFirstConsumer: reserve a static volume that fits, or else ask for a new one. */
async function startBinding(cluster: ClusterView, claim: Claim): Promise<void> {
  const { name = "", namespace, uid, annotations } = claim.metadata ?? {};
  const volumes = cluster.volumes.all();
  if (annotations?.[SELECTED_NODE] || volumes.some((volume) => volume.spec?.claimRef?.uid === uid)) return;
  const fitting = volumes.find(
    ({ spec, metadata }) =>
      !spec?.claimRef &&
      spec?.storageClassName === claim.spec?.storageClassName &&
      bytesOf(spec?.capacity?.storage) >= bytesOf(requestOf(claim)) &&
      claim.spec?.accessModes?.every((mode) => spec?.accessModes?.includes(mode)) &&
      hasLabels(metadata?.labels, claim.spec?.selector?.matchLabels),
  );
  if (fitting) {
    const claimRef = { apiVersion: "v1", kind: "PersistentVolumeClaim", name, namespace, uid };
    await cluster.kube.replace("PersistentVolume", { ...fitting, spec: { ...fitting.spec, claimRef } });
  } else if (cluster.classes.get(claim.spec?.storageClassName)?.provisioner !== "kubernetes.io/no-provisioner") {
    const patch = { metadata: { uid, annotations: { [SELECTED_NODE]: NODE_NAME } } };
    await cluster.kube.patch("PersistentVolumeClaim", name, patch, namespace);
  }
}
