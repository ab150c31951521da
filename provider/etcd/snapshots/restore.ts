// The steps of a restore. Jobs prove that it will work before anything is deleted, and another unpacks the snapshot on
// the first member's claim. That member starts alone, and the others join it like any new member. The pod template never
// mentions the snapshot, so a restart cannot restore it a second time.

import type { Goal } from "../../core/goal";
import { withMarks } from "../../core/ownership";
import { doing, fail, type Next, patching, wait } from "../../core/step";
import { CLAIMS, type PodTemplate, type StatefulSet } from "../../kube/objects";
import { memberAt } from "../backends/statefulset/fields";
import { creatingClaim, firstMemberRecords } from "../backends/statefulset/records";
import type { Live } from "../model/live";
import { HOLDS_DATA_MARK } from "../model/loss";
import { confirmEmpty } from "./empty-members";
import { askedSnapshot, describeSnapshot } from "./fields";
import { creatingJob, hasEnded, jobIn, whyFailed } from "./jobs";
import { bumpOf, checkSnapshot, placement, tryVolume } from "./restore-check";
import { isRestoring, RESTORED_MARK, RESTORING_MARK, restoreJobName, sourceDigest } from "./restore-marks";
import { checkingPod, seedingPod } from "./restore-pods";
import { stopSchedule } from "./schedule";

/** What the plan has decided about a restore. */
export interface Restore {
  /** The image that unpacks the snapshot, and that the members then run. */
  image: string;
  /** An earlier run has already checked the snapshot and created the claim. */
  resumes: boolean;
  /** There is data to lose, so a new volume is tried first. */
  replacesData: boolean;
  /** Where the members' class makes a volume, if that is known. */
  binding?: "with its pod" | "anywhere";
}

/** The pod for the preview's dry run. */
export function tryingPod(goal: Goal, live: Live<StatefulSet>, { image }: Restore): PodTemplate {
  return checkingPod(goal, live, image);
}

/** Undefined once the restore is known to work. */
export function proveRestore(goal: Goal, live: Live<StatefulSet>, restore: Restore | undefined): Next | undefined {
  const source = askedSnapshot(goal.values);
  if (!restore || restore.resumes || !source || goal.written) return undefined;
  const what = describeSnapshot(source);
  return (
    stopSchedule(goal, live) ??
    checkSnapshot(goal, live, restore, what) ??
    (restore.replacesData ? tryVolume(goal, live, restore, what) : confirmEmpty(goal, live))
  );
}

/** Undefined once the first member's claim holds the snapshot's data. */
export function seed(goal: Goal, live: Live<StatefulSet>, restore: Restore | undefined): Next | undefined {
  const { label, values, target } = goal;
  const source = askedSnapshot(values);
  if (!restore || !source || live.primary) return undefined;
  const status = `restoring ${describeSnapshot(source)}`;
  const claim = live.members[0]?.claim;
  if (!claim) {
    const records = {
      ...firstMemberRecords(restore.image),
      ...placement(goal, restore),
      [RESTORING_MARK]: sourceDigest(values),
    };
    return doing(status, [creatingClaim(goal, live, memberAt(values, 0).claim, records)]);
  }
  if (!isRestoring(claim)) return undefined;
  const job = jobIn(live, restoreJobName(target.name));
  if (!job) {
    const { name: claimName, uid: token = "" } = claim.metadata;
    const pod = seedingPod(goal, live, { image: restore.image, claimName, token, bump: bumpOf(goal, live) });
    return doing(status, [creatingJob(goal, restoreJobName(target.name), pod)]);
  }
  if (hasEnded(job, "Failed")) {
    return fail(
      `${label} could not restore ${describeSnapshot(source)}: ${whyFailed(live, job)}. Mend that, and \`pulumi up\` starts the restore again.`,
    );
  }
  if (!hasEnded(job, "Complete")) return wait(status);
  const annotations = {
    ...withMarks({}, goal.owner),
    [RESTORING_MARK]: null,
    [RESTORED_MARK]: sourceDigest(values),
    [HOLDS_DATA_MARK]: "true",
  };
  return doing(status, patching(CLAIMS, claim, { metadata: { annotations } }));
}
