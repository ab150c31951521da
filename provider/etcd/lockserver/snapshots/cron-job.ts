// The CronJob that saves snapshots.

import type { Goal } from "../../../core/goal";
import { MARK_PREFIX } from "../../../core/ownership";
import type { Write } from "../../../core/step";
import { type Container, CRON_JOBS, type CronJob, type PodTemplate } from "../../../kube/objects";
import { claimAt } from "../../../kube/pods";
import { filterEntries, type Json, type StringMap, toJson } from "../../../util/json";
import { removingCompanion } from "../../shared/marks";
import type { Lockserver } from "../model/live";
import { snapshotLabels } from "../model/names";
import { writingSchedule } from "../pods/cron-job";
import { etcdctlAccess } from "../pods/etcdctl";
import { UPLOAD } from "./bucket-store";
import { askedBackup, type Backup, backupName } from "./fields";
import { containerLike, podLike, SNAPSHOTS, SNAPSHOTS_MOUNT } from "./pods";
import { SUSPENDED_MARK } from "./schedule";
import { presentData, SERIES_MARK, SINCE_MARK } from "./series";
import { backupStore } from "./stores";

/** The argument `backup.bucket` in JSON. It holds no credential. */
export const BUCKET_MARK = `${MARK_PREFIX}bucket`;
const LONGEST_SAVE_SECONDS = 3600;
const CONNECT_SECONDS = 10;

/** A pod that saves a snapshot from `host` under the pod's name, and then has the store keep it as `name`. */
export function savingPod(
  goal: Goal,
  live: Lockserver,
  member: PodTemplate,
  host: string,
  name: string,
  keep?: number,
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
  const store = backupStore(goal.values);
  const keeping = store.keeping(member, { saved: file, name, env }, { ...presentData(goal, live), keep });
  const spec = { initContainers: [connect, save], containers: [keeping], volumes: access.volumes };
  return podLike(goal, member, store, spec, access.annotations);
}

/** What a CronJob records about its bucket. */
export function bucketMarks(goal: Goal, live: Lockserver): StringMap {
  const bucket = askedBackup(goal.values)?.bucket;
  if (!bucket) return {};
  // The state does not keep the order of the keys.
  const inOrder = JSON.stringify(bucket, Object.keys(bucket).sort());
  return { [BUCKET_MARK]: inOrder, [SERIES_MARK]: presentData(goal, live).series };
}

function cronJobSpec(goal: Goal, live: Lockserver, backup: Backup, member: PodTemplate): CronJob["spec"] {
  const { name, namespace } = goal.target;
  const template = savingPod(goal, live, member, `${name}-client.${namespace}.svc`, "$(JOB_NAME).db", backup.keep);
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
    .filter(({ name }) => ["save", "prune", UPLOAD].includes(name))
    .map(({ name, command, args, env }) => ({ command, args, env: name === UPLOAD ? env : undefined }));
  const claim = claimAt(jobTemplate.spec?.template.spec, SNAPSHOTS_MOUNT.name);
  return toJson({ schedule, suspend, successfulJobsHistoryLimit, commands, claim });
}

/** `member` is the members' pod template, whose image and certificates the CronJob shares. */
export function writingCronJob(goal: Goal, live: Lockserver, member: PodTemplate | undefined): Write[] {
  const { target, values } = goal;
  const backup = askedBackup(values);
  const cronJob = live.cronJob;
  const { since, series } = presentData(goal, live);
  // It has to go before a new etcd starts, whose snapshots would push those of the lost one out of their series.
  const isOfLostData = (cronJob?.metadata.annotations?.[SERIES_MARK] ?? series) !== series;
  if (values.backup === undefined || isOfLostData) return removingCompanion(goal, live, CRON_JOBS, cronJob);
  if (!backup || !member) return [];
  const spec = cronJobSpec(goal, live, backup, member);
  const others = filterEntries(
    cronJob?.metadata.annotations,
    (key) => ![SUSPENDED_MARK, BUCKET_MARK, SERIES_MARK].includes(key),
  );
  const annotations = { ...others, ...bucketMarks(goal, live), [SINCE_MARK]: String(since) };
  const metadata = { name: backupName(target.name), labels: snapshotLabels(target.name), annotations };
  return writingSchedule(goal, cronJob, { metadata, spec }, essentialsOf);
}
