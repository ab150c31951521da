// When the last scheduled snapshot succeeded, and whether the next one is overdue.

import { isOwnedBy, isStanding } from "../../../core/objects";
import type { Claim, CronJob, Job } from "../../../kube/objects";
import { claimAt } from "../../../kube/pods";
import { getAt } from "../../../util/path";
import { quoted } from "../../../util/wording";
import { hasEnded } from "../../../volumes/helper-job";
import { type Notice, timestamp } from "../../shared/notice";
import { bucketUrlOf } from "./bucket-store";
import { PRUNE_SCRIPT } from "./files";
import { SNAPSHOTS_MOUNT } from "./pods";

const RUN_LIMIT_MS = 3_600_000;

interface Success {
  at: number;
  /** Absent once the Job has been deleted. */
  job?: Job;
}

/** `jobs` may hold others than the CronJob's own, and `claims` others than its claim. `now` is in epoch milliseconds. */
export function backupTroubles(
  cronJob: CronJob,
  jobs: readonly Job[],
  now: number,
  claims?: readonly Claim[],
): Notice[] {
  const success = lastSuccess(cronJob, jobs);
  const gone = success && claims && goneWithClaim(cronJob, success, claims);
  const late = overdue(cronJob, success, now);
  const last = success ? lastSnapshot(success) : noSnapshot();
  const fix = failedSince(cronJob, jobs, success) ?? (success && late.length > 0 ? "A later one is due." : last.fix);
  return [gone ?? { ...last, fix }, ...late];
}

function failedSince(cronJob: CronJob, jobs: readonly Job[], success: Success | undefined): string | undefined {
  const isLater = ({ metadata }: Job): boolean => Date.parse(metadata.creationTimestamp ?? "") > (success?.at ?? 0);
  const { name, namespace } =
    jobs.find((job) => isOwnedBy(job, cronJob) && hasEnded(job, "Failed") && isLater(job))?.metadata ?? {};
  return name && `A Job has failed since. Read why with \`kubectl logs job/${name} --all-containers -n ${namespace}\`.`;
}

function claimOf(job: Pick<Job, "spec"> | CronJob["spec"]["jobTemplate"]): string | undefined {
  return claimAt(job.spec?.template.spec, SNAPSHOTS_MOUNT.name);
}

function goneWithClaim(
  { metadata, spec }: CronJob,
  { at, job }: Success,
  claims: readonly Claim[],
): Notice | undefined {
  const name = claimOf(job ?? spec.jobTemplate);
  const claim = claims.find((one) => one.metadata.name === name && one.metadata.namespace === metadata.namespace);
  if (!name || (isStanding(claim) && Date.parse(claim?.metadata.creationTimestamp ?? "") <= at)) return undefined;
  // The caller need not have read a claim that the schedule no longer uses.
  if (!claim && name !== claimOf(spec.jobTemplate)) return lastSnapshot({ at });
  return {
    severity: "warning",
    code: "snapshot-none",
    problem: `saved its last snapshot at ${timestamp(at)}, but the claim ${quoted(name)} was deleted since`,
    fix: `Run \`pulumi up --refresh\`, and save one with \`kubectl create job JOBNAME --from=cronjob/${metadata.name} -n ${metadata.namespace}\`.`,
  };
}

function lastSuccess(cronJob: CronJob, jobs: readonly Job[]): Success | undefined {
  const completed = jobs
    .filter((job) => isOwnedBy(job, cronJob) && hasEnded(job, "Complete"))
    .map((job) => ({ at: Date.parse(job.status?.completionTime ?? ""), job }));
  // The sort is stable, so at equal times the Job is preferred to the CronJob's status, which does not name the file.
  const successes = [...completed, { at: Date.parse(cronJob.status?.lastSuccessfulTime ?? "") }];
  return successes.filter(({ at }) => !Number.isNaN(at)).sort((a, b) => b.at - a.at)[0];
}

function lastSnapshot({ at, job }: Success): Notice {
  // Another script, such as an earlier release's, may have pruned the Job's own file.
  const isKept = job?.spec.template.spec?.containers?.every(
    ({ name, command }) => name !== "prune" || command?.includes(PRUNE_SCRIPT),
  );
  const claim = job && isKept !== false && claimOf(job);
  const file = claim ? `, as ${quoted(`${job.metadata.name}.db`)} on the claim ${quoted(claim)}` : "";
  const url = bucketUrlOf(job?.spec.template.spec?.containers);
  const problem = `saved its last snapshot at ${timestamp(at)}${url ? `, to the bucket ${quoted(url)}` : file}`;
  return { severity: "info", code: "snapshot-saved", problem, fix: "Nothing needs to be done." };
}

function noSnapshot(): Notice {
  const fix = "Wait for the schedule, or start one with `kubectl create job --from=cronjob/NAME-backup`.";
  return {
    severity: "info",
    code: "snapshot-none",
    problem: "has saved no scheduled snapshot since its CronJob was made",
    fix,
  };
}

function overdue({ metadata, spec, status }: CronJob, success: Success | undefined, now: number): Notice[] {
  const { name, namespace, creationTimestamp = "" } = metadata;
  const warning = (cause: string, fix: string): Notice[] => [
    { severity: "warning", code: "snapshot-overdue", problem: `is overdue for a snapshot, because ${cause}`, fix },
  ];
  if (spec.suspend) {
    const resume = `Set spec.suspend to false with \`kubectl edit cronjob ${name} -n ${namespace}\`.`;
    return warning(`the CronJob ${quoted(name)} is suspended`, resume);
  }
  const fix = `Read why with \`kubectl describe cronjob ${name} -n ${namespace}\`, and in the logs of its last Job.`;
  const since = success?.at ?? Date.parse(creationTimestamp);
  const scheduled = Date.parse(status?.lastScheduleTime ?? "");
  if (now - scheduled > RUN_LIMIT_MS && !(success && success.at >= scheduled)) {
    return warning(`the one that was scheduled for ${timestamp(scheduled)} has not succeeded`, fix);
  }
  const [first, second] = timesAfter(spec, Math.max(since, scheduleSetAt(metadata)));
  if (first === undefined || second === undefined || second > now) return [];
  return warning(`those that were due at ${timestamp(first)} and ${timestamp(second)} have not succeeded`, fix);
}

/** When the schedule's writer last changed the CronJob. The times before that may have been another schedule's. */
function scheduleSetAt({ managedFields = [] }: CronJob["metadata"]): number {
  const writers = managedFields.filter(({ fieldsV1 }) => getAt(fieldsV1, "f:spec.f:schedule"));
  return Math.max(0, ...writers.map(({ time = "" }) => Date.parse(time) || 0));
}

/** The next two times of the schedule. There are none where the library cannot read it, as with `@every 1h`. */
function timesAfter({ schedule, timeZone = "UTC" }: CronJob["spec"], start: number): number[] {
  const { Cron } = require("croner") as typeof import("croner");
  try {
    return new Cron(schedule, { timezone: timeZone }).nextRuns(2, new Date(start)).map(Number);
  } catch {
    return [];
  }
}
