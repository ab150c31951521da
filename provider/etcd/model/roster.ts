// The roster is the provider's record of an etcd's members. This file also finds the members that are broken.

import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import type { Write } from "../../core/step";
import type { Claim, Pod } from "../../kube/objects";
import type { Peer } from "../admin/calls";
import { isRestoring } from "../snapshots/restore-marks";
import { etcdStatusOf, hasJustStarted, isReady, type Live, type Member } from "./live";
import { findLoss, hasMemberData, holdsData } from "./loss";

/** The roster is stored in the cluster and written before each change, so that the next run can resume a killed one. */
export interface Roster {
  /** The current number of members. It includes a joining member once that one is to have a pod. */
  size: number;
  /** Members without data may bootstrap a new cluster. This is cleared for good once all of them have started. */
  bootstraps?: boolean;
  clusterId?: string;
  /** A move to new volumes has begun, and must be either finished or reversed. */
  moving?: boolean;
  /** The second member is temporary, and exists only so that a single member can move. */
  hasHelper?: boolean;
  joining?: Joining;
}

export interface Joining {
  name: string;
  /** The id that it had in etcd before, which has to be removed. */
  formerId?: string;
  /** The UID of the claim that holds the removed member's data, which has to be deleted. */
  formerClaim?: string;
  /** That claim's volume is set to Retain first. */
  keepsVolume?: boolean;
  /** It is out of etcd, and its pod starts no container until it has been added. */
  isHeld?: boolean;
  /**
   * The `--initial-cluster` value that lets this member start without data. While it is unset, no empty member starts.
   */
  invitation?: string;
  /** The UID of a pod that was not held, and had exited when `invitation` was set. It is deleted, to end its back-off. */
  waitingPod?: string;
}

/** What a backend that manages its own members has to supply. */
export interface MemberManager {
  wantedSize(values: Values): number;
  /** The member with this ordinal, whether or not it exists. */
  memberAt(values: Values, ordinal: number): { pod: string; claim: string };
  peerUrl(goal: Goal, live: Live, pod: string): string;
  /** The pods that a new member could not talk with. */
  podsOnOtherScheme(live: Live): Pod[];
  peersWithOtherScheme(goal: Goal, live: Live): Peer[];
  writing(goal: Goal, live: Live, roster: Roster): Write[];
}

/** An ordinal that a member has or will have, with the pod and the claim of that name if they exist. */
export interface MemberSlot {
  ordinal: number;
  name: string;
  claimName: string;
  peerUrl: string;
  pod?: Pod;
  claim?: Claim;
}

export function slotAt(memberManager: MemberManager, goal: Goal, live: Live, ordinal: number): MemberSlot {
  const { pod: name, claim: claimName } = memberManager.memberAt(goal.values, ordinal);
  const { pod, claim } = live.members[ordinal] ?? {
    pod: live.surplusPods.find(({ metadata }) => metadata.name === name),
    claim: live.surplusClaims.find(({ metadata }) => metadata.name === claimName),
  };
  return { ordinal, name, claimName, peerUrl: memberManager.peerUrl(goal, live, name), pod, claim };
}

export function ordinalOf(name: string): number {
  return Number(/\d+$/.exec(name)?.[0]);
}

/** Whether the cluster has been bootstrapped. The claims record this, so it holds until all of them are lost. */
export function isBootstrapped({ claims }: Live): boolean {
  return claims.some(holdsData);
}

/** The roster that matches the live objects. */
export function currentRoster(live: Live): Roster {
  const size = live.members.length;
  if (!isBootstrapped(live)) return { size, bootstraps: true };
  const { bootstraps, clusterId, ...work } = live.roster ?? {};
  return { ...work, size, clusterId: (bootstraps ? undefined : clusterId) ?? live.etcd?.leader?.clusterId };
}

/** What etcd prints when it has no data and is not allowed to bootstrap a cluster. */
const STARTED_EMPTY = /couldn't find local name|has already been bootstrapped/;

function startsEmpty(pod: Pod | undefined): boolean {
  const container = etcdStatusOf(pod);
  // Ignore the last exit of a running member, which may date from before it was allowed to join or got its data back.
  const ended = container?.state?.waiting ? container.lastState?.terminated : container?.state?.terminated;
  return STARTED_EMPTY.test(ended?.message ?? "");
}

/**
 * Assumes that there is data, unless every claim is missing, is unbound, or has a member that reported finding none.
 */
export function mayHaveData({ members }: Live): boolean {
  return members.some(({ claim, pod }) => {
    if (!claim || isRestoring(claim)) return false;
    // A claim that is being brought back from a volume snapshot has no volume yet either.
    if (!claim.spec.volumeName) return holdsData(claim) || Boolean(claim.spec.dataSource ?? claim.spec.dataSourceRef);
    return holdsData(claim) || isReady(pod) || !startsEmpty(pod);
  });
}

/** The members whose claims may be new and empty, which shows only once etcd has exited on them. */
export function yetToStart({ members, at }: Live): string[] {
  return members.flatMap(({ name, claim, pod }) => {
    const { state, lastState } = etcdStatusOf(pod) ?? {};
    const hasRun = state?.running ? pod && !hasJustStarted(pod, at) : (state?.terminated ?? lastState?.terminated);
    return pod && claim?.spec.volumeName && !holdsData(claim) && !hasRun ? [name] : [];
  });
}

export interface Broken {
  member: Member;
  cause: "lost its volume" | "was removed from etcd";
}

/** The members that cannot recover by themselves. The joining member is left out, because its repair is under way. */
export function brokenMembers({ applied }: Goal, live: Live): Broken[] {
  const { etcd, roster } = live;
  const lost = findLoss(live, applied?.claims).members;
  return live.members.flatMap((member): Broken[] => {
    const { name, claim, pod } = member;
    if (name === roster?.joining?.name) return [];
    const isKnown = claim && hasMemberData(claim, applied?.claims);
    const isEmpty = isBootstrapped(live) && !isReady(pod) && (!isKnown || startsEmpty(pod));
    if (lost.includes(name) || isEmpty) return [{ member, cause: "lost its volume" }];
    const isUnlisted = etcd?.leader && !etcd.peers?.some((peer) => peer.name === name && !peer.isLearner);
    return isUnlisted ? [{ member, cause: "was removed from etcd" }] : [];
  });
}

/** The members that report a different cluster id from the recorded one. */
export function strayMembers({ etcd, roster }: Live): string[] {
  const clusterId = roster?.bootstraps ? undefined : roster?.clusterId;
  const strays = clusterId ? (etcd?.statuses ?? []).filter((status) => status.clusterId !== clusterId) : [];
  return strays.map(({ pod }) => pod.metadata.name);
}

/** Whether a claim can be marked as holding data: its member is Ready, and the bootstrap is not waiting for another. */
export function hasProvedItsData(goal: Goal, live: Live, claim: Claim): boolean {
  const member = live.members.find((one) => one.claim === claim);
  if (!member || member.name === live.roster?.joining?.name || !isReady(member.pod)) return false;
  const lost = findLoss(live, goal.applied?.claims).members;
  const peers = live.etcd?.leader ? live.etcd.peers : undefined;
  const allHaveStarted = live.members.every(({ pod }) => isReady(pod)) || peers?.every(({ hasStarted }) => hasStarted);
  return !lost.includes(member.name) && Boolean(allHaveStarted || lost.length > 0 || isBootstrapped(live));
}
