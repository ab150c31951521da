import type {
  ApiType,
  Claim,
  ConfigMap,
  CronJob,
  Job,
  KubeObject,
  Pod,
  Secret,
  SpecObject,
  StatefulSet,
  Volume,
} from "../../kube/objects";
import type { EtcdView } from "../admin/calls";
import type { Layout } from "./backend";
import type { Roster } from "./roster";

export interface Member {
  name: string;
  /** A member without a claim keeps no data of its own. */
  claimName?: string;
  pod?: Pod;
  claim?: Claim;
  /** Somebody has taken a label off the pod, so its controller and its Services have let go of it. */
  lostLabels?: boolean;
}

/** A Service, the disruption budget or the network policy. */
export interface Companion {
  /** The argument that says whether it is wanted. */
  toggle: string;
  type: ApiType<SpecObject>;
  name: string;
  live?: SpecObject;
}

/** What TLS and snapshots bring with them. */
export interface Related {
  secrets: Secret[];
  cronJob?: CronJob;
  jobs: Job[];
  jobPods: Pod[];
  /** Those that hold snapshots. */
  claims: Claim[];
  /** The kinds that the credentials may not read. */
  hidden: ApiType[];
}

/** One look at the cluster. */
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
  /** The volume of a claim that has to make room for a joining member, if it is to be kept. */
  formerVolume?: Volume | "forbidden";
  /** Undefined where it was not asked, or the credentials may not forward ports. */
  etcd?: EtcdView;
  /** Where the resource manages its members, these are the ones that it has now, and not the wanted ones. */
  members: Member[];
  /** Those of the members. */
  claims: Claim[];
  /** Claims and pods that carry the labels but belong to no member. */
  surplusClaims: Claim[];
  surplusPods: Pod[];
}

/** The cluster as a discard leaves it. Services and the budget stay in it, since they may be somebody else's. */
export function afterDiscard<Primary extends KubeObject>(
  { at, companions, configMap, isRosterHidden, related }: Live<Primary>,
  layout: Layout,
): Live<Primary> {
  const members = layout.members.map(({ pod, claim }) => ({ name: pod, claimName: claim }));
  return {
    at,
    companions,
    configMap,
    isRosterHidden,
    related,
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

/** Whether the pod's etcd runs, Ready or not. */
export function isRunning(pod: Pod | undefined): boolean {
  if (!pod || pod.metadata.deletionTimestamp) return false;
  return pod.status?.containerStatuses?.some(({ name, state }) => name === "etcd" && state?.running) ?? false;
}

export function isReady(pod: Pod | undefined): boolean {
  if (!pod || pod.metadata.deletionTimestamp) return false;
  return pod.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}
