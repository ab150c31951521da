// Runs a Job that uses a store. Kubernetes waits without end for a Secret or a service account that is missing.

import type { Goal } from "../../../core/goal";
import { named } from "../../../core/objects";
import { fail, type Next } from "../../../core/step";
import type { Job, Pod } from "../../../kube/objects";
import { containerStatusesOf } from "../../../kube/pods";
import { asClause, quoted } from "../../../util/wording";
import { type Helpers, type JobRun, podsOfJob, runJob } from "../../../volumes/helper-job";

/** Another resource of the same program may be about to create what is missing. */
const SECRET_PATIENCE_MS = 20_000;
/** The Job's controller tries again ever more slowly, and may be busy. */
const POD_PATIENCE_MS = 120_000;

/** The kubelet's words, if a container lacks a Secret or one of its keys. */
export function whyUnconfigured(pod: Pod): string | undefined {
  const states = containerStatusesOf(pod).map(({ state }) => state?.waiting);
  const waiting = states.find((one) => one?.reason === "CreateContainerConfigError");
  return waiting && asClause(waiting.message ?? "a container cannot be configured");
}

function obstacleOf(helpers: Helpers, job: Job): { cause: string; milliseconds: number } | undefined {
  const pods = podsOfJob(helpers, job);
  const cause = pods.map(whyUnconfigured).find(Boolean);
  if (cause) return { cause, milliseconds: SECRET_PATIENCE_MS };
  const account = job.spec.template.spec?.serviceAccountName;
  if (pods.length > 0 || !account) return undefined;
  const { name, namespace } = job.metadata;
  return {
    cause: `the Job ${name} gets no pod, as happens if the ServiceAccount ${quoted(account)} is missing. \`kubectl get events -n ${namespace}\` has the reason`,
    milliseconds: POD_PATIENCE_MS,
  };
}

/** The scripts start their complaint with "Error:", so that it is picked from the log. */
export function withoutPrefix(cause: string): string {
  return cause.replace(/^Error: /, "");
}

/** `explainStuck` is for a pod that cannot start, if `explain` does not fit that. */
export function runStoreJob(goal: Goal, helpers: Helpers, run: JobRun, explainStuck = run.explain): Next | undefined {
  const step = runJob(goal, helpers, run);
  const job = named(helpers.jobs, run.name);
  const obstacle = job && step?.action === "wait" && step.status === run.status && obstacleOf(helpers, job);
  if (!obstacle) return step;
  const { cause, milliseconds } = obstacle;
  return { ...fail(explainStuck(cause)), status: `${run.status} (${cause})`, hold: { milliseconds, state: cause } };
}
