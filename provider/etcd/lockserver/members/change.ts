// What the steps of a change of members share, and the removal of one member from etcd.

import type { Goal } from "../../../core/goal";
import { named } from "../../../core/objects";
import { doing, type Next, wait } from "../../../core/step";
import type { Claim } from "../../../kube/objects";
import { listed } from "../../../util/wording";
import { type EtcdView, type Peer, removingMember } from "../../client/calls";
import type { ClaimDeletion } from "../../shared/data-plan";
import { healthyVoters, isHealthy, passLeadership, quorumOf } from "../../shared/health";
import { brokenLink, peersAmong } from "../../shared/links";
import type { Member } from "../../shared/live";
import type { MembershipPlan } from "../model/decisions";
import type { Lockserver, Roster } from "../model/live";
import { memberAt, ordinalOf } from "../model/names";
import { writingRoster } from "./roster";
import { afterLeavingService } from "./serving";

export interface MembershipChange {
  goal: Goal;
  live: Lockserver;
  plan: MembershipPlan;
  deletes: readonly ClaimDeletion[];
  etcd: EtcdView;
  roster: Roster;
  /** The number of members to reach. It is two while a single member moves, because one cannot be replaced in place. */
  target: number;
}

export const NO_QUORUM = wait("waiting for etcd's quorum");

export function isMoved({ moved }: MembershipPlan, claim: Claim | undefined): boolean {
  return moved.includes(claim?.metadata.uid ?? "");
}

export function record({ goal, live, roster }: MembershipChange, status: string, changes: Partial<Roster>): Next {
  return doing(status, writingRoster(goal, live, { ...roster, ...changes })) ?? wait(status);
}

/** The member that has or will have an ordinal, with the pod and the claim of that name if they exist. */
export function slotOf({ goal, live }: Pick<MembershipChange, "goal" | "live">, ordinal: number): Member {
  const { pod: name, claim } = memberAt(goal.values, ordinal);
  return live.members[ordinal] ?? { name, pod: named(live.surplusPods, name), claim: named(live.surplusClaims, claim) };
}

export function wantedSize({ values }: Goal): number {
  return Number(values.replicas);
}

export function peerOf({ etcd }: MembershipChange, name: string): Peer | undefined {
  return etcd.peers?.find((peer) => peer.name === name);
}

/** Waits unless the voters that are to stay, apart from the one named, are healthy and reach each other. */
export function awaitOthers({ etcd, target }: MembershipChange, name: string): Next | undefined {
  const staying = (etcd.peers ?? []).filter(
    (peer) => !peer.isLearner && peer.name !== name && ordinalOf(peer.name) < target,
  );
  const unhealthy = staying.filter((peer) => !isHealthy(etcd, peer.name)).map((peer) => peer.name);
  if (unhealthy.length > 0) return wait(`waiting for ${listed(unhealthy)} to be healthy`);
  const broken = brokenLink(
    etcd.statuses.filter(({ id }) => staying.some((peer) => peer.id === id)),
    staying,
  );
  return broken ? wait(`waiting, because ${broken}`) : undefined;
}

/** Removes a member, but only if the remaining healthy voters form a quorum without it. */
export function remove(change: MembershipChange, peer: Peer): Next {
  const { etcd, plan, live } = change;
  const { leader, peers = [] } = etcd;
  if (!leader) return NO_QUORUM;
  const remaining = healthyVoters(etcd).filter(({ id }) => id !== peer.id);
  const voters = peers.filter(({ id, isLearner }) => !isLearner && id !== peer.id);
  // With more members than are to stay, the ones that leave later may be part of the quorum.
  const connected = remaining.filter((status) => !brokenLink([status], peersAmong(etcd, remaining)));
  if ((isHealthy(etcd, peer.name) ? connected : remaining).length < quorumOf(voters.length))
    return wait(`waiting for a quorum that can do without ${peer.name}`);
  const unready = isHealthy(etcd, peer.name) ? awaitOthers(change, peer.name) : undefined;
  if (unready) return unready;
  const stays = (name: string): boolean =>
    ordinalOf(name) < change.target && !isMoved(plan, live.members[ordinalOf(name)]?.claim);
  const heir = remaining.find(({ pod }) => stays(pod.metadata.name)) ?? remaining[0];
  if (leader.id === peer.id && heir) return passLeadership(leader, heir);
  const removal: Next = {
    action: "write",
    write: removingMember(leader, peer),
    status: `removing ${peer.name} from etcd`,
  };
  return afterLeavingService(live, live.members[ordinalOf(peer.name)]?.pod, removal);
}
