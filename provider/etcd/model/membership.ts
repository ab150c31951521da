// The next step in changing etcd's members. Scaling, a repair and a move to new volumes are all the same two things:
// taking one member out, and letting one join on an empty volume.

import type { Goal } from "../../core/goal";
import { tokenOn } from "../../core/ownership";
import { deleting, doing, fail, firstOf, type Next, patching, wait, waitUntilGone } from "../../core/step";
import { CLAIMS, type Claim, isStanding, PODS } from "../../kube/objects";
import { listed } from "../../util/wording";
import { keepingDisks, withExposedDisks } from "../../volumes/disks";
import {
  addingMember,
  type EtcdView,
  movingLeadership,
  type Peer,
  promotingMember,
  removingMember,
} from "../admin/calls";
import { explainRefusal } from "../admin/observe";
import { healthyVoters, isHealthy, quorumOf } from "./health";
import { PUBLISHING_MS, wake } from "./hold";
import { hasConsent } from "./impact";
import { brokenLink } from "./links";
import { isRunning, type Live } from "./live";
import { HOLDS_DATA_MARK, hasMemberData, holdsData } from "./loss";
import { explainLackedRight } from "./retention";
import {
  brokenMembers,
  currentRoster,
  type Joining,
  type MemberManager,
  type MemberSlot,
  ordinalOf,
  type Roster,
  slotAt,
} from "./roster";
import { afterLeavingService, podsToServe, returningToService, serving } from "./serving";

/** What the plan has allowed. */
export interface MembershipPlan {
  /** The UIDs of the claims that move to new volumes. */
  moved: string[];
  /** The names of the broken members that are repaired. */
  repaired: string[];
}

interface MembershipChange {
  memberManager: MemberManager;
  goal: Goal;
  live: Live;
  plan: MembershipPlan;
  etcd: EtcdView;
  roster: Roster;
  /** The number of members to reach. It is two while a single member moves, because one cannot be replaced in place. */
  target: number;
}

const NO_QUORUM = wait("waiting for etcd's quorum");

function isMoved({ moved }: MembershipPlan, claim: Claim | undefined): boolean {
  return moved.includes(claim?.metadata.uid ?? "");
}

/** Undefined when the members are the wanted ones, on the wanted volumes. */
export function nextMembershipStep(
  memberManager: MemberManager,
  goal: Goal,
  live: Live,
  plan: MembershipPlan,
): Next | undefined {
  const roster = currentRoster(live);
  const wanted = memberManager.wantedSize(goal.values);
  const moving = live.members.filter(({ claim }) => isMoved(plan, claim));
  const broken = brokenMembers(goal, live).map(({ member }) => member.name);
  if (!roster.joining && !roster.moving && roster.size === wanted && moving.length + broken.length === 0)
    return undefined;
  if (roster.bootstraps) return wait("waiting for the first members to start");
  const obstacle = whyMembersAreStuck(memberManager, goal, live);
  if (obstacle) return fail(obstacle);
  if (!live.etcd?.peers) return wait("waiting for etcd to answer");

  const target = wanted === 1 && isMoved(plan, live.members[0]?.claim) ? 2 : wanted;
  const change: MembershipChange = { memberManager, goal, live, plan, etcd: live.etcd, roster, target };
  const { joining, size } = roster;
  // Remove dead members first. While a joining member may start empty, so could any other that etcd still lists.
  const dead = live.etcd.peers.find(
    ({ name }) => name !== joining?.name && (broken.includes(name) || ordinalOf(name) >= size),
  );
  if (dead) return remove(change, dead);
  if (joining) return continueJoining(change, joining);
  const repaired = broken.map(ordinalOf).find((ordinal) => ordinal < target);
  if (repaired !== undefined) return beginJoining(change, repaired);
  if (size < target) return beginJoining(change, size);
  if (size > target) return shrink(change);
  // The leader moves last, so that the leadership changes hands only once.
  const next = moving.findLast(({ pod }) => pod !== live.etcd?.leader?.pod) ?? moving[0];
  return next ? beginJoining(change, ordinalOf(next.name)) : endMove(change);
}

/** Why no step may be taken, whether the change begins or is resumed. */
export function whyMembersAreStuck(memberManager: MemberManager, goal: Goal, live: Live): string | undefined {
  const { label, values } = goal;
  if (live.etcd?.refusal) return explainRefusal(label, live.etcd.refusal);
  const hostIn = (url: string): string | undefined => URL.parse(url)?.hostname;
  const strangers = (live.etcd?.peers ?? []).filter(({ name, url }) => {
    const { pod } = memberManager.memberAt(values, ordinalOf(name));
    return hostIn(url) !== hostIn(memberManager.peerUrl(goal, live, pod));
  });
  if (strangers.length === 0) return undefined;
  return `${label} cannot change its members, because etcd has a member that is none of its pods: ${listed(strangers.map(({ url }) => url))}. Remove that with \`etcdctl member remove\`.`;
}

function record(
  { memberManager, goal, live, roster }: MembershipChange,
  status: string,
  changes: Partial<Roster>,
): Next {
  return doing(status, memberManager.writing(goal, live, { ...roster, ...changes })) ?? wait(status);
}

