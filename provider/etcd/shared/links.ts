// Whether the members reach each other. A member is Ready as soon as it hears the leader, while its peers may dial its
// old address for as long as DNS caches it. Those two lose the quorum when the leader stops.

import type { Goal } from "../../core/goal";
import { type Next, wait } from "../../core/step";
import { listed } from "../../util/wording";
import type { EtcdView, MemberStatus, Peer } from "../client/calls";
import { healthyVoters, isHealthy } from "./health";
import type { Live } from "./live";

/** Whether etcd could be asked, and its voters have said whom they reach. */
export function knowsLinks(etcd: EtcdView | undefined): boolean {
  return etcd?.leader !== undefined && healthyVoters(etcd).every(({ reaches }) => reaches);
}

/** Names the first of these members that says that it does not reach all of those peers. */
export function brokenLink(from: readonly MemberStatus[], to: readonly Peer[]): string | undefined {
  for (const { id, pod, reaches } of from) {
    const missed = to.filter((peer) => peer.id !== id && reaches?.includes(peer.id) === false);
    if (missed.length > 0) return `${pod.metadata.name} does not reach ${listed(missed.map(({ name }) => name))}`;
  }
  return undefined;
}

/** The entries of etcd's member list for these members. */
export function peersAmong({ peers = [] }: EtcdView, statuses: readonly MemberStatus[]): Peer[] {
  return peers.filter(({ id }) => statuses.some((status) => status.id === id));
}

/** A broken link between two voters that both answer. */
export function brokenLinkAmongHealthy(etcd: EtcdView): string | undefined {
  const healthy = healthyVoters(etcd);
  return brokenLink(healthy, peersAmong(etcd, healthy));
}

/** etcd marks a link as down after one late failure to dial, and as up again only when it connects anew. */
export function howToMendLink({ leader }: EtcdView): string {
  return `If that lasts for minutes and nothing blocks the peer port, etcd has marked a working link as down. While all members are Ready, delete the pod of one of those two, but not that of the leader ${leader?.pod.metadata.name}.`;
}

/** Why the `others` might not keep the quorum if this member stopped now. They are the names of pods. */
export function whyNeeded(etcd: EtcdView, name: string, others: readonly string[]): string | undefined {
  if (!etcd.leader) return others.length > 0 ? "etcd has no quorum" : undefined;
  const silent = others.filter((other) => !isHealthy(etcd, other));
  if (silent.length > 0)
    return `${listed(silent)} ${silent.length === 1 ? "does" : "do"} not answer, or not follow the leader`;
  const own = etcd.statuses.filter(({ pod }) => pod.metadata.name === name);
  const rest = (etcd.peers ?? []).filter((peer) => !peer.isLearner && peer.name !== name && peer.id !== own[0]?.id);
  // Where the other members run in other clusters, this one has to speak for them.
  const witnesses = others.length > 0 ? etcd.statuses.filter(({ pod }) => others.includes(pod.metadata.name)) : own;
  return brokenLink(witnesses, rest);
}

/** An etcd whose members do not all reach each other yet cannot lose one, so the update is not over. */
export function awaitLinks({ values }: Goal, { etcd }: Live): Next | undefined {
  const broken = etcd && values.waitForReady !== false ? brokenLinkAmongHealthy(etcd) : undefined;
  return broken ? wait(`waiting, because ${broken}`) : undefined;
}
