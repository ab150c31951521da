import type { StatefulSet } from "../../kube/objects";
import type { Backend } from "../model/backend";
import {
  dueSnapshot,
  reviewDueSnapshot,
  reviewEarlierSnapshot,
  saveDueSnapshot,
  unmarkingSaved,
} from "./before-change";
import { ownJobs, removingJobs } from "./jobs";
import { seed, trySnapshot } from "./restore";
import { restoreJobName } from "./restore-marks";
import { decideOnRestore } from "./restore-plan";

export const SNAPSHOT_HOOKS: Backend<StatefulSet>["snapshots"] = {
  decide: decideOnRestore,
  planSnapshot(goal, live, decided) {
    const snapshotFirst = dueSnapshot(goal, live, decided);
    const findings = snapshotFirst
      ? reviewDueSnapshot(goal, live, snapshotFirst)
      : reviewEarlierSnapshot(goal, live, decided);
    return { snapshotFirst, findings };
  },
  safeguard: (goal, live, { snapshotFirst, restore }) =>
    saveDueSnapshot(goal, live, snapshotFirst) ?? trySnapshot(goal, live, restore),
  seed: (goal, live, { restore }) => seed(goal, live, restore),
  cleanUp: (goal, live) => [
    ...unmarkingSaved(goal, live),
    // The Job that fills the first claim may yet succeed, and then the next run goes on from it.
    ...removingJobs(ownJobs(goal, live).filter(({ metadata }) => metadata.name !== restoreJobName(goal.target.name))),
  ],
};
