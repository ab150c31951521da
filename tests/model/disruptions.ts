// Disruption budgets, evictions, and a controller that does the work of a Deployment and its ReplicaSet.
import { Status } from "./admission";
import type { ApiServer } from "./api-server";
import { isReady, ownedBy } from "./controllers";

const selects = ({ spec }: any, { metadata }: any) =>
  Object.entries(spec.selector?.matchLabels ?? {}).every(([key, value]) => metadata.labels?.[key] === value);

function statusOf(server: ApiServer, budget: any) {
  const { namespace, generation } = budget.metadata;
  const pods = server.list("Pod", namespace).filter((pod) => selects(budget, pod));
  const [owner] = pods.flatMap(({ metadata }) => metadata.ownerReferences ?? []);
  const scale = owner && server.find(owner.kind, owner.name, namespace)?.spec.replicas;
  const { minAvailable, maxUnavailable } = budget.spec;
  const expectedPods = minAvailable === undefined ? (scale ?? 0) : pods.length;
  const desiredHealthy = minAvailable ?? Math.max(expectedPods - maxUnavailable, 0);
  const currentHealthy = pods.filter(isReady).length;
  const disruptionsAllowed = expectedPods > 0 ? Math.max(currentHealthy - desiredHealthy, 0) : 0;
  return { observedGeneration: generation, expectedPods, desiredHealthy, currentHealthy, disruptionsAllowed };
}

export function runBudgets(server: ApiServer, namespace: string) {
  for (const budget of server.list("PodDisruptionBudget", namespace))
    server.update(budget, { status: statusOf(server, budget) });
}

export function evict(server: ApiServer, name: string, namespace: string, { deleteOptions }: any) {
  const pod = server.get("Pod", name, namespace);
  const isExempt = pod.status.phase !== "Running" || pod.metadata.deletionTimestamp;
  const budgets = isExempt ? [] : server.list("PodDisruptionBudget", namespace).filter((one) => selects(one, pod));
  if (budgets.length > 1) throw new Status(500, "", "This pod has more than one PodDisruptionBudget");
  for (const budget of budgets) {
    const { currentHealthy, desiredHealthy, disruptionsAllowed = 0 } = budget.status ?? {};
    if (!isReady(pod) && currentHealthy >= desiredHealthy && desiredHealthy > 0) continue;
    if (disruptionsAllowed === 0)
      throw new Status(429, "TooManyRequests", "Cannot evict pod as it would violate the pod's disruption budget.");
    server.update(budget, { status: { disruptionsAllowed: disruptionsAllowed - 1 } });
  }
  server.delete("Pod", name, namespace, deleteOptions);
}

/** Unlike a StatefulSet, it replaces a pod as soon as that is being deleted. */
export function runDeployments(server: ApiServer) {
  for (const deployment of server.list("Deployment")) {
    const { name, namespace, uid } = deployment.metadata;
    const { replicas, template } = deployment.spec;
    const pods = server
      .list("Pod", namespace)
      .filter(({ metadata }) => metadata.ownerReferences?.[0].uid === uid && !metadata.deletionTimestamp);
    const surplus = pods.find((pod) => !isReady(pod)) ?? pods.at(-1);
    if (pods.length > replicas) server.delete("Pod", surplus.metadata.name, namespace);
    if (pods.length >= replicas) continue;
    const own = { name: `${name}-model-${server.revision}`, namespace, ownerReferences: [ownedBy(deployment)] };
    server.create("Pod", { metadata: { ...template.metadata, ...own }, spec: template.spec });
  }
}
