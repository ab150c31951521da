import { idOf } from "../../core/common-fields";
import type { ApiType, KubeObject } from "../../core/objects";
import { POD_LOG } from "../../etcd/client/crash";
import { tlsOf } from "../../etcd/client/mounted-tls";
import type { Api } from "../../kube/api";
import {
  ETCD_CLUSTERS,
  EVENTS,
  type KubeEvent,
  NODES,
  PODS,
  type Pod,
  SECRETS,
  type SpecObject,
  STATEFUL_SETS,
  type StatefulSet,
  VITESS_CLUSTERS,
  VITESS_LOCKSERVERS,
} from "../../kube/objects";
import { MOVE_LABEL, recordOn } from "../../volumes/move/record";
import { type AskedEtcd, askEtcds } from "./alarms";
import { readSafeguards, type Safeguards } from "./safeguards";
import { listAcrossCluster, readStorage, type StorageState } from "./storage-state";
import { isOurStatefulSet } from "./workloads";

/** The objects that the checks examine. */
export interface ClusterState extends StorageState {
  /** In epoch milliseconds. */
  at: number;
  /** Undefined for somebody who has rights in one namespace only. */
  nodes?: SpecObject[];
  pendingPods: Pod[];
  /**
   * The scheduled pods, which are the ones that block a claim's delete. They are read only if a claim is being deleted
   * or may be moving.
   */
  holdingPods: Pod[];
  /** The pods that moves have made. */
  movePods: Pod[];
  claimWarnings: KubeEvent[];
  statefulSets: StatefulSet[];
  vitessLockservers: SpecObject[];
  vitessClusters: SpecObject[];
  etcdClusters: SpecObject[];
  etcds: AskedEtcd[];
  safeguards: Safeguards[];
}

export const PORT_FORWARD = "pods/portforward";

export async function readClusterState(api: Api, namespace: string | undefined): Promise<ClusterState> {
  const { claims, classes, volumes, unreadable } = await readStorage(api, namespace);
  const listCustom = async (type: ApiType<SpecObject>): Promise<SpecObject[]> =>
    (await api.serves(type)) ? api.list(type, { namespace }) : [];
  const [nodes, pendingPods, movePods, claimWarnings, statefulSets, ...custom] = await Promise.all([
    listAcrossCluster(api, NODES, namespace),
    api.list(PODS, { namespace, fieldSelector: "status.phase=Pending" }),
    api.list(PODS, { namespace, labelSelector: MOVE_LABEL }),
    api.list(EVENTS, { namespace, fieldSelector: "involvedObject.kind=PersistentVolumeClaim,type=Warning" }),
    api.list(STATEFUL_SETS, { namespace }),
    listCustom(VITESS_LOCKSERVERS),
    listCustom(VITESS_CLUSTERS),
    listCustom(ETCD_CLUSTERS),
  ]);
  const [vitessLockservers, vitessClusters, etcdClusters] = custom;
  if (!nodes) unreadable.push(NODES.plural);
  const isDeleting = [...claims.values()].some(({ metadata }) => metadata.deletionTimestamp);
  // No selector finds a finalizer. A move holds pods only while a volume has its record.
  const mayHoldPods = !volumes || [...volumes.values()].some(recordOn);
  const holdingPods =
    isDeleting || mayHoldPods ? await api.list(PODS, { namespace, fieldSelector: "spec.nodeName!=" }) : [];
  const ours = statefulSets.filter(isOurStatefulSet);
  const primaries = new Map<ApiType, KubeObject[]>([
    [STATEFUL_SETS, ours],
    [VITESS_LOCKSERVERS, vitessLockservers],
    [ETCD_CLUSTERS, etcdClusters],
  ]);
  const [etcds, safeguards] = await Promise.all([askEtcds(api, primaries), readSafeguards(api, ours, namespace)]);
  const lacksSecrets = safeguards.some(({ secrets }) => !secrets);
  if (lacksSecrets) unreadable.push(SECRETS.plural);
  if (etcds.some(({ view, pods }) => !view && !(pods.some(tlsOf) && lacksSecrets))) unreadable.push(PORT_FORWARD);
  if (etcds.some(({ lacksLog }) => lacksLog)) unreadable.push(POD_LOG);
  return {
    at: Date.now(),
    namespace,
    holdingPods,
    movePods,
    claims,
    classes,
    volumes,
    nodes,
    pendingPods,
    claimWarnings,
    statefulSets,
    vitessLockservers,
    vitessClusters,
    etcdClusters,
    etcds,
    safeguards,
    unreadable: unreadable.sort(),
  };
}

export function claimsOfPod({ metadata, spec }: Pick<Pod, "metadata" | "spec">): string[] {
  return (spec.volumes ?? []).flatMap((volume) => {
    const name = "ephemeral" in volume ? `${metadata.name}-${volume.name}` : volume.persistentVolumeClaim?.claimName;
    return name ? [idOf({ name, namespace: metadata.namespace })] : [];
  });
}
