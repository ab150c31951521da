// What is recorded about an etcd's members, and which of them are broken.

import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import type { Write } from "../../core/step";
import type { Claim, Pod } from "../../kube/objects";
import { isRestoring } from "../snapshots/restore-marks";
import { isReady, type Live, type Member } from "./live";
import { findLoss, holdsData } from "./loss";

/** It lives in the cluster and is written before each change, so that the run after a kill can go on. */
export interface Roster {
  /** How many members there are now, a joining one included once it has been invited. */
  size: number;
  /** Empty members may found the cluster. That ends for good once all of them have started. */
  bootstraps?: boolean;
  clusterId?: string;
  /** A move to new volumes has begun, and has to end in one direction or the other. */
  moving?: boolean;
  /** The second member is only there so that a single one can move. */
  hasHelper?: boolean;
  joining?: Joining;
}

export interface Joining {
  name: string;
  /** The id that it had in etcd before, which has to be removed. */
  formerId?: string;
  /** The UID of a claim that holds a dead identity, which has to go. */
  formerClaim?: string;
  /** That claim's volume is set to Retain first. */
  keepsVolume?: boolean;
  /** The `--initial-cluster` with which it may start. Without one, no empty member can. */
  invitation?: string;
  /** The UID of its pod when it was invited. That pod may be in a long back-off from its earlier tries. */
  waitingPod?: string;
}

/** What a backend that manages its own members has to supply. */
export interface RosterKeeper {
  wantedSize(values: Values): number;
  /** The member with this ordinal, whether or not it exists. */
  memberAt(values: Values, ordinal: number): { pod: string; claim: string };
  peerUrl(goal: Goal, live: Live, pod: string): string;
  writing(goal: Goal, live: Live, roster: Roster): Write[];
}

/** A member or a would-be member, with the objects that have its names. */
export interface Seat {
  ordinal: number;
  name: string;
  claimName: string;
  peerUrl: string;
  pod?: Pod;
  claim?: Claim;
}

export function seatAt(keeper: RosterKeeper, goal: Goal, live: Live, ordinal: number): Seat {
  const { pod: name, claim: claimName } = keeper.memberAt(goal.values, ordinal);
  const { pod, claim } = live.members[ordinal] ?? {
    pod: live.surplusPods.find(({ metadata }) => metadata.name === name),
    claim: live.surplusClaims.find(({ metadata }) => metadata.name === claimName),
  };
  return { ordinal, name, claimName, peerUrl: keeper.peerUrl(goal, live, name), pod, claim };
}

export function ordinalOf(name: string): number {
  return Number(/\d+$/.exec(name)?.[0]);
}

/** Whether the cluster has been founded. The claims tell, because only the loss of all of them undoes that. */
export function isFounded({ claims }: Live): boolean {
  return claims.some(holdsData);
}

/** The roster as it should stand now. */
export function currentRoster(live: Live): Roster {
  const size = live.members.length;
  if (!isFounded(live)) return { size, bootstraps: true };
  const { bootstraps, clusterId, ...work } = live.roster ?? {};
  return { ...work, size, clusterId: (bootstraps ? undefined : clusterId) ?? live.etcd?.leader?.clusterId };
}

/** What etcd says when it finds no data, and may not found a cluster. */
const STARTED_EMPTY = /couldn't find local name|has already been bootstrapped/;

function startsEmpty(pod: Pod | undefined): boolean {
  const container = pod?.status?.containerStatuses?.find(({ name }) => name === "etcd");
  // A member that runs may have exited like this before it was invited.
  const ended = container?.state?.waiting ? container.lastState?.terminated : container?.state?.terminated;
  return STARTED_EMPTY.test(ended?.message ?? "");
}

/** False only with proof: each claim is missing, has no volume yet, or its member has said that it found no data. */
export function hasData({ members }: Live): boolean {
  return members.some(({ claim, pod }) => {
    if (!claim || isRestoring(claim)) return false;
    // A claim that is being brought back from a volume snapshot has no volume yet either.
    if (!claim.spec.volumeName) return holdsData(claim) || Boolean(claim.spec.dataSource ?? claim.spec.dataSourceRef);
    const container = pod?.status?.containerStatuses?.find(({ name }) => name === "etcd");
    const ended = container?.state?.terminated ?? container?.lastState?.terminated;
    return holdsData(claim) || isReady(pod) || !STARTED_EMPTY.test(ended?.message ?? "");
  });
}

export interface Broken {
  member: Member;
  cause: "lost its volume" | "was removed from etcd";
}

/** The members that cannot come back by themselves. The one that is joining is being seen to already. */
export function brokenMembers({ applied }: Goal, live: Live): Broken[] {
  const { etcd, roster } = live;
  const lost = findLoss(live.members, applied?.claims).members;
  return live.members.flatMap((member): Broken[] => {
    const { name, claim, pod } = member;
    if (name === roster?.joining?.name) return [];
    const isKnown = claim && (holdsData(claim) || applied?.claims?.[claim.metadata.name] === claim.metadata.uid);
    const isEmpty = isFounded(live) && !isReady(pod) && (!isKnown || startsEmpty(pod));
    if (lost.includes(name) || isEmpty) return [{ member, cause: "lost its volume" }];
    const isUnlisted = etcd?.leader && !etcd.peers?.some((peer) => peer.name === name && !peer.isLearner);
    return isUnlisted ? [{ member, cause: "was removed from etcd" }] : [];
  });
}

/** The members that answer for another cluster than the recorded one. */
export function strayMembers({ etcd, roster }: Live): string[] {
  const clusterId = roster?.bootstraps ? undefined : roster?.clusterId;
  const strays = clusterId ? (etcd?.statuses ?? []).filter((status) => status.clusterId !== clusterId) : [];
  return strays.map(({ pod }) => pod.metadata.name);
}

/** Whether a claim can be marked as holding a member's data: its member serves, and no other is still to start. */
export function hasProvedItsData(goal: Goal, live: Live, claim: Claim): boolean {
  const member = live.members.find((one) => one.claim === claim);
  if (!member || member.name === live.roster?.joining?.name || !isReady(member.pod)) return false;
  const lost = findLoss(live.members, goal.applied?.claims).members;
  const peers = live.etcd?.leader ? live.etcd.peers : undefined;
  const allHaveStarted = live.members.every(({ pod }) => isReady(pod)) || peers?.every(({ hasStarted }) => hasStarted);
  return !lost.includes(member.name) && Boolean(allHaveStarted || lost.length > 0 || isFounded(live));
}
