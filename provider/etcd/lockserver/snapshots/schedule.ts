// Stops the schedule for a restore, because one of its Jobs could prune the snapshot or move the link that names it.

import { ifOwn } from "../../../core/companion";
import type { Goal } from "../../../core/goal";
import { namesOf } from "../../../core/objects";
import { MARK_PREFIX, tokenOn } from "../../../core/ownership";
import { deleting, doing, type Next, patching, type Write, wait } from "../../../core/step";
import { CRON_JOBS, JOBS } from "../../../kube/objects";
import { listed } from "../../../util/wording";
import { hasEnded, podsOfJob } from "../../../volumes/helper-job";
import type { Lockserver } from "../model/live";

/** A restore has suspended this CronJob, and not the user. */
export const SUSPENDED_MARK = `${MARK_PREFIX}suspended`;

export function stopSchedule(goal: Goal, live: Lockserver): Next | undefined {
  const { jobs, pods } = live.helpers;
  const cronJob = ifOwn(goal, live.cronJob);
  const suspension = { metadata: { annotations: { [SUSPENDED_MARK]: "true" } }, spec: { suspend: true } };
  const unfinished = jobs.filter((job) => !tokenOn(job) && !hasEnded(job, "Complete") && !hasEnded(job, "Failed"));
  const ownPods = jobs.filter(tokenOn).flatMap((job) => podsOfJob(live.helpers, job));
  const busy = pods.filter(
    (pod) => !ownPods.includes(pod) && !["Succeeded", "Failed"].includes(pod.status?.phase ?? ""),
  );
  return (
    doing("stopping the schedule of snapshots", [
      ...(cronJob && !cronJob.spec.suspend ? patching(CRON_JOBS, cronJob, suspension) : []),
      ...unfinished.flatMap((job) => deleting(JOBS, job)),
    ]) ?? (busy.length > 0 ? wait(`waiting for ${listed(namesOf(busy))} to stop`) : undefined)
  );
}

export function resumingSchedule(goal: Goal, live: Lockserver): Write[] {
  const cronJob = ifOwn(goal, live.cronJob);
  const resumption = { metadata: { annotations: { [SUSPENDED_MARK]: null } }, spec: { suspend: false } };
  return cronJob?.metadata.annotations?.[SUSPENDED_MARK] ? patching(CRON_JOBS, cronJob, resumption) : [];
}
