// Keeps one of a lockserver's CronJobs as it is wanted.

import { writingCompanion } from "../../../core/companion";
import type { Goal } from "../../../core/goal";
import { MARK_PREFIX } from "../../../core/ownership";
import type { Write } from "../../../core/step";
import { CRON_JOBS, type CronJob } from "../../../kube/objects";
import { digestOf } from "../../../util/digest";
import { covers, equal, type Json, mergePatch, toJson } from "../../../util/json";

/** A digest of the spec as it was sent. Comparing digests ignores the server's defaults and a webhook's changes. */
const SPEC_MARK = `${MARK_PREFIX}spec`;

/** `essentialsOf` gives the parts of a spec that nobody else may change. The live annotations stay unless `wanted` has some. */
export function writingSchedule(
  goal: Goal,
  live: CronJob | undefined,
  { metadata, spec }: CronJob,
  essentialsOf: (spec: CronJob["spec"]) => Json,
): Write[] {
  const digest = digestOf(toJson(spec));
  const annotations = { ...(metadata.annotations ?? live?.metadata.annotations), [SPEC_MARK]: digest };
  const isCurrent =
    live?.metadata.annotations?.[SPEC_MARK] === digest && covers(essentialsOf(live.spec), essentialsOf(spec));
  const changes = isCurrent ? {} : mergePatch(live?.spec, toJson(spec));
  return writingCompanion(goal, CRON_JOBS, live, { metadata: { ...metadata, annotations }, spec }, { spec: changes });
}

/** How a refresh words the writes to a CronJob. One that only changes its marks is no drift. */
export function scheduleDrift(name: string, isAsked: boolean, writes: readonly Write[]): string | false {
  const write = writes.find((one) => one.verb !== "patch" || !equal(one.patch.spec, {}));
  const state = !isAsked ? "still exists" : write?.verb === "create" ? "is missing" : "was edited";
  return write !== undefined && `the CronJob ${name} ${state}`;
}
