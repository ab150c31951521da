// The steps of a restore. Jobs prove that it will work before anything is deleted, and another unpacks the snapshot on
// the first member's claim. That member starts alone, and the others join it like any new member. The pod template never
// mentions the snapshot, so a restart cannot restore it a second time.

import type { Goal } from "../../../core/goal";
import { isStanding, named } from "../../../core/objects";
import { withMarks } from "../../../core/ownership";
import { annotating, doing, fail, type Next, wait } from "../../../core/step";
import { CLAIMS } from "../../../kube/objects";
import { isReady } from "../../../kube/pods";
import { creatingJob, hasEnded, whyFailed } from "../../../volumes/helper-job";
import { hasJustStarted, isRunning } from "../../client/pod";
import { HOLDS_DATA_MARK, isRestoring, mayHaveData, RESTORED_MARK, RESTORING_MARK } from "../../shared/claim-state";
import { doomedAs } from "../../shared/data-plan";
import type { Decisions, LockserverPlan } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { memberAt, restoreJobName } from "../model/names";
import { creatingClaim, firstMemberRecords } from "../pods/records";
import { checkSnapshot, placement, tryVolume } from "./restore-check";
import { sourceDigest } from "./restore-plan";
import { fileToRestore, seedingPod } from "./restore-pods";
import { stopSchedule } from "./schedule";
import { describeSnapshot } from "./stores";

/** Undefined once the restore is known to work. */
export function proveRestore(goal: Goal, live: Lockserver, plan: LockserverPlan): Next | undefined {
  const { restore, discards, primaryUid, deletes } = plan;
  if (!restore || !discards || goal.written) return undefined;
  // The answer to the create of the new StatefulSet may have been lost.
  const isNew = live.primary && live.primary.metadata.uid !== primaryUid;
  if (isNew && doomedAs("all data", deletes, live.claims).length === 0) return undefined;
  return (
    stopSchedule(goal, live) ??
    checkSnapshot(goal, live, restore) ??
    (restore.replacesData ? tryVolume(goal, live, restore) : confirmEmpty(goal, live))
  );
}

/** Undefined once the first member's claim holds the snapshot's data. */
export function unpackSnapshot(goal: Goal, live: Lockserver, { restore }: Decisions): Next | undefined {
  const { label, values, target } = goal;
  if (!restore || live.primary) return undefined;
  const status = `restoring ${describeSnapshot(values, fileToRestore(goal, live))}`;
  const claim = live.members[0]?.claim;
  if (!claim) {
    const records = {
      ...firstMemberRecords(restore.image),
      ...placement(goal, live, restore),
      [RESTORING_MARK]: sourceDigest(values),
    };
    return doing(status, [creatingClaim(goal, live, memberAt(values, 0).claim, records)]);
  }
  if (!isRestoring(claim)) return undefined;
  const job = named(live.helpers.jobs, restoreJobName(target.name));
  if (!job) {
    const { name: claimName, uid: token = "" } = claim.metadata;
    const pod = seedingPod(goal, live, restore.image, claimName, token);
    return doing(status, [creatingJob(goal, live.helpers, restoreJobName(target.name), pod)]);
  }
  if (hasEnded(job, "Failed")) {
    return fail(
      `${label} could not restore ${describeSnapshot(values)}: ${whyFailed(live.helpers, job)}. Fix that, and \`pulumi up\` starts the restore again.`,
    );
  }
  if (!hasEnded(job, "Complete")) return wait(status);
  const annotations = {
    ...withMarks({}, goal.owner),
    [RESTORING_MARK]: null,
    [RESTORED_MARK]: sourceDigest(values),
    [HOLDS_DATA_MARK]: "true",
  };
  return doing(status, annotating(CLAIMS, claim, annotations));
}

/** A restore is planned although an empty member runs for a moment, so this waits for its exit before any delete. */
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
