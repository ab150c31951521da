// The pods that save and restore snapshots, and the steps that run one of them to its end.

import type { Goal } from "../../core/goal";
import { tokenOn, withMarks } from "../../core/ownership";
import { deleting, doing, fail, type Next, type Write, wait, waitUntilGone } from "../../core/step";
import { type Container, JOBS, type Job, type Pod, type PodSpec, type PodTemplate } from "../../kube/objects";
import { type StringMap, toJson } from "../../util/json";
import { companionOwner, ifOwn } from "../backends/statefulset/companions";
import { snapshotLabels } from "../backends/statefulset/fields";
import { exitMessage } from "../model/exit-message";
import type { Live } from "../model/live";
import { etcdContainerOf } from "../model/settings";
import { placedLike, tagsLike } from "./placement";

export const SNAPSHOTS = "/snapshots";
export const SNAPSHOTS_MOUNT = { name: "snapshots", mountPath: SNAPSHOTS };
/** Kubernetes deletes a finished Job after this time, in case a killed run has left it behind. */
const FORGET_AFTER_SECONDS = 24 * 3600;

/** A container from etcd's image, with the limits and the security of a member's. */
export function containerLike(member: PodTemplate, own: Container): Container {
  const { image, imagePullPolicy, resources, securityContext } = etcdContainerOf(member) ?? {};
  return {
    image,
    imagePullPolicy,
    resources,
    securityContext,
    terminationMessagePolicy: "FallbackToLogsOnError",
    ...own,
  };
}

/** A pod that has the members' scheduling and security settings, and the claim that holds the snapshots. */
export function podLike(
  { target }: Goal,
  member: PodTemplate,
  claimName: string,
  own: PodSpec,
  annotations: StringMap = {},
): PodTemplate {
  const tags = tagsLike(member);
  return toJson({
    metadata: {
      labels: { ...tags.labels, ...snapshotLabels(target.name) },
      annotations: { ...tags.annotations, ...annotations },
    },
    spec: {
      ...placedLike(member),
      restartPolicy: "Never",
      enableServiceLinks: false,
      automountServiceAccountToken: false,
      ...own,
      volumes: [{ name: SNAPSHOTS_MOUNT.name, persistentVolumeClaim: { claimName } }, ...(own.volumes ?? [])],
    },
  }) as PodTemplate;
}

export function creatingJob(goal: Goal, name: string, template: PodTemplate): Write {
  const { target } = goal;
  const object: Job = {
    metadata: {
      ...target,
      name,
      labels: snapshotLabels(target.name),
      annotations: withMarks({}, companionOwner(goal)),
    },
    spec: { backoffLimit: 0, ttlSecondsAfterFinished: FORGET_AFTER_SECONDS, template },
  };
  return { verb: "create", type: JOBS, object };
}

export function jobIn({ related }: Live, name: string): Job | undefined {
  return related?.jobs.find(({ metadata }) => metadata.name === name);
}

export function hasEnded(job: Job | undefined, how: "Complete" | "Failed"): boolean {
  return job?.status?.conditions?.some(({ type, status }) => type === how && status === "True") ?? false;
}

export function podsOfJob({ related }: Live, job: Job): Pod[] {
  return (related?.jobPods ?? []).filter(({ metadata }) =>
    metadata.ownerReferences?.some(({ uid }) => uid === job.metadata.uid),
  );
}

/** The error from the Job's pod, or else the message of the Job's condition. */
export function whyFailed(live: Live, job: Job): string {
  const words = podsOfJob(live, job)
    .flatMap(({ status }) => [
      ...[...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].map(({ state }) =>
        exitMessage(state?.terminated),
      ),
      status?.message,
    ])
    .find(Boolean);
  return (words ?? job.status?.conditions?.find(({ type }) => type === "Failed")?.message ?? "its Job failed").replace(
    /\.$/,
    "",
  );
}

export interface JobRun {
  name: string;
  status: string;
  template(): PodTemplate;
  explain(cause: string): string;
  /** For a Job whose end does not say enough: gives the next step, or else what the Job has shown. */
  judge?(job: Job): Next | StringMap;
}

/** What a Job of this operation has shown, once it has run. */
export function resultOf({ reached = [] }: Goal, name: string): StringMap | undefined {
  const prefix = `ran ${name} `;
  const milestone = reached.find((one) => one.startsWith(prefix));
  return milestone === undefined ? undefined : (JSON.parse(milestone.slice(prefix.length)) as StringMap);
}

export function hasRun(goal: Goal, name: string): boolean {
  return resultOf(goal, name) !== undefined;
}

function isStep(verdict: Next | StringMap): verdict is Next {
  return "action" in verdict;
}

/**
 * Runs a Job within this operation. A Job left by an earlier run is deleted first, because its result is out of date.
 */
export function running(goal: Goal, live: Live, { name, status, template, explain, judge }: JobRun): Next | undefined {
  if (hasRun(goal, name)) return undefined;
  const job = jobIn(live, name);
  if (!job) return doing(status, [{ ...creatingJob(goal, name, template()), milestone: `started ${name}` }]);
  if (!goal.reached?.includes(`started ${name}`)) return doing(status, deleting(JOBS, job)) ?? waitUntilGone(JOBS, job);
  const byItsEnd = (): Next | StringMap => {
    if (hasEnded(job, "Failed")) return fail(explain(whyFailed(live, job)));
    return hasEnded(job, "Complete") ? {} : wait(status);
  };
  const verdict = judge ? judge(job) : byItsEnd();
  if (isStep(verdict)) return verdict;
  return doing(status, [
    { verb: "delete", type: JOBS, live: job, milestone: `ran ${name} ${JSON.stringify(verdict)}` },
  ]);
}

/** The Jobs that the provider created. The CronJob's Jobs have no marks, and are deleted with the CronJob. */
export function ownJobs(goal: Goal, { related }: Live): Job[] {
  return (related?.jobs ?? []).filter((job) => tokenOn(job) && ifOwn(goal, job));
}

export function removingJobs(jobs: readonly Job[]): Write[] {
  return jobs.flatMap((job) => deleting(JOBS, job));
}
