// The CronJob that defragments the members, and its Jobs.

import { ifOwn, whyTaken } from "../../../core/companion";
import type { Goal } from "../../../core/goal";
import { isOwnedBy, labelSelectorOf } from "../../../core/objects";
import { tokenOn } from "../../../core/ownership";
import { refusal, WRITING } from "../../../core/plan";
import type { Write } from "../../../core/step";
import { CRON_JOBS, JOBS, type StatefulSet } from "../../../kube/objects";
import { toJson } from "../../../util/json";
import { removingCompanion } from "../../shared/marks";
import { writingDefragCronJob } from "../defrag/cron-job";
import { askedDefrag } from "../defrag/fields";
import { endingRuns, failedRun } from "../defrag/runs";
import type { Decisions } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { defragLabels, defragName } from "../model/names";
import { scheduleDrift } from "../pods/cron-job";
import { wantedStatefulSet } from "../pods/wanted";
import type { Component, Difference } from "./component";

export const defrag: Component = {
  async observe({ api }, { target, values }) {
    const { name, namespace } = target;
    const cronJob = await api.get(CRON_JOBS, { namespace, name: defragName(name) });
    // Many users have a CronJob of their own under this name.
    if (!cronJob || (values.defrag === undefined && !tokenOn(cronJob))) return {};
    const jobs = await api.list(JOBS, { namespace, labelSelector: labelSelectorOf(defragLabels(name)) });
    return { defrag: { cronJob, jobs: jobs.filter((job) => isOwnedBy(job, cronJob)) } };
  },
  permissions: ({ values }, live) =>
    values.defrag !== undefined || live.defrag
      ? [
          { type: CRON_JOBS, verbs: WRITING },
          { type: JOBS, verbs: ["delete"] },
        ]
      : [],
  review(goal, live, { servesCronJobs }) {
    if (goal.values.defrag === undefined) return [];
    if (servesCronJobs === false) return [refusal("defrag: needs Kubernetes 1.21 or later, for its CronJob.")];
    const taken = whyTaken(goal, CRON_JOBS, live.defrag?.cronJob);
    return taken ? [refusal(taken)] : [];
  },
  read({ values }, live) {
    const [asked, schedule] = [askedDefrag(values), live.defrag?.cronJob.spec.schedule];
    return { defrag: asked && schedule ? toJson({ ...asked, schedule }) : values.defrag };
  },
  notices: (live) => failedRun(live.defrag?.jobs ?? []),
  sync: (goal, live, decided) => [
    // An update may stop a member at any time, so no run goes on beside it. Each round of the loop looks for one.
    { writes: live.defrag && ifOwn(goal, live.defrag.cronJob) ? endingRuns(live.defrag.jobs) : [], dryRuns: [] },
    syncCronJob(goal, live, decided),
  ],
  remove: (goal, live) => removingCompanion(goal, live, CRON_JOBS, live.defrag?.cronJob),
};

function syncCronJob(goal: Goal, live: Lockserver, decided: Decisions): Difference {
  const { values, target } = goal;
  const [asked, cronJob] = [askedDefrag(values), live.defrag?.cronJob];
  const writing = (set: StatefulSet | undefined): Write[] => {
    if (values.defrag === undefined) return removingCompanion(goal, live, CRON_JOBS, cronJob);
    return asked && set ? writingDefragCronJob(goal, live, asked, set) : [];
  };
  const writes = writing(live.primary);
  return {
    drift: scheduleDrift(defragName(target.name), values.defrag !== undefined, writes),
    writes,
    dryRuns: asked && !live.primary ? writing(wantedStatefulSet(goal, live, decided)) : writes,
  };
}
