// The Jobs that ask a bucket what only a pod can find out, because only pods have its credentials.

import type { Goal } from "../../../core/goal";
import { isStanding } from "../../../core/objects";
import type { Next } from "../../../core/step";
import type { PodTemplate } from "../../../kube/objects";
import { covers } from "../../../util/json";
import { quoted } from "../../../util/wording";
import type { Lockserver } from "../model/live";
import type { Bucket } from "./bucket-fields";
import { CONFIRMING_SCRIPT, TRYING_SCRIPT } from "./bucket-scripts";
import { bucketStore } from "./bucket-store";
import { bucketMarks } from "./cron-job";
import { askedBackup } from "./fields";
import { memberOf, podLike } from "./pods";
import { presentData } from "./series";
import { runStoreJob, withoutPrefix } from "./store-job";

function scriptPod(goal: Goal, live: Lockserver, bucket: Bucket, script: string, argument: string): PodTemplate {
  const [store, member] = [bucketStore(goal.target, bucket), memberOf(goal, live)];
  return podLike(goal, member, store, { containers: [store.running(member, "bucket", script, [argument])] });
}

/**
 * Runs before the CronJob gets a bucket, so that wrong credentials fail this update and not the first night, and a
 * schedule that works stays as it is. The CronJob's marks then show that it has run.
 */
export function tryBucket(goal: Goal, live: Lockserver): Next | undefined {
  const { label, target, values } = goal;
  const bucket = askedBackup(values)?.bucket;
  if (!bucket || !isStanding(live.primary) || live.claims.length === 0) return undefined;
  if (covers(live.cronJob?.metadata.annotations, bucketMarks(goal, live))) return undefined;
  const store = bucketStore(target, bucket).label;
  return runStoreJob(goal, live.helpers, {
    name: `${target.name}-bucket`,
    status: `trying ${store}`,
    template: () => scriptPod(goal, live, bucket, TRYING_SCRIPT, presentData(goal, live).series),
    explain: (cause) =>
      `${label} cannot save snapshots to ${store}: ${withoutPrefix(cause)}. Check backup.bucket, and that its credentials may list, read, write and delete there. Then run again.`,
  });
}

/** An interrupted discard has saved `file`, and anybody may have deleted it since. `name` is the Job's. */
export function confirmSnapshot(goal: Goal, live: Lockserver, name: string, file: string): Next | undefined {
  const bucket = askedBackup(goal.values)?.bucket;
  if (!bucket) return undefined;
  const store = bucketStore(goal.target, bucket).label;
  return runStoreJob(goal, live.helpers, {
    name,
    status: `looking for the snapshot ${file}`,
    template: () => scriptPod(goal, live, bucket, CONFIRMING_SCRIPT, file),
    explain: (cause) =>
      `${goal.label} relies on ${quoted(file)}, which an interrupted update saved to ${store}, but ${withoutPrefix(cause)}. To save the data again, undo the edit, run \`pulumi up --refresh\`, and make the edit again.`,
  });
}
