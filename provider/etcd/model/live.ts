import type { ApiType, Claim, KubeObject, Pod, SpecObject, StatefulSet } from "../../kube/objects";

export interface Member {
  name: string;
  /** A member without a claim keeps no data of its own. */
  claimName?: string;
  pod?: Pod;
  claim?: Claim;
  /** Somebody has taken a label off the pod, so its controller and its Services have let go of it. */
  lostLabels?: boolean;
}

/** A Service or the disruption budget. */
export interface Companion {
  /** The argument that says whether it is wanted. */
  toggle: string;
  type: ApiType<SpecObject>;
  name: string;
  live?: SpecObject;
}

/** One look at the cluster. */
export interface Live<Primary extends KubeObject = KubeObject> {
  /** When it was taken, in epoch milliseconds. */
  at: number;
  primary?: Primary;
  /** The StatefulSet of the resource's name, where an operator makes one. It may be somebody else's. */
  statefulSet?: StatefulSet;
  companions: Companion[];
  members: Member[];
  /** Those of the members. */
  claims: Claim[];
  /** Claims and pods that carry the labels but belong to no wanted member. */
  surplusClaims: Claim[];
  surplusPods: Pod[];
}

/** The cluster as a discard leaves it. Services and the budget stay in it, since they may be somebody else's. */
export function afterDiscard<Primary extends KubeObject>({ at, companions, members }: Live<Primary>): Live<Primary> {
  const empty = members.map(({ name, claimName }) => ({ name, claimName }));
  return { at, companions, members: empty, claims: [], surplusClaims: [], surplusPods: [] };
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
