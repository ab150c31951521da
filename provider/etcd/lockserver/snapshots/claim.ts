// The claim that holds the snapshots.

import { companionOwner, ifOwn } from "../../../core/companion";
import type { Goal } from "../../../core/goal";
import { named } from "../../../core/objects";
import { tokenOn, withMarks } from "../../../core/ownership";
import { metadataPatch, patching, type Write } from "../../../core/step";
import { CLAIMS, type Claim, type ClaimSpec } from "../../../kube/objects";
import { type OpenChange, openChanges } from "../../../volumes/driver";
import { growing, lowering } from "../../../volumes/resize";
import type { Lockserver } from "../model/live";
import { snapshotLabels } from "../model/names";
import { askedBackup, backupName } from "./fields";

export function claimIn({ backupClaims }: Lockserver, name: string | undefined): Claim | undefined {
  return named(backupClaims, name);
}

export function ownClaimSpec({ values }: Goal): ClaimSpec | undefined {
  const template = askedBackup(values)?.volumeClaimTemplate;
  return template && { accessModes: ["ReadWriteOnce"], ...template };
}

export function writingBackupClaim(goal: Goal, live: Lockserver): Write[] {
  const { target } = goal;
  const spec = ownClaimSpec(goal);
  if (!spec) return [];
  const name = backupName(target.name);
  const claim = claimIn(live, name);
  const annotations = withMarks(claim?.metadata.annotations, companionOwner(goal));
  if (claim)
    return [
      ...patching(CLAIMS, claim, metadataPatch(claim, { annotations })),
      ...growing([claim], spec),
      ...lowering([claim], spec),
    ];
  const object: Claim = { metadata: { ...target, name, labels: snapshotLabels(target.name), annotations }, spec };
  return [{ verb: "create", type: CLAIMS, object }];
}

/** The claim that the lockserver has made, if it is still its own. */
export function ownBackupClaim(goal: Goal, live: Lockserver): Claim | undefined {
  const claim = ownClaimSpec(goal) && claimIn(live, backupName(goal.target.name));
  return claim && tokenOn(claim) ? ifOwn(goal, claim) : undefined;
}

/** What the driver has yet to do to its volume. */
export function openBackupChanges(goal: Goal, live: Lockserver): OpenChange[] {
  const claim = ownBackupClaim(goal, live);
  // Only a Job uses that volume, for a short time, and the kubelet grows its file system before the next one starts.
  return openChanges(claim ? [claim] : [], ownClaimSpec(goal) ?? {})
    .filter(({ stage }) => stage !== "awaitsMount")
    .map((change) => (change.stage === "inUse" ? { ...change, stage: "working" } : change));
}
