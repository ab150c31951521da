// The Jobs of the schedule: ending one that is under way, and telling of one that has failed.

import { deleting, type Write } from "../../../core/step";
import { JOBS, type Job } from "../../../kube/objects";
import { hasEnded } from "../../../volumes/helper-job";
import type { Notice } from "../../shared/notice";

export function endingRuns(jobs: readonly Job[]): Write[] {
  const unfinished = jobs.filter((job) => !hasEnded(job, "Complete") && !hasEnded(job, "Failed"));
  return unfinished.flatMap((job) => deleting(JOBS, job));
}

/** It needs no action, since the next run tries again and a database near its quota has a warning of its own. */
export function failedRun(jobs: readonly Job[]): Notice[] {
  const startOf = ({ metadata }: Job): number => Date.parse(metadata.creationTimestamp ?? "");
  const [last] = jobs.toSorted((a, b) => startOf(b) - startOf(a));
  if (!last || !hasEnded(last, "Failed")) return [];
  const { name, namespace } = last.metadata;
  return [
    {
      severity: "info",
      code: "defrag-failed",
      problem: "did not finish its last scheduled defragmentation",
      fix: `Read why with \`kubectl logs job/${name} -n ${namespace}\`.`,
    },
  ];
}
