// Which members are sound, and which cannot recover by themselves.

import type { Goal } from "../../../core/goal";
import type { Claim } from "../../../kube/objects";
import { isReady, lastExitOf } from "../../../kube/pods";
import { etcdStatusOf, hasJustStarted } from "../../client/pod";
import { holdsData, isBootstrapped, startsEmpty, stateOf } from "../../shared/claim-state";
import type { Member } from "../../shared/live";
import { lossOf } from "../../shared/loss";
import { factsOf } from "../../shared/stored";
import type { Lockserver } from "../model/live";

/** The members whose claims may be new and empty, which shows only once etcd has exited on them. */
export function yetToStart({ members, at }: Lockserver): string[] {
  return members.flatMap(({ name, claim, pod }) => {
    const container = etcdStatusOf(pod);
    const hasRun = container?.state?.running ? pod && !hasJustStarted(pod, at) : lastExitOf(container);
    return pod && claim?.spec.volumeName && !holdsData(claim) && !hasRun ? [name] : [];
  });
}

export interface Broken {
  member: Member;
  cause: "lost its volume" | "was removed from etcd";
}

/** The members that cannot recover by themselves. The joining member is left out, because its repair is under way. */
export function brokenMembers(goal: Goal, live: Lockserver): Broken[] {
  const { etcd, roster } = live;
  const lost = lossOf(goal, live).members;
  return live.members.flatMap((member): Broken[] => {
    const { name, claim, pod } = member;
    if (name === roster?.joining?.name) return [];
    const isKnown = claim && holdsData(claim, factsOf(goal.applied).claims);
    const isEmpty = isBootstrapped(live) && !isReady(pod) && (!isKnown || startsEmpty(pod));
    if (lost.includes(name) || isEmpty) return [{ member, cause: "lost its volume" }];
    const isUnlisted = etcd?.leader && !etcd.peers?.some((peer) => peer.name === name && !peer.isLearner);
    return isUnlisted ? [{ member, cause: "was removed from etcd" }] : [];
  });
}

/** Whether a claim can be marked as holding data: its member has served, and the bootstrap is not waiting for another. */
export function hasProvedItsData(goal: Goal, live: Lockserver, claim: Claim): boolean {
  const member = live.members.find((one) => one.claim === claim);
  const lost = lossOf(goal, live).members;
  if (!member || member.name === live.roster?.joining?.name || lost.includes(member.name)) return false;
  const allHaveStarted = live.etcd?.leader && live.etcd.peers?.every(({ hasStarted }) => hasStarted);
  // The first mark ends the bootstrap, so a member whose probe is late needs its own too, or it would count as empty.
  if (!isReady(member.pod)) return Boolean(allHaveStarted && live.roster?.bootstraps) && stateOf(member) === "unproven";
  const allAreReady = live.members.every(({ pod }) => isReady(pod));
  return Boolean(allHaveStarted || allAreReady || lost.length > 0 || isBootstrapped(live));
}
