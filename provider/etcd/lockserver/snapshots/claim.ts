// The claim that holds the snapshots.

import { writingCompanion } from "../../../core/companion";
import type { Goal } from "../../../core/goal";
import { named } from "../../../core/objects";
import type { Next, Write } from "../../../core/step";
import { CLAIMS, type Claim, type ClaimSpec } from "../../../kube/objects";
import { isBound } from "../../../volumes/claims";
import { type OpenChange, openChanges } from "../../../volumes/driver";
import { runJob } from "../../../volumes/helper-job";
import { resizing } from "../../../volumes/resize";
import { isNew } from "../../shared/retention";
import type { Lockserver } from "../model/live";
import { snapshotLabels } from "../model/names";
import { askedBackup, backupName } from "./fields";
import { containerLike, podLike, SNAPSHOTS_MOUNT } from "./pods";
import { backupStore } from "./stores";

export function ownClaimSpec({ values }: Goal): ClaimSpec | undefined {
  const template = askedBackup(values)?.volumeClaimTemplate;
  return template && { accessModes: ["ReadWriteOnce"], ...template };
}

export function writingBackupClaim(goal: Goal, live: Lockserver): Write[] {
  const { target } = goal;
  const spec = ownClaimSpec(goal);
  if (!spec) return [];
  const name = backupName(target.name);
  const claim = named(live.backupClaims, name);
  const wanted = { metadata: { name, labels: snapshotLabels(target.name) }, spec };
  return [...writingCompanion(goal, CLAIMS, claim, wanted), ...resizing(claim ? [claim] : [], spec)];
}

/** The claim that the lockserver has made, if it is still its own. */
function ownBackupClaim(goal: Goal, live: Lockserver): Claim | undefined {
  return ownClaimSpec(goal) && live.snapshotClaims.own[0];
}

/** What the driver has yet to do to its volume. */
export function openBackupChanges(goal: Goal, live: Lockserver): OpenChange[] {
  const claim = ownBackupClaim(goal, live);
  // Only a Job uses that volume, for a short time, and the kubelet grows its file system before the next one starts.
  return openChanges(claim ? [claim] : [], ownClaimSpec(goal) ?? {})
    .filter(({ stage }) => stage !== "awaitsMount")
    .map((change) => (change.stage === "inUse" ? { ...change, stage: "working" } : change));
}

/**
 * Most classes make a claim's disk only for its first pod. The snapshots' disk would then appear between two updates,
 * when nothing can set it to Retain. So a Job that does nothing else mounts the claim once.
 */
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
    name: `${target.name}-bind`,
    status: `waiting for a volume for the claim ${name}`,
    template: () => podLike(goal, member, backupStore(values), { containers: [container] }),
    explain: (cause) =>
      `${label} could not mount the claim ${name}, so no snapshot could be saved: ${cause}. Fix that, and run again.`,
  });
}
