// The order of the three things that can be due at once: a stage of TLS, a rolling restart and a change of members.

import type { Goal } from "../../../core/goal";
import { deleting, firstOf, type Next, wait } from "../../../core/step";
import { type Claim, PODS } from "../../../kube/objects";
import { etcdContainerOf, isRunning } from "../../client/pod";
import { isHealthy } from "../../shared/health";
import type { Status } from "../../shared/live";
import { type Restart, roll } from "../../shared/roll";
import type { Decisions, LockserverPlan } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { peersWithOtherScheme, podsOnOtherScheme, switchPeerUrl, waitForPeerUrls } from "../tls/peers";
import { brokenMembers } from "./broken";
import { wantedSize } from "./change";
import { nextMembershipStep } from "./next";
import { afterLeavingService } from "./serving";

/** Claims that are about to be replaced are not resized, and their size is not waited for. */
export function stayingClaims({ claims, roster }: Lockserver, { membership }: Decisions): Claim[] {
  const leaving = [...(membership?.moved ?? []), roster?.joining?.formerClaim];
  return claims.filter(({ metadata }) => !leaving.includes(metadata.uid));
}

/**
 * A healthy cluster of three or more that is not shrinking restarts first, because a bad setting then stops at one
 * member and the quorum holds. So does a single member that turns TLS on or off, since nobody could join it halfway.
 * Any other cluster changes its members first. A peer URL changes whenever it can, and is waited for last.
 */
export function nextStepOfMembers(
  goal: Goal,
  live: Lockserver,
  plan: LockserverPlan,
  status: Status,
): Next | undefined {
  const switching = switchPeerUrl(goal, live);
  if (switching) return switching;
  const rolling = (): Next | undefined =>
    roll(goal, { ...live, claims: stayingClaims(live, plan) }, status, restartIn(live));
  const changing = nextMembershipStep(goal, live, plan);
  if (!changing) return rolling() ?? waitForPeerUrls(goal, live, plan.switchesScheme);

  const size = live.members.length;
  const isWhole = !live.roster?.joining && brokenMembers(goal, live).length === 0;
  if (isWhole && size >= 3 && size <= wantedSize(goal)) return rolling() ?? changing;
  const unreachable = podsOnOtherScheme(live);
  if (isWhole && size === 1 && unreachable.length + peersWithOtherScheme(goal, live).length > 0)
    return rolling() ?? wait("waiting for a healthy etcd, to change its peer URL");
  if (status.waitingFor) return wait(`waiting for ${status.waitingFor}`);
  // A member that is down restarts with the new settings at once, because it may need them in order to join.
  const down = (status.outdated ?? []).filter(
    (pod) =>
      !isRunning(pod) ||
      unreachable.includes(pod) ||
      (live.roster?.joining?.name === pod.metadata.name && !isHealthy(live.etcd, pod.metadata.name)),
  );
  return firstOf(down.flatMap((pod) => deleting(PODS, pod))) ?? changing;
}

function restartIn(live: Lockserver): Restart {
  // A pod with a hook before its stop leaves the Service by itself.
  return (pod, step) => (etcdContainerOf(pod)?.lifecycle?.preStop ? step : afterLeavingService(live, pod, step));
}
