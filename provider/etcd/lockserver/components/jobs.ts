// The Jobs that save a snapshot before a risky change, or restore one. The phases in snapshots/ run them.

import {
  creatingJob,
  observeHelpers,
  RUNNING_HELPERS,
  removingJobs,
  removingResults,
} from "../../../volumes/helper-job";
import { isRunning } from "../../client/pod";
import { restoreJobName, snapshotLabels } from "../model/names";
import { checkingPod } from "../snapshots/restore-pods";
import { observeCheck } from "../users/restore-check";
import type { Component } from "./component";

export const jobs: Component = {
  async observe({ api }, goal) {
    const { target } = goal;
    const helpers = await observeHelpers(api, target, snapshotLabels(target.name));
    const checking = helpers.pods.filter(isRunning);
    return { helpers, checked: checking.length > 0 ? await observeCheck(api, goal, checking) : undefined };
  },
  permissions: ({ values }) => (values.backup === undefined && values.restoreFrom === undefined ? [] : RUNNING_HELPERS),
  sync(goal, live, { restore }) {
    const pod = restore && checkingPod(goal, live, restore.image);
    return pod
      ? [{ writes: [], dryRuns: [creatingJob(goal, live.helpers, restoreJobName(goal.target.name), pod)] }]
      : [];
  },
  tidy: (goal, { helpers }) => [{ writes: removingJobs(goal, helpers.jobs) }],
  // A restore still needs the results of its checks once the old data is gone.
  remove: (goal, { helpers }) => [
    ...removingJobs(goal, helpers.jobs),
    ...(goal.intent === "delete" ? removingResults(helpers) : []),
  ],
};
