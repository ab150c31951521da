import type {
  ApiType,
  Claim,
  ConfigMap,
  ContainerStatus,
  CronJob,
  Job,
  KubeObject,
  Pod,
  Secret,
  SpecObject,
  StatefulSet,
} from "../../kube/objects";
import type { Disks } from "../../volumes/disks";
import type { EtcdView } from "../admin/calls";
import type { Layout } from "./backend";
import type { Roster } from "./roster";

export interface Member {
  name: string;
  /** A member without a claim keeps no data of its own. */
  claimName?: string;
  pod?: Pod;
  claim?: Claim;
  /** Somebody has removed a label from the pod, so its controller and its Services no longer select it. */
  lostLabels?: boolean;
  /** Why its etcd last exited, fit to be printed. The pod has the text as it is, for telling what it means. */
  lastWords?: string;
}

/** A Service, the disruption budget or the network policy. */
export interface Companion {
  /** The argument that says whether it is wanted. */
  toggle: string;
  type: ApiType<SpecObject>;
  name: string;
  live?: SpecObject;
}

/** The additional objects that `tls`, `backup` and `restoreFrom` use. */
export interface Related {
  secrets: Secret[];
  cronJob?: CronJob;
  jobs: Job[];
  jobPods: Pod[];
  /** What the etcd reports that a restore's check has started on the snapshot. */
  checked?: EtcdView | "forbidden";
  /** The claims that hold snapshots. */
  claims: Claim[];
  /** The kinds that the credentials may not read. */
  hidden: ApiType[];
}

/** One observation of an etcd's objects. */
export interface Live<Primary extends KubeObject = KubeObject> {
  /** When it was taken, in epoch milliseconds. */
  at: number;
  primary?: Primary;
  /** The StatefulSet of the resource's name, where an operator makes one. It may be somebody else's. */
  statefulSet?: StatefulSet;
  companions: Companion[];
  /** The ConfigMap that holds the roster, and whether the credentials may not read it. */
  configMap?: ConfigMap;
  isRosterHidden?: boolean;
  roster?: Roster;
  related?: Related;
  /** The PersistentVolumes of all these claims. */
  disks?: Disks;
  /** Undefined unless this is a refresh whose credentials may list them. */
  nodes?: KubeObject[];
  /** What etcd reports about itself. Undefined if it was not asked, or if the credentials may not forward ports. */
  etcd?: EtcdView;
  /** If the resource manages etcd's membership, these are the current members and not the wanted ones. */
  members: Member[];
  /** The members' claims. */
  claims: Claim[];
  /** Claims and pods that carry the labels but belong to no member. */
  surplusClaims: Claim[];
  surplusPods: Pod[];
}

/** What remains once the data is discarded. Services and the disruption budget remain, since they may not be ours. */
export function afterDiscard<Primary extends KubeObject>(
  { at, companions, configMap, isRosterHidden, related, disks }: Live<Primary>,
  layout: Layout,
): Live<Primary> {
  const members = layout.members.map(({ pod, claim }) => ({ name: pod, claimName: claim }));
  return {
    at,
    companions,
    configMap,
    isRosterHidden,
    related,
    disks,
    members,
    claims: [],
    surplusClaims: [],
    surplusPods: [],
  };
}

export function ownedObjects({ primary, claims }: Live): KubeObject[] {
  return primary ? [primary, ...claims] : claims;
}

export function podsOf(live: Live): Pod[] {
  return live.members.flatMap(({ pod }) => pod ?? []);
}

export function etcdStatusOf(pod: Pod | undefined): ContainerStatus | undefined {
  return pod?.status?.containerStatuses?.find(({ name }) => name === "etcd");
}

/** Whether the pod's etcd runs, Ready or not. */
export function isRunning(pod: Pod | undefined): boolean {
  if (!pod || pod.metadata.deletionTimestamp) return false;
  return Boolean(etcdStatusOf(pod)?.state?.running);
}

export function isReady(pod: Pod | undefined): boolean {
  if (!pod || pod.metadata.deletionTimestamp) return false;
  return pod.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

/** A pod without a probe that is about to crash looks Ready for up to this long. */
const STARTING_MS = 5000;

/** Without a probe, a member that crashes is Ready for a moment after each start. */
export function isSteadilyReady(pod: Pod | undefined, now: number): boolean {
  return pod !== undefined && isReady(pod) && !hasJustStarted(pod, now);
}

/** A node whose clock is far off gets no extra wait, rather than an endless one. */
export function hasJustStarted({ status }: Pod, now: number): boolean {
  return (status?.containerStatuses ?? []).some(
    ({ state }) => Math.abs(now - Date.parse(state?.running?.startedAt ?? "")) < STARTING_MS,
  );
}
