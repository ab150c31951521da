import { idOf } from "../../core/common-fields";
import { Refusal } from "../../core/fault";
import type { ApiType, KubeObject } from "../../core/objects";
import { POD_LOG } from "../../etcd/client/crash";
import { tlsOf } from "../../etcd/client/mounted-tls";
import type { Api } from "../../kube/api";
import { Forbidden, ifPermitted } from "../../kube/errors";
import {
  CLAIMS,
  type Claim,
  ETCD_CLUSTERS,
  EVENTS,
  type KubeEvent,
  NAMESPACES,
  NODES,
  PODS,
  type Pod,
  SECRETS,
  type SpecObject,
  STATEFUL_SETS,
  STORAGE_CLASSES,
  type StatefulSet,
  type StorageClassObject,
  VITESS_CLUSTERS,
  VITESS_LOCKSERVERS,
  VOLUMES,
  type Volume,
} from "../../kube/objects";
import { quoted } from "../../util/wording";
import { type AskedEtcd, askEtcds } from "./alarms";
import { readSafeguards, type Safeguards } from "./safeguards";
import { isOurStatefulSet } from "./workloads";

/** The objects that the checks examine. Maps are keyed by `namespace/name`. */
export interface ClusterState {
  /** In epoch milliseconds. */
  at: number;
  /** Undefined for all namespaces. */
  namespace?: string;
  claims: Map<string, Claim>;
  /** These three are undefined for somebody who has rights in one namespace only. */
  classes?: Map<string, StorageClassObject>;
  volumes?: Map<string, Volume>;
  nodes?: SpecObject[];
  pendingPods: Pod[];
  /**
   * The scheduled pods, which are the ones that block a claim's delete. They are read only if a claim is being deleted.
   */
  holdingPods: Pod[];
  claimWarnings: KubeEvent[];
  statefulSets: StatefulSet[];
  vitessLockservers: SpecObject[];
  vitessClusters: SpecObject[];
  etcdClusters: SpecObject[];
  etcds: AskedEtcd[];
  safeguards: Safeguards[];
  /** The resources that the credentials may not use. */
  unreadable: string[];
}

export const PORT_FORWARD = "pods/portforward";

export async function readClusterState(api: Api, namespace: string | undefined): Promise<ClusterState> {
  const claims = await api.list(CLAIMS, { namespace }).catch((error: unknown) => {
    if (error instanceof Forbidden && !namespace) error.message += " Or name a namespace with --namespace.";
    throw error;
  });
  if (namespace && claims.length === 0) await requireNamespace(api, namespace);

  const unreadable: string[] = [];
  const listAcrossCluster = async <T extends KubeObject>(type: ApiType<T>): Promise<T[] | undefined> => {
    const items = await (namespace ? ifPermitted(api.list(type)) : api.list(type));
    if (!items) unreadable.push(type.plural);
    return items;
  };
  const listCustom = async (type: ApiType<SpecObject>): Promise<SpecObject[]> =>
    (await api.serves(type)) ? api.list(type, { namespace }) : [];
  const isDeleting = claims.some(({ metadata }) => metadata.deletionTimestamp);
  const [classes, volumes, nodes, pendingPods, claimWarnings, statefulSets, ...custom] = await Promise.all([
    listAcrossCluster(STORAGE_CLASSES),
    listAcrossCluster(VOLUMES),
    listAcrossCluster(NODES),
    api.list(PODS, { namespace, fieldSelector: "status.phase=Pending" }),
    api.list(EVENTS, { namespace, fieldSelector: "involvedObject.kind=PersistentVolumeClaim,type=Warning" }),
    api.list(STATEFUL_SETS, { namespace }),
    listCustom(VITESS_LOCKSERVERS),
    listCustom(VITESS_CLUSTERS),
    listCustom(ETCD_CLUSTERS),
  ]);
  const [vitessLockservers, vitessClusters, etcdClusters] = custom;
  const holdingPods = isDeleting ? await api.list(PODS, { namespace, fieldSelector: "spec.nodeName!=" }) : [];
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
    claims: byId(claims),
    classes: classes && byId(classes),
    volumes: volumes && byId(volumes),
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

/** A misspelt namespace would look healthy. */
async function requireNamespace(api: Api, name: string): Promise<void> {
  const exists = await ifPermitted(api.get(NAMESPACES, { name }).then(Boolean));
  if (exists === false) throw new Refusal(`There is no namespace ${quoted(name)}. Check --namespace and --context.`);
}

function byId<T extends KubeObject>(objects: readonly T[]): Map<string, T> {
  return new Map(objects.map((object) => [idOf(object.metadata), object]));
}

export function claimsOfPod({ metadata, spec }: Pod): string[] {
  return (spec.volumes ?? []).flatMap((volume) => {
    const name = "ephemeral" in volume ? `${metadata.name}-${volume.name}` : volume.persistentVolumeClaim?.claimName;
    return name ? [idOf({ name, namespace: metadata.namespace })] : [];
  });
}
