// A restore is planned although an empty member runs for a moment, and waits for its exit before it deletes anything.

import type { Goal } from "../../../core/goal";
import { isStanding } from "../../../core/objects";
import { fail, type Next, wait } from "../../../core/step";
import { hasJustStarted, isReady, isRunning } from "../../client/pod";
import { mayHaveData } from "../../shared/claim-state";
import type { Lockserver } from "../model/live";

/** Undefined while no member runs on a claim that the plan took for empty. */
export function confirmEmpty({ label }: Goal, live: Lockserver): Next | undefined {
  const running = { ...live, members: live.members.filter(({ pod }) => isRunning(pod)) };
  if (!isStanding(live.primary) || !mayHaveData(running)) return undefined;
  const staysUp = running.members.filter(({ pod }) => pod && (isReady(pod) || !hasJustStarted(pod, live.at)));
  return mayHaveData({ ...live, members: staysUp })
    ? fail(
        `${label} has data after all, because a member keeps running. Nothing was deleted. Remove restoreFrom to go on with that data.`,
      )
    : wait("waiting for the empty members to exit");
}
