// What an etcd's plan depends on, beside its own objects.

import type { ClusterReader } from "../core/definition";
import type { Goal } from "../core/goal";
import { ADMISSION_POLICIES, type ApiType, CLAIMS, CONFIG_MAPS, CRON_JOBS, PODS } from "../kube/objects";
import { askedSpec, isBound, tooSmall } from "../volumes/claims";
import { observeStorage } from "../volumes/surroundings";
import type { Backend, Rights, Surroundings } from "./model/backend";
import { mayMove } from "./model/impact";
import type { Live } from "./model/live";
import { isRestoring } from "./snapshots/restore-marks";

export async function observeSurroundings(
  backend: Backend,
  cluster: ClusterReader,
  goal: Goal,
  live: Live,
): Promise<Surroundings> {
  const { intent, target, values, applied } = goal;
  if (intent === "delete") return { storage: { plannedClasses: [] }, isServed: true };
  const { api } = cluster;
  const asked = askedSpec(backend.claimPaths, values);
  const mayReplace = intent === "replace" || mayMove(applied, values) || live.claims.some(isRestoring);
  const bound = live.claims.filter(isBound).map(({ metadata }) => metadata.name);
  const provisions = backend
    .layout(values)
    .members.some(({ claim }) => claim && (mayReplace || !bound.includes(claim)));
  const backsUp = values.backup !== undefined;
  const needs = { namespace: target.namespace, provisions, grows: backsUp || tooSmall(live.claims, asked).length > 0 };
  const shared = backend.sharedClaim?.(values);
  return {
    storage: await observeStorage(cluster, asked, needs),
    isServed: live.primary !== undefined || !backend.primaryType.custom || (await api.serves(backend.primaryType)),
    servesCronJobs: backsUp && !live.related?.cronJob ? await api.serves(CRON_JOBS) : undefined,
    // Both came with Kubernetes 1.30, and a field of a pod does not show in the list of APIs.
    sleepsBeforeStop:
      backend.memberManager && (await cluster.shared("sleep action", () => api.serves(ADMISSION_POLICIES))),
    sharedClaim: shared === undefined ? undefined : await api.get(CLAIMS, { ...target, name: shared }),
    rights:
      backend.memberManager &&
      (await cluster.shared(`rights ${target.namespace}`, () => askRights(backend, cluster, goal))),
  };
}

async function askRights({ primaryType }: Backend, { api }: ClusterReader, { target }: Goal): Promise<Rights> {
  const may = async (verbs: string[], type: ApiType, subresource?: string): Promise<boolean> => {
    const { namespace } = target;
    return (await Promise.all(verbs.map((verb) => api.may(verb, type, { namespace }, subresource)))).every(Boolean);
  };
  const [writes, forwardsPorts, keepsConfigMaps, labelsPods] = await Promise.all([
    may(["patch"], primaryType),
    // A WebSocket starts as a GET. Newer servers ask for "create" as well.
    may(["get", "create"], PODS, "portforward"),
    may(["get", "create", "patch", "delete"], CONFIG_MAPS),
    may(["patch"], PODS),
  ]);
  return { writes, forwardsPorts, keepsConfigMaps, labelsPods };
}
