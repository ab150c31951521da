// An empty member crashes in a loop, and during each short run it looks like one that has got its data back. A restore
// is planned in spite of such a run, and waits for its end before it deletes anything.

import type { Goal } from "../../core/goal";
import { fail, type Next, wait } from "../../core/step";
import { isStanding, type Pod } from "../../kube/objects";
import { hasJustStarted, isReady, isRunning, type Live } from "../model/live";
import { mayHaveData } from "../model/roster";

function asLastExited(pod: Pod): Pod {
  const containerStatuses = pod.status?.containerStatuses?.map((one) => ({ ...one, state: { waiting: {} } }));
  return { ...pod, status: { ...pod.status, containerStatuses } };
}

/** Like `mayHaveData`, but judges a member that has only just started by its last exit. */
export function seemsToHaveData(live: Live): boolean {
  const members = live.members.map((member) => {
    const { pod } = member;
    const isStarting = pod && isRunning(pod) && !isReady(pod) && hasJustStarted(pod, live.at);
    return isStarting ? { ...member, pod: asLastExited(pod) } : member;
  });
  return mayHaveData({ ...live, members });
}

/** Undefined while no member runs on a claim that the plan took for empty. */
export function confirmEmpty({ label }: Goal, live: Live): Next | undefined {
  const running = { ...live, members: live.members.filter(({ pod }) => isRunning(pod)) };
  if (!isStanding(live.primary) || !mayHaveData(running)) return undefined;
  const staysUp = running.members.filter(({ pod }) => pod && (isReady(pod) || !hasJustStarted(pod, live.at)));
  return mayHaveData({ ...live, members: staysUp })
    ? fail(
        `${label} has data after all, because a member keeps running. Nothing was deleted. Remove restoreFrom to go on with that data.`,
      )
    : wait("waiting for the empty members to exit");
}
