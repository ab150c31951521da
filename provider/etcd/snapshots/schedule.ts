// Stops the schedule for a restore, because one of its Jobs could prune the snapshot or move the link that names it.

import type { Goal } from "../../core/goal";
import { MARK_PREFIX, tokenOn } from "../../core/ownership";
import { doing, type Next, patching, type Write, wait } from "../../core/step";
import { CRON_JOBS, namesOf } from "../../kube/objects";
import { listed } from "../../util/wording";
import { ifOwn } from "../backends/statefulset/companions";
import type { Live } from "../model/live";
import { hasEnded, podsOfJob, removingJobs } from "./jobs";

/** A restore has suspended this CronJob, and not the user. */
export const SUSPENDED_MARK = `${MARK_PREFIX}suspended`;

export function stopSchedule(goal: Goal, live: Live): Next | undefined {
  const { jobs = [], jobPods = [] } = live.related ?? {};
  const cronJob = ifOwn(goal, live.related?.cronJob);
  const suspension = { metadata: { annotations: { [SUSPENDED_MARK]: "true" } }, spec: { suspend: true } };
  const unfinished = jobs.filter((job) => !tokenOn(job) && !hasEnded(job, "Complete") && !hasEnded(job, "Failed"));
  const ownPods = jobs.filter(tokenOn).flatMap((job) => podsOfJob(live, job));
  const busy = jobPods.filter(
    (pod) => !ownPods.includes(pod) && !["Succeeded", "Failed"].includes(pod.status?.phase ?? ""),
  );
  return (
    doing("stopping the schedule of snapshots", [
      ...(cronJob && !cronJob.spec.suspend ? patching(CRON_JOBS, cronJob, suspension) : []),
      ...removingJobs(unfinished),
    ]) ?? (busy.length > 0 ? wait(`waiting for ${listed(namesOf(busy))} to stop`) : undefined)
  );
}

export function resumingSchedule(goal: Goal, { related }: Live): Write[] {
  const cronJob = ifOwn(goal, related?.cronJob);
  const resumption = { metadata: { annotations: { [SUSPENDED_MARK]: null } }, spec: { suspend: false } };
  return cronJob?.metadata.annotations?.[SUSPENDED_MARK] ? patching(CRON_JOBS, cronJob, resumption) : [];
}
