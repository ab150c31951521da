// The CronJob that saves snapshots, and its claim.

import { labelOf } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import { MARK_PREFIX, ownershipOf, tokenOn, whyNotWritable, withMarks } from "../../core/ownership";
import { type Finding, info, obstacle, refusal } from "../../core/plan";
import { deleting, metadataPatch, patching, type Write } from "../../core/step";
import {
  CLAIMS,
  type Claim,
  type ClaimSpec,
  type Container,
  CRON_JOBS,
  type CronJob,
  type PodSpec,
  type PodTemplate,
  type StatefulSet,
} from "../../kube/objects";
import { digestOf } from "../../util/digest";
import { covers, filterEntries, type Json, type JsonObject, mergePatch, toJson } from "../../util/json";
import { quoted } from "../../util/wording";
import { tooSmall } from "../../volumes/claims";
import { checkProvisioning } from "../../volumes/provisioning";
import { checkExpansion, growing, lowering } from "../../volumes/resize";
import { companionOwner, ifOwn } from "../backends/statefulset/companions";
import { snapshotLabels } from "../backends/statefulset/fields";
import { CLIENT_PORT } from "../fields";
import type { Surroundings } from "../model/backend";
import type { Live } from "../model/live";
import { comesWithPrimary } from "../model/marks";
import { isBootstrapped } from "../model/roster";
import { tlsOf } from "../tls/mounted";
import { advertisesTls, ETCDCTL_TLS_FLAGS, tlsAnnotations, tlsMounts, tlsVolumes } from "../tls/pod";
import { askedBackup, type Backup, backupClaimName, backupName } from "./fields";
import { PRUNE_SCRIPT } from "./files";
import { containerLike, podLike, SNAPSHOTS, SNAPSHOTS_MOUNT } from "./jobs";
import { SUSPENDED_MARK } from "./schedule";

const PRUNE_IMAGE = "busybox:1.37";
/** A digest of the spec as it was sent. Comparing digests ignores the server's defaults and a webhook's changes. */
const SPEC_MARK = `${MARK_PREFIX}spec`;
const SINCE_MARK = `${MARK_PREFIX}data-since`;
const LONGEST_SAVE_SECONDS = 3600;
const CONNECT_SECONDS = 10;

/** A pod that saves a snapshot from `host` under the pod's name, and then runs `script` with that file and `args`. */
export function savingPod(goal: Goal, member: PodTemplate, host: string, script: string, args: string[]): PodTemplate {
  const settings = tlsOf(member);
  const tls = advertisesTls(settings) ? settings : undefined;
  const endpoint = `--endpoints=${tls ? "https" : "http"}://${host}:${CLIENT_PORT}`;
  // etcdctl overwrites what has the name, and a Job can have any name. A pod's name ends in random characters.
  const file = "$(POD_NAME).db";
  const env = [
    { name: "POD_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
    { name: "JOB_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.labels['job-name']" } } },
  ];
  const etcdctl = (name: string, ...words: string[]): Container =>
    containerLike(member, {
      name,
      command: ["/usr/local/bin/etcdctl"],
      args: [endpoint, ...(tls ? ETCDCTL_TLS_FLAGS : []), ...words],
      env: [{ name: "ETCDCTL_API", value: "3" }, ...env],
      volumeMounts: [SNAPSHOTS_MOUNT, ...tlsMounts(tls)] as Container["volumeMounts"],
    });
  // A save waits for a member without end, and holds the claim meanwhile. Its own timeout would also cut a long download.
  const connect = etcdctl("connect", `--command-timeout=${CONNECT_SECONDS}s`, "endpoint", "status");
  const save = etcdctl("save", "snapshot", "save", `${SNAPSHOTS}/${file}`);
  const prune = containerLike(member, {
    name: "prune",
    image: askedBackup(goal.values)?.pruneImage ?? PRUNE_IMAGE,
    command: ["sh", "-c", script, "prune", file, ...args],
    workingDir: SNAPSHOTS,
    env,
    volumeMounts: [SNAPSHOTS_MOUNT],
  });
  const spec = { initContainers: [connect, save], containers: [prune], volumes: tlsVolumes(tls) as PodSpec["volumes"] };
  return podLike(goal, member, backupClaimName(goal.values) ?? "", spec, tlsAnnotations(tls));
}

