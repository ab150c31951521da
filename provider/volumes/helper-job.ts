// Runs a helper pod to its end, as a Job. What each Job has shown is kept in a ConfigMap, because a Job has to go
// before the next one can mount its claims.

import { labelOf, type ObjectName } from "../core/common-fields";
import { companionOwner, removingOwn, writingCompanion } from "../core/companion";
import type { Goal } from "../core/goal";
import { isOwnedBy, type KubeObject, labelSelectorOf, named } from "../core/objects";
import { MARK_PREFIX, tokenOn, withMarks } from "../core/ownership";
import { type Permission, WRITING } from "../core/plan";
import type { ReadApi } from "../core/reader";
import { deleting, doing, fail, firstOf, type Next, type Write, wait, waitUntilGone } from "../core/step";
import {
  CLAIMS,
  type Claim,
  CONFIG_MAPS,
  type ConfigMap,
  JOBS,
  type Job,
  PODS,
  type Pod,
  type PodTemplate,
} from "../kube/objects";
import { containerStatusesOf, exitMessage } from "../kube/pods";
import { parseJson, type StringMap } from "../util/json";

/** On a helper and on the ConfigMap: the operation that made it. What an earlier one has shown may be out of date. */
export const RUN_MARK = `${MARK_PREFIX}run`;
/** Kubernetes deletes a finished Job after this time, in case a killed run has left it behind. */
const FORGET_AFTER_SECONDS = 24 * 3600;

export interface Helpers {
  labels: StringMap;
  /** Every Job with the labels, whoever made it. */
  jobs: Job[];
  pods: Pod[];
  /** The claims with the labels, while there are Jobs. */
  claims: Claim[];
  results?: ConfigMap;
}

export const RUNNING_HELPERS: readonly Permission[] = [
  { type: JOBS, verbs: ["create", "delete"] },
  { type: CONFIG_MAPS, verbs: WRITING },
];

function resultsName({ namespace, name }: ObjectName): ObjectName {
  return { namespace, name: `${name}-kube-storage-progress` };
}

export async function observeHelpers(api: ReadApi, target: ObjectName, labels: StringMap): Promise<Helpers> {
  const scope = { namespace: target.namespace, labelSelector: labelSelectorOf(labels) };
  const [jobs, results] = await Promise.all([api.list(JOBS, scope), api.get(CONFIG_MAPS, resultsName(target))]);
  const [pods, claims] = await Promise.all([api.list(PODS, scope), jobs.length > 0 ? api.list(CLAIMS, scope) : []]);
  return { labels, jobs, pods, claims, results };
}

function marksOf(goal: Goal): StringMap {
  return withMarks({ [RUN_MARK]: goal.run }, companionOwner(goal));
}

function isOfThisRun({ run }: Goal, object: KubeObject | undefined): boolean {
  return object?.metadata.annotations?.[RUN_MARK] === run;
}

export function creatingJob(goal: Goal, { labels }: Helpers, name: string, template: PodTemplate): Write {
  const object: Job = {
    metadata: { ...goal.target, name, labels, annotations: marksOf(goal) },
    spec: { backoffLimit: 0, ttlSecondsAfterFinished: FORGET_AFTER_SECONDS, template },
  };
  return { verb: "create", type: JOBS, object };
}

export function hasEnded(job: Job | undefined, how: "Complete" | "Failed"): boolean {
  return job?.status?.conditions?.some(({ type, status }) => type === how && status === "True") ?? false;
}

export function podsOfJob({ pods }: Helpers, job: Job): Pod[] {
  return pods.filter((pod) => isOwnedBy(pod, job));
}

/** The error from a container that has failed, or else the message of the Job's condition. */
export function whyFailed(helpers: Helpers, job: Job): string {
  const words = podsOfJob(helpers, job)
    .flatMap((pod) => [
      ...containerStatusesOf(pod).map(({ state }) => state?.terminated?.exitCode && exitMessage(state.terminated)),
      pod.status?.message,
    ])
    .find(Boolean);
  const condition = job.status?.conditions?.find(({ type }) => type === "Failed");
  return (words || (condition?.message ?? "its Job failed")).replace(/\.$/, "");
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
export function resultOf(goal: Goal, { results }: Helpers, name: string): StringMap | undefined {
  return (isOfThisRun(goal, results) ? parseJson(results?.data?.[name] ?? "") : undefined) as StringMap | undefined;
}

function recording(goal: Goal, { results }: Helpers, name: string, result: StringMap): Next | undefined {
  const data = { [name]: JSON.stringify(result) };
  if (results && !tokenOn(results))
    return fail(
      `${goal.label} needs the name of the ${labelOf(CONFIG_MAPS, results.metadata)}, which it did not make. Delete that.`,
    );
  if (results && !isOfThisRun(goal, results)) return firstOf(deleting(CONFIG_MAPS, results));
  const wanted = { metadata: { ...resultsName(goal.target), annotations: results ? undefined : marksOf(goal) }, data };
  return firstOf(writingCompanion(goal, CONFIG_MAPS, results, wanted, { data }));
}

function isStep(verdict: Next | StringMap): verdict is Next {
  return "action" in verdict;
}

/** The next step in running a Job once within this operation. Undefined once it has run and is gone. */
export function runJob(
  goal: Goal,
  helpers: Helpers,
  { name, status, template, explain, judge }: JobRun,
): Next | undefined {
  const job = named(helpers.jobs, name);
  if (resultOf(goal, helpers, name)) return job && doing(status, deleting(JOBS, job));
  if (!job) return doing(status, [creatingJob(goal, helpers, name, template())]);
  if (!isOfThisRun(goal, job)) return doing(status, deleting(JOBS, job)) ?? waitUntilGone(JOBS, job);
  const byItsEnd = (): Next | StringMap => {
    if (hasEnded(job, "Failed")) return fail(explain(whyFailed(helpers, job)));
    return hasEnded(job, "Complete") ? {} : wait(status);
  };
  const verdict = judge ? judge(job) : byItsEnd();
  return isStep(verdict) ? verdict : recording(goal, helpers, name, verdict);
}

/** Only the Jobs that the provider has made have marks. A CronJob's own go with the CronJob. */
export function removingJobs(goal: Goal, jobs: readonly Job[]): Write[] {
  return jobs.filter(tokenOn).flatMap((job) => removingOwn(goal, JOBS, job));
}

/** The results are of no use once the operation has ended, so it does not matter who has edited them. */
export function removingResults({ results }: Helpers): Write[] {
  if (!results || !tokenOn(results)) return [];
  return deleting(CONFIG_MAPS, { metadata: { ...results.metadata, resourceVersion: undefined } });
}
