// The CronJob that saves snapshots, and their claim if they have one.

import { companionOwner, ifOwn, whyTaken } from "../../../core/companion";
import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { isStanding, named } from "../../../core/objects";
import { ownershipOf, tokenOn } from "../../../core/ownership";
import { type Finding, info, obstacle, refusal, WRITING } from "../../../core/plan";
import { getEach } from "../../../core/reader";
import { CLAIMS, type Claim, CRON_JOBS } from "../../../kube/objects";
import { covers, equal, hasUnknown, toJson } from "../../../util/json";
import { quoted } from "../../../util/wording";
import { tooSmall } from "../../../volumes/claims";
import { deletingClaims } from "../../../volumes/disks";
import { checkProvisioning } from "../../../volumes/provisioning";
import { checkExpansion } from "../../../volumes/resize";
import { doomedAs } from "../../shared/data-plan";
import { removingCompanion } from "../../shared/marks";
import type { Decisions, Surroundings } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { scheduleDrift } from "../pods/cron-job";
import { wantedStatefulSet } from "../pods/wanted";
import { ownClaimSpec, writingBackupClaim } from "../snapshots/claim";
import { writingCronJob } from "../snapshots/cron-job";
import { askedBackup, askedSnapshot, backupClaimName, backupName, placeOf } from "../snapshots/fields";
import { backupTroubles } from "../snapshots/status";
import type { Component, Difference } from "./component";

export const backup: Component = {
  async observe({ api }, goal) {
    const { values, target } = goal;
    const [ownName, usedName] = [backupName(target.name), backupClaimName(values)];
    const names = [ownName, usedName, askedSnapshot(values)?.claimName].flatMap((name) =>
      name === undefined || hasUnknown(name) ? [] : name,
    );
    const [cronJob, backupClaims] = await Promise.all([
      api.get(CRON_JOBS, { ...target, name: ownName }),
      getEach(api, CLAIMS, target.namespace, names),
    ]);
    const marked = backupClaims.filter(tokenOn);
    // A create's consent also covers the snapshots in a claim that it is about to take over.
    const isTaken = (claim: Claim): boolean =>
      goal.intent === "create" && ownClaimSpec(goal) !== undefined && !whyNotReusable(goal, claim);
    const snapshotClaims = {
      // Its own claim is kept also once the program has no backup, or has one on another claim.
      own: marked.filter((claim) => claim.metadata.name === ownName && (ifOwn(goal, claim) || isTaken(claim))),
      borrowed: marked.filter((claim) => claim.metadata.name === usedName && usedName !== ownName && isStanding(claim)),
    };
    return { cronJob, backupClaims, snapshotClaims };
  },
  permissions: ({ values }, { cronJob }) =>
    values.backup !== undefined || cronJob ? [{ type: CRON_JOBS, verbs: WRITING }] : [],
  review: reviewBackup,
  read({ values }, { cronJob }) {
    const asked = askedBackup(values);
    return { backup: asked && cronJob ? toJson({ ...asked, schedule: cronJob.spec.schedule }) : values.backup };
  },
  notices: ({ cronJob, helpers, at, backupClaims }) =>
    cronJob ? backupTroubles(cronJob, helpers.jobs, at, backupClaims) : [],
  sync: (goal, live, decided) => [syncClaim(goal, live), syncCronJob(goal, live, decided)],
  remove: (goal, live, { deletes }) => [
    ...removingCompanion(goal, live, CRON_JOBS, live.cronJob),
    ...deletingClaims(deletes, live.disks, doomedAs("snapshots", deletes, live.snapshotClaims.own)),
  ],
};

/** The stack may reuse a claim that it kept earlier. */
function whyNotReusable(goal: Goal, claim: Claim): string | undefined {
  return ownershipOf(claim, companionOwner(goal)) === "sibling" ? undefined : whyTaken(goal, CLAIMS, claim);
}

function syncClaim(goal: Goal, live: Lockserver): Difference {
  const name = backupClaimName(goal.values);
  const [claim, spec] = [named(live.backupClaims, name), ownClaimSpec(goal)];
  const isSmall = claim && spec && tooSmall([claim], spec).length > 0;
  const writes = writingBackupClaim(goal, live);
  return {
    drift:
      name && !claim
        ? `the claim ${name}, which held its snapshots, is missing`
        : isSmall && `the claim ${name} is too small`,
    writes,
    // Its class may come to allow expansion in this very update.
    dryRuns: writes.filter(({ verb }) => verb === "create"),
  };
}

function syncCronJob(goal: Goal, live: Lockserver, decided: Decisions): Difference {
  const { primary } = live;
  const writes = writingCronJob(goal, live, primary?.spec.template);
  return {
    drift: scheduleDrift(backupName(goal.target.name), goal.values.backup !== undefined, writes),
    writes,
    dryRuns: primary ? writes : writingCronJob(goal, live, wantedStatefulSet(goal, live, decided).spec.template),
  };
}

function explainFormerStore(label: string, applied: Values, values: Values): Finding[] {
  const [bucket, claim] = [askedBackup(applied)?.bucket, backupClaimName(applied)];
  const stays = bucket
    ? equal(placeOf(applied.backup), placeOf(values.backup))
    : !claim || claim === backupClaimName(values);
  if (stays) return [];
  return [
    info(
      `${label} keeps its earlier snapshots in ${bucket ? `the bucket ${quoted(bucket.url)}` : `the claim ${claim}`}.`,
    ),
  ];
}

function reviewBackup(goal: Goal, live: Lockserver, { storage, servesCronJobs }: Surroundings): Finding[] {
  const { label, values, applied } = goal;

  const name = backupClaimName(values);
  const kept = applied ? explainFormerStore(label, applied.values, values) : [];
  if (!askedBackup(values)) return values.backup === undefined ? kept : [];
  if (servesCronJobs === false) return [refusal("backup: needs Kubernetes 1.21 or later, for its CronJob.")];
  const taken = whyTaken(goal, CRON_JOBS, live.cronJob);
  if (taken) return [refusal(taken)];
  if (!name) return kept;
  const claim = named(live.backupClaims, name);
  if (claim?.metadata.deletionTimestamp) {
    return [
      refusal(
        `backup: the claim ${quoted(name)} is being deleted, with its snapshots. Copy what you need from it, and delete the Jobs that hold it.`,
      ),
    ];
  }
  const spec = ownClaimSpec(goal);
  if (!spec)
    return claim
      ? kept
      : [obstacle(`backup.claimName: there is no claim ${quoted(name)} in the lockserver's namespace.`)];
  const forBackup = { ...goal, label: `The backup of ${label}` };
  if (!claim) return [...kept, ...checkProvisioning(forBackup, spec, 1, storage)];
  const notOurs = whyNotReusable(goal, claim);
  if (notOurs) return [refusal(`${notOurs} To use it as it is, give backup.claimName.`)];
  if (!covers(claim.spec, { ...spec, resources: undefined })) {
    return [
      refusal(
        `backup.volumeClaimTemplate: the claim ${quoted(name)} has another class or other access modes, which it cannot change. Declare what it has, or make a new claim and give backup.claimName.`,
      ),
    ];
  }
  return [...kept, ...checkExpansion(forBackup, [claim], spec, storage)];
}