/**
 * When the present data began, in epoch seconds, or 0 if the claim can hold no snapshot of earlier data. A move makes
 * new claims for the same data, so the CronJob's own record holds for as long as there is data.
 */
function dataSince({ intent, values }: Goal, live: Live): number {
  const cronJob = live.related?.cronJob;
  if (cronJob && (isBootstrapped(live) || intent === "refresh"))
    return Number(cronJob.metadata.annotations?.[SINCE_MARK] ?? 0);
  const secondsOf = (claim: Claim | undefined): number =>
    Math.floor((Date.parse(claim?.metadata.creationTimestamp ?? "") || live.at) / 1000);
  const began = live.claims.length > 0 ? Math.min(...live.claims.map(secondsOf)) : secondsOf(undefined);
  return secondsOf(claimIn(live, backupClaimName(values))) < began ? began : 0;
}

function cronJobSpec(goal: Goal, backup: Backup, member: PodTemplate, since: number): CronJob["spec"] {
  const { name, namespace } = goal.target;
  const args = ["$(JOB_NAME).db", name, String(backup.keep), String(since)];
  const template = savingPod(goal, member, `${name}-client.${namespace}.svc`, PRUNE_SCRIPT, args);
  return {
    schedule: backup.schedule,
    suspend: false,
    concurrencyPolicy: "Forbid",
    // Each Job has the name of its file, so `kubectl get jobs` lists the snapshots.
    successfulJobsHistoryLimit: backup.keep,
    failedJobsHistoryLimit: 1,
    jobTemplate: {
      metadata: { labels: snapshotLabels(name) },
      spec: { backoffLimit: 2, activeDeadlineSeconds: LONGEST_SAVE_SECONDS, template },
    },
  };
}

/** The parts of the spec that decide whether and where snapshots are saved. */
function essentialsOf({ schedule, suspend, successfulJobsHistoryLimit, jobTemplate }: CronJob["spec"]): Json {
  const { initContainers = [], containers = [], volumes = [] } = jobTemplate.spec?.template.spec ?? {};
  const commands = [...initContainers, ...containers]
    .filter(({ name }) => name === "save" || name === "prune")
    .map(({ command, args }) => ({ command, args }));
  const claim = volumes.find(({ name }) => name === SNAPSHOTS_MOUNT.name)?.persistentVolumeClaim?.claimName;
  return toJson({ schedule, suspend, successfulJobsHistoryLimit, commands, claim });
}

/** `member` is the members' pod template, whose image and certificates the CronJob shares. */
export function writingCronJob(goal: Goal, live: Live, member: PodTemplate | undefined): Write[] {
  const { target, values } = goal;
  const backup = askedBackup(values);
  const cronJob = live.related?.cronJob;
  if (values.backup === undefined) return removingCronJob(goal, live);
  if (!backup || !member) return [];
  const since = dataSince(goal, live);
  const spec = cronJobSpec(goal, backup, member, since);
  const digest = digestOf(toJson(spec));
  const annotations = withMarks(
    {
      ...filterEntries(cronJob?.metadata.annotations, (key) => key !== SUSPENDED_MARK),
      [SPEC_MARK]: digest,
      [SINCE_MARK]: String(since),
    },
    companionOwner(goal),
  );
  if (!cronJob) {
    const metadata = { ...target, name: backupName(target.name), labels: snapshotLabels(target.name), annotations };
    return [{ verb: "create", type: CRON_JOBS, object: { metadata, spec } as CronJob }];
  }
  const isCurrent =
    cronJob.metadata.annotations?.[SPEC_MARK] === digest && covers(essentialsOf(cronJob.spec), essentialsOf(spec));
  const changed = isCurrent ? {} : (mergePatch(toJson(cronJob.spec), toJson(spec)) as JsonObject);
  return patching(CRON_JOBS, cronJob, { ...metadataPatch(cronJob, { annotations }), spec: changed });
}

