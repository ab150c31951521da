// The peer URLs in etcd's member list, which have to follow the scheme that the members listen on.

import type { Goal } from "../../../core/goal";
import { doing, type Next, wait } from "../../../core/step";
import type { Pod } from "../../../kube/objects";
import { isReady } from "../../../kube/pods";
import { type Peer, updatingMember } from "../../client/calls";
import { tlsOf } from "../../client/mounted-tls";
import { podsOf } from "../../shared/live";
import type { Lockserver } from "../model/live";
import { peerUrlOf } from "../model/names";
import { advertisesTls } from "./pod";
import { allSpeakTls, currentTls, isSecure, stageOf } from "./stages";

export function peersWithOtherScheme({ values }: Goal, { etcd, members }: Lockserver): Peer[] {
  const isMember = (peer: Peer): boolean => members.some(({ name }) => name === peer.name);
  return (etcd?.peers ?? []).filter((peer) => isMember(peer) && isSecure(peer) !== (values.tls !== undefined));
}

/**
 * Changes one peer URL. Going back to HTTP does not wait for Ready members, since an unreachable URL may be the reason
 * why one is not Ready.
 */
export function switchPeerUrl(goal: Goal, live: Lockserver): Next | undefined {
  const leader = live.etcd?.leader;
  if (!leader || live.roster?.joining) return undefined;
  const secure = goal.values.tls !== undefined;
  // After an edit that came halfway, some pods may still have another CA than the template.
  const shareTrust = podsOf(live).every((pod) => tlsOf(pod)?.peerTrust === currentTls(live)?.peerTrust);
  const canSwitch = ({ name }: Peer): boolean => {
    const pod = live.members.find((member) => member.name === name)?.pod;
    if (secure) return allSpeakTls(live) && shareTrust && live.members.every((member) => isReady(member.pod));
    return pod !== undefined && !advertisesTls(tlsOf(pod));
  };
  const peer = peersWithOtherScheme(goal, live).find(canSwitch);
  return (
    peer &&
    doing(`changing the peer URL of ${peer.name}`, [
      updatingMember(leader, peer, peerUrlOf(goal.values, peer.name, secure)),
    ])
  );
}

export function switchesScheme(goal: Goal, live: Lockserver): boolean {
  const isOtherStage = stageOf(currentTls(live)) !== (goal.values.tls === undefined ? "plain" : "tls");
  return (isOtherStage && live.claims.length > 0) || peersWithOtherScheme(goal, live).length > 0;
}

/** A single member has no stage with both schemes. So if the update `switches`, only etcd can say that it is over. */
export function waitForPeerUrls(goal: Goal, live: Lockserver, switches = false): Next | undefined {
  const isUnknown = switches && !live.etcd?.peers;
  const isOpen = isUnknown || stageOf(currentTls(live)) === "both" || peersWithOtherScheme(goal, live).length > 0;
  return isOpen ? wait("waiting for a healthy etcd, to change its peer URLs") : undefined;
}

/** The pods that cannot talk with a member that starts now, because a single member switches schemes in one restart. */
export function podsOnOtherScheme(live: Lockserver): Pod[] {
  const stage = stageOf(currentTls(live));
  return podsOf(live).filter((pod) => ![stage, "both"].includes(stageOf(tlsOf(pod))) && stage !== "both");
}
