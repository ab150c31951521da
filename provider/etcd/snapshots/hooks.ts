import type { StatefulSet } from "../../kube/objects";
import type { Backend } from "../model/backend";
import { ownJobs, removingJobs } from "./jobs";
import { precautionFor, reviewPrecaution, takePrecaution } from "./precaution";
import { seed, trySnapshot } from "./restore";
import { restoreJobName } from "./restore-marks";
import { decideOnRestore } from "./restore-plan";

export const SNAPSHOT_HOOKS: Backend<StatefulSet>["snapshots"] = {
  decide: decideOnRestore,
  planPrecaution(goal, live, decided) {
    const precaution = precautionFor(goal, live, decided);
    return { precaution, findings: reviewPrecaution(goal, live, precaution) };
  },
  safeguard: (goal, live, { precaution, restore }) =>
    takePrecaution(goal, live, precaution) ?? trySnapshot(goal, live, restore),
  seed: (goal, live, { restore }) => seed(goal, live, restore),
  // The Job that fills the first claim may yet succeed, and then the next run goes on from it.
  cleanUp: (goal, live) =>
    removingJobs(ownJobs(goal, live).filter(({ metadata }) => metadata.name !== restoreJobName(goal.target.name))),
};