export function removingCronJob(goal: Goal, live: Live): Write[] {
  const cronJob = live.related?.cronJob;
  return cronJob && (ifOwn(goal, cronJob) || comesWithPrimary(goal, live, cronJob)) ? deleting(CRON_JOBS, cronJob) : [];
}

export function claimIn({ related }: Live, name: string | undefined): Claim | undefined {
  return related?.claims.find(({ metadata }) => metadata.name === name);
}

function ownClaimSpec({ values }: Goal): ClaimSpec | undefined {
  const template = askedBackup(values)?.volumeClaimTemplate;
  return template && { accessModes: ["ReadWriteOnce"], ...template };
}

export function writingBackupClaim(goal: Goal, live: Live): Write[] {
  const { target } = goal;
  const spec = ownClaimSpec(goal);
  if (!spec) return [];
  const name = backupName(target.name);
  const claim = claimIn(live, name);
  const annotations = withMarks(claim?.metadata.annotations, companionOwner(goal));
  if (claim)
    return [
      ...patching(CLAIMS, claim, metadataPatch(claim, { annotations })),
      ...growing([claim], spec),
      ...lowering([claim], spec),
    ];
  const object: Claim = { metadata: { ...target, name, labels: snapshotLabels(target.name), annotations }, spec };
  return [{ verb: "create", type: CLAIMS, object }];
}

/** The claim that the lockserver has made, if it is still its own. */
export function ownBackupClaim(goal: Goal, live: Live): Claim | undefined {
  const claim = ownClaimSpec(goal) && claimIn(live, backupName(goal.target.name));
  return claim && tokenOn(claim) ? ifOwn(goal, claim) : undefined;
}

export function reviewBackup(goal: Goal, live: Live, { storage, servesCronJobs }: Surroundings): Finding[] {
  const { label, values, applied } = goal;
  const owner = companionOwner(goal);
  const former = applied && backupClaimName(applied.values);
  const name = backupClaimName(values);
  const kept = former && former !== name ? [info(`${label} keeps its earlier snapshots in the claim ${former}.`)] : [];
  if (!askedBackup(values) || !name) return values.backup === undefined ? kept : [];
  if (servesCronJobs === false) return [refusal("backup: needs Kubernetes 1.21 or later, for its CronJob.")];
  const { cronJob } = live.related ?? {};
  const taken = cronJob && whyNotWritable(labelOf(CRON_JOBS, cronJob.metadata), cronJob, owner);
  if (taken) return [refusal(taken)];
  const claim = claimIn(live, name);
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
  // The stack may reuse a claim that it kept earlier.
  const notOurs =
    ownershipOf(claim, owner) !== "sibling" && whyNotWritable(labelOf(CLAIMS, claim.metadata), claim, owner);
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

/** Reads `backup` from the live CronJob. `backupDrift` reports the differences that the argument cannot express. */
export function readBackup({ values }: Goal, { related }: Live): Json | undefined {
  const backup = askedBackup(values);
  const spec = related?.cronJob?.spec;
  return backup && spec ? toJson({ ...backup, schedule: spec.schedule }) : values.backup;
}

export function backupDrift(goal: Goal, live: Live<StatefulSet>): string[] {
  const { values, target } = goal;
  const { cronJob, hidden = [] } = live.related ?? {};
  const name = backupClaimName(values);
  const claim = claimIn(live, name);
  const spec = ownClaimSpec(goal);
  const state = values.backup === undefined ? "still exists" : cronJob ? "was edited" : "is missing";
  const differs = writingCronJob(goal, live, live.primary?.spec.template).some(
    (write) => write.verb !== "patch" || JSON.stringify(write.patch.spec) !== "{}",
  );
  return [
    ...(differs && !hidden.includes(CRON_JOBS) ? [`the CronJob ${backupName(target.name)} ${state}`] : []),
    ...(name && !claim ? [`the claim ${name}, which held its snapshots, is missing`] : []),
    ...(claim && spec && tooSmall([claim], spec).length > 0 ? [`the claim ${name} is too small`] : []),
  ];
}
