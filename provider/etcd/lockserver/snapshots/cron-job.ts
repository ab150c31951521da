// The CronJob that saves snapshots.

import { writingCompanion } from "../../../core/companion";
import type { Goal } from "../../../core/goal";
import { MARK_PREFIX } from "../../../core/ownership";
import type { Write } from "../../../core/step";
import { type Container, CRON_JOBS, type CronJob, type PodTemplate } from "../../../kube/objects";
import { claimAt } from "../../../kube/pods";
import { digestOf } from "../../../util/digest";
import { covers, filterEntries, type Json, mergePatch, toJson } from "../../../util/json";
import { isBootstrapped } from "../../shared/claim-state";
import { removingCompanion } from "../../shared/marks";
import type { Lockserver } from "../model/live";
import { snapshotLabels } from "../model/names";
import { etcdctlAccess } from "../pods/etcdctl";
import { askedBackup, type Backup, backupClaimName, backupName } from "./fields";
import { PRUNE_SCRIPT } from "./files";
import { containerLike, podLike, SNAPSHOTS, SNAPSHOTS_MOUNT } from "./pods";
import { SUSPENDED_MARK } from "./schedule";

const PRUNE_IMAGE = "busybox:1.37";
/** A digest of the spec as it was sent. Comparing digests ignores the server's defaults and a webhook's changes. */
const SPEC_MARK = `${MARK_PREFIX}spec`;
const SINCE_MARK = `${MARK_PREFIX}data-since`;
const LONGEST_SAVE_SECONDS = 3600;
const CONNECT_SECONDS = 10;

/** A pod that saves a snapshot from `host` under the pod's name, and then runs `script` with that file and `args`. */
export function savingPod(
  goal: Goal,
  live: Lockserver,
  member: PodTemplate,
  host: string,
  script: string,
  args: string[],
): PodTemplate {
  const access = etcdctlAccess(goal, live, member);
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
      args: [...access.flagsFor(host), ...words],
      env: [...access.env, ...env],
      volumeMounts: [SNAPSHOTS_MOUNT, ...access.mounts],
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
  const spec = { initContainers: [connect, save], containers: [prune], volumes: access.volumes };
  return podLike(goal, member, backupClaimName(goal.values) ?? "", spec, access.annotations);
}

/**
 * When the present data began, in epoch seconds. Even a new claim for snapshots may be bound to a disk with those of
 * earlier data. A move makes new claims for the same data, so the CronJob's own record holds for as long as there is data.
 */
function dataSince({ intent }: Goal, live: Lockserver): number {
  const { cronJob, claims, at } = live;
  if (cronJob && (isBootstrapped(live) || intent === "refresh"))
    return Number(cronJob.metadata.annotations?.[SINCE_MARK] ?? 0);
  const times = claims.map(({ metadata }) => Date.parse(metadata.creationTimestamp ?? "") || at);
  return Math.floor((times.length > 0 ? Math.min(...times) : at) / 1000);
}

function cronJobSpec(
  goal: Goal,
  live: Lockserver,
  backup: Backup,
  member: PodTemplate,
  since: number,
): CronJob["spec"] {
  const { name, namespace } = goal.target;
  const args = ["$(JOB_NAME).db", name, String(backup.keep), String(since)];
  const template = savingPod(goal, live, member, `${name}-client.${namespace}.svc`, PRUNE_SCRIPT, args);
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
  const { initContainers = [], containers = [] } = jobTemplate.spec?.template.spec ?? {};
  const commands = [...initContainers, ...containers]
    .filter(({ name }) => name === "save" || name === "prune")
    .map(({ command, args }) => ({ command, args }));
  const claim = claimAt(jobTemplate.spec?.template.spec, SNAPSHOTS_MOUNT.name);
  return toJson({ schedule, suspend, successfulJobsHistoryLimit, commands, claim });
}

/** `member` is the members' pod template, whose image and certificates the CronJob shares. */
export function writingCronJob(goal: Goal, live: Lockserver, member: PodTemplate | undefined): Write[] {
  const { target, values } = goal;
  const backup = askedBackup(values);
  const cronJob = live.cronJob;
  if (values.backup === undefined) return removingCompanion(goal, live, CRON_JOBS, cronJob);
  if (!backup || !member) return [];
  const since = dataSince(goal, live);
  const spec = cronJobSpec(goal, live, backup, member, since);
  const digest = digestOf(toJson(spec));
  const others = filterEntries(cronJob?.metadata.annotations, (key) => key !== SUSPENDED_MARK);
  const annotations = { ...others, [SPEC_MARK]: digest, [SINCE_MARK]: String(since) };
  const metadata = { name: backupName(target.name), labels: snapshotLabels(target.name), annotations };
  const isCurrent = others[SPEC_MARK] === digest && cronJob && covers(essentialsOf(cronJob.spec), essentialsOf(spec));
  const changes = isCurrent ? {} : mergePatch(cronJob?.spec, toJson(spec));
  return writingCompanion(goal, CRON_JOBS, cronJob, { metadata, spec }, { spec: changes });
}
