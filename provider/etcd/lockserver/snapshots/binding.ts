// Most classes make a claim's disk only for its first pod. The snapshots' disk would then appear between two updates,
// when nothing can set it to Retain. So a Job that does nothing else mounts the claim once.

import type { Goal } from "../../../core/goal";
import type { Next } from "../../../core/step";
import { isBound } from "../../../volumes/claims";
import { runJob } from "../../../volumes/helper-job";
import { isNew } from "../../shared/retention";
import type { Lockserver } from "../model/live";
import { snapshotLabels } from "../model/names";
import { ownBackupClaim } from "./claim";
import { containerLike, podLike, SNAPSHOTS_MOUNT } from "./pods";

export function bindBackupClaim(goal: Goal, live: Lockserver): Next | undefined {
  const { label, target, values } = goal;
  const claim = ownBackupClaim(goal, live);
  const member = live.primary?.spec.template;
  if (!claim || !member || isBound(claim)) return undefined;
  if (values.waitForReady === false && !isNew(claim, live)) return undefined;
  const { name } = claim.metadata;
  const container = containerLike(member, {
    name: "bind",
    command: ["/usr/local/bin/etcdctl", "version"],
    env: [{ name: "ETCDCTL_API", value: "3" }],
    volumeMounts: [SNAPSHOTS_MOUNT],
  });
  return runJob(goal, live.helpers, {
    labels: snapshotLabels(goal.target.name),
    name: `${target.name}-bind`,
    status: `waiting for a volume for the claim ${name}`,
    template: () => podLike(goal, member, name, { containers: [container] }),
    explain: (cause) =>
      `${label} could not mount the claim ${name}, so no snapshot could be saved: ${cause}. Mend that, and run again.`,
  });
}
