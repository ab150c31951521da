// Asks the pure plan whether an operation may start, tells the user what it found, and tries its writes.

import { refuseAll } from "../../core/fault";
import type { Goal } from "../../core/goal";
import type { KubeObject } from "../../core/objects";
import type { Finding, Plan } from "../../core/plan";
import type { Write } from "../../core/step";
import { ApiError, Forbidden } from "../../kube/errors";
import { dryRun } from "../../kube/perform";
import { applyMergePatch, hasUnknown } from "../../util/json";
import type { Operation } from "./operation";
import { checkPermissions, checkPermissionsAhead } from "./permissions";
import type { Log } from "./session";

/** How long to wait for a resource that this update writes, when the program has no dependency on it. */
const PASSING_OBSTACLE_MS = 20_000;
const RETRY_PAUSE_MS = 250;

async function makePlan({ definition, cluster, goal, live }: Operation): Promise<Plan> {
  return definition.plan(goal, live, await definition.observeSurroundings(cluster, goal, live));
}

export function logFindings(log: Log, findings: readonly Finding[]): void {
  for (const { severity, text } of findings) {
    if (severity === "warning") log.warn(text);
    if (severity === "info") log.info(text);
  }
}

function refuse(findings: readonly Finding[], severity: "refusal" | "obstacle"): void {
  refuseAll(findings.filter((finding) => finding.severity === severity).map(({ text }) => text));
}

/** The plan for `check` and `diff`. In an update the writes follow at once, so only a preview dry-runs them here. */
export async function reviewAhead(operation: Operation, isPreview: boolean): Promise<Plan> {
  const { goal, log } = operation;
  const plan = await makePlan(operation);
  refuse([...plan.findings, ...(await checkPermissionsAhead(operation, plan))], "refusal");
  if (isPreview && !hasUnknown(goal.values)) await dryRunInPreview(operation, plan);
  logFindings(log, plan.findings);
  for (const finding of plan.findings) {
    if (finding.severity === "obstacle" && !finding.passing) log.warn(`${finding.text} ${finding.outlook}`);
  }
  return plan;
}

/** The plan just before the first write. */
export async function reviewNow(operation: Operation): Promise<Plan> {
  const { clock, deadline, log } = operation;
  const end = Math.min(clock.now() + PASSING_OBSTACLE_MS, deadline);
  const isPassing = (finding: Finding): boolean => finding.severity === "obstacle" && finding.passing === true;
  let plan = await makePlan(operation);
  while (plan.findings.some(isPassing) && clock.now() < end) {
    await clock.sleep(RETRY_PAUSE_MS);
    plan = await makePlan(operation);
  }
  refuse([...plan.findings, ...(await checkPermissions(operation, plan))], "refusal");
  refuse(plan.findings, "obstacle");
  for (const write of plan.dryRunsFirst ? (plan.dryRuns ?? []) : []) {
    await submit(operation, write, () => dryRun(operation.api, write));
  }
  logFindings(log, plan.findings);
  return plan;
}

/** Only the server's refusal fails a preview. Read-only credentials do not, nor a namespace that is yet to be made. */
async function dryRunInPreview(operation: Operation, { dryRuns = [] }: Plan): Promise<void> {
  const { api, definition, goal, live, log } = operation;
  for (const write of dryRuns) {
    try {
      const stored = await submit(operation, { ...write, retryMs: 0 }, () => dryRun(api, write));
      const changed = write.isPrimary && definition.explainAdmission?.(afterWrite(goal, write, stored), live);
      if (changed) log.warn(changed);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const isPassing = error.status >= 500 || error.status === 429;
      if (!isPassing && error.status !== 404 && !(error instanceof Forbidden)) throw error;
      if (isPassing) log.warn(`${goal.label} could not be tried with a dry run. ${error.message}`);
      else if (write.verb === "swap") log.warn(explainUntriedSwap(goal));
      return;
    }
  }
}

function explainUntriedSwap({ label }: Goal): string {
  return `The replacement of ${label} was not tried with a dry run, which needs the right to create and delete. The update tries it before it deletes anything.`;
}

/** Sends a write or its dry run, and adds the write's advice if the server refuses it. */
export async function submit<T>({ clock, deadline }: Operation, write: Write, send: () => Promise<T>): Promise<T> {
  const end = Math.min(clock.now() + (write.retryMs ?? 0), deadline);
  for (;;) {
    try {
      return await send();
    } catch (error) {
      if (!(error instanceof ApiError) || error instanceof Forbidden || ![400, 403, 404, 422].includes(error.status))
        throw error;
      if (error.status !== 403 || clock.now() >= end) {
        if (write.advice) error.message += ` ${write.advice}`;
        throw error;
      }
    }
    await clock.sleep(RETRY_PAUSE_MS);
  }
}

/** The goal, knowing of a write and of what the server made of one to the primary object. */
export function afterWrite(before: Goal, write: Write, stored: KubeObject | undefined): Goal {
  const goal = { ...before, sent: [...(before.sent ?? []), write] };
  if (!write.isPrimary || !stored || !("patch" in write || "object" in write)) return goal;
  const sent = write.verb === "patch" ? (applyMergePatch(write.live, write.patch) as KubeObject) : write.object;
  return { ...goal, written: { sent, stored } };
}
