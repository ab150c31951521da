// The next step in changing etcd's members. Scaling, a repair and a move to new volumes are all the same two things:
// taking one member out, and letting one join on an empty volume.

import type { Goal } from "../../../core/goal";
import { fail, firstOf, type Next, wait } from "../../../core/step";
import { listed } from "../../../util/wording";
import { deletingClaims } from "../../../volumes/disks";
import { explainRefusal } from "../../client/observe";
import { isHealthy } from "../../shared/health";
import { explainLoss, lossOf } from "../../shared/loss";
import type { Decisions, LockserverPlan } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { hostOf, memberAt, ordinalOf } from "../model/names";
import { brokenMembers } from "./broken";
import { isMoved, type MembershipChange, NO_QUORUM, peerOf, record, remove, slotOf, wantedSize } from "./change";
import { beginJoining, continueJoining } from "./joining";
import { currentRoster } from "./roster";

/** Undefined when the members are the wanted ones, on the wanted volumes. */
export function nextMembershipStep(
  goal: Goal,
  live: Lockserver,
  { membership: plan, deletes }: LockserverPlan,
): Next | undefined {
  if (!plan) return undefined;
  const roster = currentRoster(live);
  const wanted = wantedSize(goal);
  const moving = live.members.filter(({ claim }) => isMoved(plan, claim));
  const broken = brokenMembers(goal, live).map(({ member }) => member.name);
  if (!roster.joining && !roster.moving && roster.size === wanted && moving.length + broken.length === 0)
    return undefined;
  if (roster.bootstraps) return wait("waiting for the first members to start");
  const obstacle = whyMembersAreStuck(goal, live);
  if (obstacle) return fail(obstacle);
  if (!live.etcd?.peers) return wait("waiting for etcd to answer");

  const target = wanted === 1 && isMoved(plan, live.members[0]?.claim) ? 2 : wanted;
  const change: MembershipChange = { goal, live, plan, deletes, etcd: live.etcd, roster, target };
  const { joining, size } = roster;
  // Dead members leave first. All pods read the same invitation, so an empty one that etcd still lists could start too.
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
export function whyMembersAreStuck(goal: Goal, live: Lockserver): string | undefined {
  const { label, values } = goal;
  if (live.etcd?.refusal) return explainRefusal(label, live.etcd.refusal);
  const unknownPeers = (live.etcd?.peers ?? []).filter(
    ({ name, url }) => URL.parse(url)?.hostname !== hostOf(values, memberAt(values, ordinalOf(name)).pod),
  );
  if (unknownPeers.length === 0) return undefined;
  return `${label} cannot change its members, because etcd has a member that is none of its pods: ${listed(unknownPeers.map(({ url }) => url))}. Remove that with \`etcdctl member remove\`.`;
}

/** Removes the last member. Lowering the size then makes the StatefulSet stop its pod, which leaves a surplus claim. */
function shrink(change: MembershipChange): Next {
  const size = change.roster.size - 1;
  const { name } = slotOf(change, size);
  // One that is down goes first, because the quorum may not be able to spare a healthy one before that.
  const down = change.etcd.peers?.filter(
    (one) => ordinalOf(one.name) >= change.target && !isHealthy(change.etcd, one.name),
  );
  const peer = down?.at(-1) ?? peerOf(change, name);
  if (peer) return remove(change, peer);
  return change.etcd.leader ? record(change, `stopping ${name}`, { size }) : NO_QUORUM;
}

function endMove(change: MembershipChange): Next {
  const { claim } = slotOf(change, 1);
  const temporary =
    change.roster.hasHelper && change.roster.size === 1 && claim
      ? deletingClaims(change.deletes, change.live.disks, [claim])
      : [];
  return (
    firstOf(temporary) ?? record(change, "has moved to its new volumes", { moving: undefined, hasHelper: undefined })
  );
}

/** Fails if a member is broken and this operation does not repair it, since waiting would not help. */
export function failOnBrokenMembers(goal: Goal, live: Lockserver, { membership }: Decisions): Next | undefined {
  const loss = lossOf(goal, live);
  const broken = brokenMembers(goal, live).filter(
    ({ member: { name } }) => !membership?.repaired.includes(name) && ordinalOf(name) < wantedSize(goal),
  );
  const members = broken.map(({ member }) => member.name);
  if (loss.total || broken.some(({ cause }) => cause === "lost its volume"))
    return fail(explainLoss(goal, live, { ...loss, members }));
  const removed = `${goal.label}: ${listed(members)} was removed from etcd, and cannot rejoin unaided.`;
  return members.length > 0 ? fail(`${removed} ${live.kind.runbook}`) : undefined;
}
