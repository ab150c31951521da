// Which members are sound, and which cannot recover by themselves.

import type { Goal } from "../../../core/goal";
import type { Claim } from "../../../kube/objects";
import { isReady, lastExitOf } from "../../../kube/pods";
import { etcdStatusOf, hasJustStarted } from "../../client/pod";
import { holdsData, isBootstrapped, startsEmpty } from "../../shared/claim-state";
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

/** Whether a claim can be marked as holding data: its member is Ready, and the bootstrap is not waiting for another. */
export function hasProvedItsData(goal: Goal, live: Lockserver, claim: Claim): boolean {
  const member = live.members.find((one) => one.claim === claim);
  if (!member || member.name === live.roster?.joining?.name || !isReady(member.pod)) return false;
  const lost = lossOf(goal, live).members;
  const peers = live.etcd?.leader ? live.etcd.peers : undefined;
  const allHaveStarted = live.members.every(({ pod }) => isReady(pod)) || peers?.every(({ hasStarted }) => hasStarted);
  return !lost.includes(member.name) && Boolean(allHaveStarted || lost.length > 0 || isBootstrapped(live));
}