function slotOf({ memberManager, goal, live }: MembershipChange, ordinal: number): MemberSlot {
  return slotAt(memberManager, goal, live, ordinal);
}

function peerOf({ etcd }: MembershipChange, name: string): Peer | undefined {
  return etcd.peers?.find((peer) => peer.name === name);
}

/** Waits unless the voters that are to stay, apart from the one named, are healthy and reach each other. */
function awaitOthers({ etcd, target }: MembershipChange, name: string): Next | undefined {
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
function remove(change: MembershipChange, peer: Peer): Next {
  const { etcd, plan, live } = change;
  const { leader, peers = [] } = etcd;
  if (!leader) return NO_QUORUM;
  const remaining = healthyVoters(etcd).filter(({ id }) => id !== peer.id);
  const voters = peers.filter(({ id, isLearner }) => !isLearner && id !== peer.id);
  // With more members than are to stay, the ones that leave later may be part of the quorum.
  const connected = remaining.filter(
    (status) =>
      !brokenLink(
        [status],
        voters.filter(({ id }) => remaining.some((other) => other.id === id)),
      ),
  );
  if ((isHealthy(etcd, peer.name) ? connected : remaining).length < quorumOf(voters.length))
    return wait(`waiting for a quorum that can do without ${peer.name}`);
  const unready = isHealthy(etcd, peer.name) ? awaitOthers(change, peer.name) : undefined;
  if (unready) return unready;
  const stays = (name: string): boolean =>
    ordinalOf(name) < change.target && !isMoved(plan, live.members[ordinalOf(name)]?.claim);
  const heir = remaining.find(({ pod }) => stays(pod.metadata.name)) ?? remaining[0];
  if (leader.id === peer.id && heir) {
    return {
      action: "write",
      write: movingLeadership(leader, heir),
      status: `moving the leadership to ${heir.pod.metadata.name}`,
    };
  }
  const removal: Next = {
    action: "write",
    write: removingMember(leader, peer),
    status: `removing ${peer.name} from etcd`,
  };
  return afterLeavingService(live, live.members[ordinalOf(peer.name)]?.pod, removal);
}

/** Removes the last member. Lowering the size then makes the StatefulSet stop its pod, which leaves a surplus claim. */
function shrink(change: MembershipChange): Next {
  const { name, ordinal } = slotOf(change, change.roster.size - 1);
  const peer = peerOf(change, name);
  if (peer) return remove(change, peer);
  return change.etcd.leader ? record(change, `stopping ${name}`, { size: ordinal }) : NO_QUORUM;
}

/** Whether a claim that is about to be replaced holds data that the user has not agreed to lose. */
export function keepsVolume({ applied, values }: Goal, claim: Claim): boolean {
  const hadData = hasMemberData(claim, applied?.claims);
  return hadData && !hasConsent(applied, values);
}

function beginJoining(change: MembershipChange, ordinal: number): Next {
  const { goal, etcd, roster } = change;
  const { name, claim } = slotOf(change, ordinal);
  if (!etcd.leader) return NO_QUORUM;
  const isMember = ordinal < roster.size;
  // An unused claim that somebody created for the new member can be used as it is.
  const former = claim && (isMember || tokenOn(claim)) ? claim : undefined;
  const joining: Joining = {
    name,
    formerId: peerOf(change, name)?.id,
    formerClaim: former?.metadata.uid,
    keepsVolume: former && keepsVolume(goal, former),
  };
  return awaitOthers(change, name) ?? record(change, `preparing ${name} to join`, { joining });
}

function continueJoining(change: MembershipChange, joining: Joining): Next {
  const { etcd, plan, roster, target } = change;
  const slot = slotOf(change, ordinalOf(joining.name));
  const { name, claim, ordinal } = slot;
  const peer = peerOf(change, name);
  const isNewVoter = peer && !peer.isLearner && peer.id !== joining.formerId;
  // A later edit can make the joining member unwanted. If it already votes, as on etcd 3.3, the quorum may need it, so
  // it finishes joining first.
  if (ordinal >= target && !isNewVoter)
    return peer ? remove(change, peer) : record(change, `giving up ${name}`, { joining: undefined });
  if (claim && isMoved(plan, claim) && claim.metadata.uid !== joining.formerClaim && etcd.leader)
    return beginJoining(change, ordinal);

  if (peer && peer.id === joining.formerId) {
    // An interrupted move has yet to remove it. It stays if the move was undone, or if a repair now needs its vote.
    const isDue = isMoved(plan, claim) && brokenMembers(change.goal, change.live).length === 0;
    if (isDue || !isStanding(claim) || claim?.metadata.uid !== joining.formerClaim) return remove(change, peer);
    return (
      firstOf(returningToService(podsToServe(change.live))) ?? record(change, `keeping ${name}`, { joining: undefined })
    );
  }
  if (!peer && !etcd.leader) return NO_QUORUM;
  const former = claim?.metadata.uid === joining.formerClaim ? claim : undefined;
  // A new ordinal gets its pod only once no former claim is left for it to mount.
  const size = former ? roster.size : Math.max(roster.size, ordinal + 1);
  const isHelper = size > roster.size && size === 2 && change.memberManager.wantedSize(change.goal.values) === 1;
  const grown = { size, hasHelper: roster.hasHelper || isHelper || undefined };
  if (!peer && (!joining.isHeld || size > roster.size))
    return record(change, `preparing ${name} to join`, {
      ...grown,
      joining: { ...joining, isHeld: true, invitation: undefined },
    });
  if (former) return etcd.leader ? dropClaim(change, slot, former, joining) : NO_QUORUM;
  if (!peer) return add(change, slot);

  const invitation = (etcd.peers ?? [])
    .map((one) => `${one.name}=${one.url}`)
    .sort()
    .join(",");
  if (joining.isHeld || (joining.invitation !== invitation && !peer.hasStarted)) {
    const invited = { ...joining, isHeld: undefined, invitation, waitingPod: slot.pod?.metadata.uid };
    return record(change, `starting ${name}`, { ...grown, joining: invited });
  }
  return finishJoining(change, slot, peer, joining);
}

/** Adds the member once its pod has an address, and is out of the Service. */
function add(change: MembershipChange, { name, pod, peerUrl }: MemberSlot): Next {
  const { leader, statuses } = change.etcd;
  if (!leader) return NO_QUORUM;
  if (!pod?.status?.podIP || !isStanding(pod)) return wait(`waiting for ${name} to start`);
  const hasLearners = statuses.every(({ version }) => !version.startsWith("3.3."));
  const status = `adding ${name} to etcd`;
  const hold = { milliseconds: PUBLISHING_MS, state: `${pod.metadata.uid} at ${pod.status.podIP}` };
  return (
    doing(status, serving(pod, false)) ??
    awaitOthers(change, name) ?? { action: "write", write: addingMember(leader, peerUrl, hasLearners), status, hold }
  );
}

/** Deletes the member's old claim. The member has left etcd and the others hold the quorum, so no data is lost. */
function dropClaim({ goal, live }: MembershipChange, { pod }: MemberSlot, claim: Claim, joining: Joining): Next {
  const { name } = claim.metadata;
  const { disks } = live;
  if ((joining.keepsVolume || keepsVolume(goal, claim)) && isStanding(claim)) {
    const step = doing(`keeping the volume of ${name}`, keepingDisks(disks, [claim]));
    if (step) return step;
    if (disks?.lacks.length && withExposedDisks(disks, [claim]).length > 0) {
      return fail(
        `${goal.label} has to keep the volume of ${name}, but ${explainLackedRight(disks)}. Add that to their role, and run again.`,
      );
    }
  }
  // An unscheduled pod does not block the claim's deletion, and will use the new claim.
  const writes = [...deleting(CLAIMS, claim), ...(pod?.spec.nodeName ? deleting(PODS, pod) : [])];
  return doing(`replacing the claim ${name}`, writes) ?? waitUntilGone(CLAIMS, claim);
}

function finishJoining(change: MembershipChange, { name, pod, claim }: MemberSlot, peer: Peer, joining: Joining): Next {
  const { etcd } = change;
  const hasExited = pod?.status?.containerStatuses?.some(
    ({ state, lastState }) => state?.terminated ?? lastState?.terminated,
  );
  const backsOff = pod && pod.metadata.uid === joining.waitingPod && hasExited && !isRunning(pod) && !peer.hasStarted;
  const restart = backsOff ? doing(`starting ${name}`, deleting(PODS, pod)) : undefined;
  const keepingOut = pod && peer.isLearner ? firstOf(serving(pod, false)) : undefined;
  const step = restart ?? keepingOut ?? wake(pod);
  if (step) return step;
  if (!peer.hasStarted || !claim) return wait(`waiting for ${name} to start`);
  if (!etcd.leader) return NO_QUORUM;
  if (peer.isLearner) {
    // etcd refuses this until the learner has caught up. A learner that has stopped since must not get a vote.
    const answers = etcd.statuses.some(({ id, leader }) => id === peer.id && leader === etcd.leader?.id);
    const status = `waiting for ${name} to catch up`;
    return answers ? { action: "write", write: promotingMember(etcd.leader, peer), status } : wait(status);
  }
  if (!isHealthy(etcd, name)) return wait(`waiting for ${name} to be healthy`);
  const mark = holdsData(claim)
    ? []
    : patching(CLAIMS, claim, { metadata: { annotations: { [HOLDS_DATA_MARK]: "true" } } });
  return (
    firstOf([...mark, ...(pod ? serving(pod, true) : [])]) ??
    record(change, `${name} has joined`, { joining: undefined })
  );
}

function endMove(change: MembershipChange): Next {
  const { claim } = slotOf(change, 1);
  const helpers = change.roster.hasHelper && change.roster.size === 1 && claim ? deleting(CLAIMS, claim) : [];
  return (
    firstOf(helpers) ?? record(change, "has moved to its new volumes", { moving: undefined, hasHelper: undefined })
  );
}
