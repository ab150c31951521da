import type { Goal } from "../../core/goal";
import type { Next } from "../../core/step";
import type { StatefulSet } from "../../kube/objects";
import type { Backend } from "../model/backend";
import type { Live } from "../model/live";
import type { EtcdPlan } from "../model/plan";
import {
  dueSnapshot,
  earlierSnapshot,
  reviewDueSnapshot,
  reviewEarlierSnapshot,
  saveDueSnapshot,
  sealSnapshot,
} from "./before-change";
import { ownJobs, removingJobs } from "./jobs";
import { proveRestore, seed } from "./restore";
import { restoreJobName } from "./restore-marks";
import { decideOnRestore } from "./restore-plan";
import { resumingSchedule } from "./schedule";
import { restartingMembers } from "./stop-members";

/** The snapshot comes last, so that the members stop right after it. */
function safeguard(
  goal: Goal,
  live: Live<StatefulSet>,
  plan: Pick<EtcdPlan, "restore" | "snapshotFirst" | "discarded">,
): Next | undefined {
  const { restore, snapshotFirst, discarded } = plan;
  const hasOldData = live.claims.some(({ metadata }) => discarded?.includes(metadata.uid ?? ""));
  if (discarded && !hasOldData) return proveRestore(goal, live, restore);
  return (
    proveRestore(goal, live, restore) ??
    saveDueSnapshot(goal, live, snapshotFirst) ??
    (hasOldData && snapshotFirst ? sealSnapshot(goal, live, snapshotFirst) : undefined)
  );
}

export const SNAPSHOT_HOOKS: Backend<StatefulSet>["snapshots"] = {
  decide: decideOnRestore,
  planSnapshot(goal, live, decided) {
    const earlier = earlierSnapshot(goal, live, decided);
    if (earlier)
      return { snapshotFirst: earlier.replace(/\.db$/, ""), findings: reviewEarlierSnapshot(goal, live, earlier) };
    const snapshotFirst = dueSnapshot(goal, live, decided);
    return { snapshotFirst, findings: snapshotFirst ? reviewDueSnapshot(goal, live, snapshotFirst) : [] };
  },
  safeguard,
  seed: (goal, live, { restore }) => seed(goal, live, restore),
  cleanUp: (goal, live) => [
    ...restartingMembers(goal, live),
    ...resumingSchedule(goal, live),
    // The Job that fills the first claim may yet succeed, and then the next run goes on from it.
    ...removingJobs(ownJobs(goal, live).filter(({ metadata }) => metadata.name !== restoreJobName(goal.target.name))),
  ],
};
