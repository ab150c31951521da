// The phases of a lockserver's create or update, in the order in which they run.

import type { Goal } from "../../core/goal";
import { tokenOn } from "../../core/ownership";
import { firstOf, inOrder, type Next, type Write } from "../../core/step";
import { removingJobs, removingResults } from "../../volumes/helper-job";
import { FOUND_EMPTY, mayHaveData, RESTORING_MARK, SAVED_MARK } from "../shared/claim-state";
import { doomedAs } from "../shared/data-plan";
import { nextStepOfDelete } from "../shared/delete";
import { clearSpaceAlarm } from "../shared/health";
import { awaitLinks } from "../shared/links";
import { failOnLostNode } from "../shared/lost-node";
import { endingReplacement } from "../shared/marks";
import {
  awaitDeletedPrimary,
  discardData,
  failOnRejectedFlags,
  finished,
  keepDisks,
  requireOwnership,
  settleClaims,
} from "../shared/phases";
import type { EtcdPlan } from "../shared/plan";
import { awaitDisks } from "../shared/retention";
import type { Component, Difference } from "./components/component";
import { COMPONENTS } from "./components/list";
import { admittingJobs } from "./components/services";
import { recordSecretPaths, recreateStatefulSet } from "./components/statefulset";
import { failOnBrokenMembers } from "./members/next";
import { nextStepOfMembers } from "./members/order";
import { podsToServe, returningToService } from "./members/serving";
import type { LockserverPlan } from "./model/decisions";
import type { Lockserver } from "./model/live";
import { restoreJobName } from "./model/names";
import { READER } from "./read";
import { saveSnapshot, stopAfterSnapshot } from "./snapshots/before-change";
import { tryBucket } from "./snapshots/bucket-jobs";
import { bindBackupClaim } from "./snapshots/claim";
import { proveRestore, unpackSnapshot } from "./snapshots/restore";
import { resumingSchedule } from "./snapshots/schedule";
import { restartingMembers } from "./snapshots/stop-members";
import { awaitUsers, changeUsers } from "./users/steps";

const PHASES = inOrder<Lockserver, LockserverPlan>(
  requireOwnership,
  keepDisks,
  proveRestore,
  saveSnapshotFirst,
  discardOldData,
  unpackSnapshot,
  awaitDeletedPrimary,
  recordSecretPaths,
  tryBucket,
  syncComponents,
  recreateStatefulSet,
  failOnBrokenMembers,
  changeUsers,
  clearSpaceAlarm,
  changeMembers,
  awaitUsers,
  bindBackupClaim,
  awaitDisks,
  tidyComponents,
  awaitLinks,
  settleClaims,
);

export function nextStep(goal: Goal, live: Lockserver, plan: LockserverPlan): Next {
  const step =
    goal.intent === "delete"
      ? nextStepOfDelete(goal, live, plan, removeComponents(goal, live, plan))
      : (PHASES(goal, live, plan) ?? { ...finished(goal, live), removes: removingResults(live.helpers) });
  return failOnLostNode(goal, live, step, live.helpers.pods);
}

/** It is the last phase before a discard, so that the members stop right after the snapshot. */
function saveSnapshotFirst(goal: Goal, live: Lockserver, plan: LockserverPlan): Next | undefined {
  const { snapshotFirst: file, discards, deletes } = plan;
  if (!file || (discards && doomedAs("all data", deletes, live.claims).length === 0)) return undefined;
  return (
    saveSnapshot(goal, live, file, admittingJobs(goal, live)) ??
    (discards ? stopAfterSnapshot(goal, live, file) : undefined)
  );
}

function discardOldData(goal: Goal, live: Lockserver, plan: LockserverPlan): Next | undefined {
  if (!plan.discards) return undefined;
  // Only the pods can prove that the claims are empty or give a snapshot, so either is recorded before they are deleted.
  const records = {
    ...(plan.restore && !mayHaveData(live) && { [RESTORING_MARK]: FOUND_EMPTY }),
    ...(plan.snapshotFirst && { [SAVED_MARK]: plan.snapshotFirst }),
  };
  return discardData(goal, live, plan, removeComponents(goal, live, plan), records);
}

function syncComponents(goal: Goal, live: Lockserver, plan: LockserverPlan): Next | undefined {
  return firstWrite(({ sync }) => sync(goal, live, plan));
}

function changeMembers(goal: Goal, live: Lockserver, plan: LockserverPlan): Next | undefined {
  const status = READER.status(goal, live);
  return failOnRejectedFlags(goal, live, status, nextStepOfMembers(goal, live, plan, status));
}

function tidyComponents(goal: Goal, live: Lockserver): Next | undefined {
  return firstWrite(({ tidy }) => tidy?.(goal, live) ?? []);
}

/** The schedule and its Jobs go before the Secrets that they mount. */
function removeComponents(goal: Goal, live: Lockserver, plan: EtcdPlan): Next | undefined {
  return firstOf(COMPONENTS.toReversed().flatMap(({ remove }) => remove?.(goal, live, plan) ?? []));
}

function firstWrite(differencesOf: (component: Component) => Difference[]): Next | undefined {
  for (const component of COMPONENTS) {
    const step = firstOf(differencesOf(component).flatMap(({ writes }) => writes));
    if (step) return step;
  }
  return undefined;
}

/** What a failed create or update takes back, so that the etcd serves and state can record the rest. */
export function cleanUp(goal: Goal, live: Lockserver): Write[] {
  if (goal.intent === "delete") return [];
  const { primary, helpers } = live;
  // The Job that fills the first claim may yet succeed, and then the next run goes on from it.
  const jobs = helpers.jobs.filter(({ metadata }) => metadata.name !== restoreJobName(goal.target.name));
  return [
    ...endingReplacement(goal, live),
    ...restartingMembers(goal, live),
    ...resumingSchedule(goal, live),
    ...removingJobs(goal, jobs),
    ...removingResults(helpers),
    ...(primary && tokenOn(primary) === goal.owner.token ? returningToService(podsToServe(live)) : []),
  ];
}
