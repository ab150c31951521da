import type { Goal } from "../../core/goal";
import { count, listed } from "../../util/wording";
import { askedSpec, sizeOf, tooSmall } from "../../volumes/claims";
import { hasFailed, type OpenChange, openChanges, summarise } from "../../volumes/driver";
import { ownBackupClaim } from "../snapshots/backup";
import { askedBackup } from "../snapshots/fields";
import type { Backend, Status } from "./backend";
import { isReady, type Live, podsOf } from "./live";

/** Without `waitForReady`, only a change that has failed counts. */
export function awaited({ values }: Goal, changes: readonly OpenChange[]): OpenChange[] {
  return changes.filter((change) => values.waitForReady !== false || hasFailed(change));
}

/** What the driver has yet to do to the members' volumes and to that of the snapshots. */
export function openVolumeChanges({ claimPaths }: Backend, goal: Goal, live: Live): OpenChange[] {
  const backup = ownBackupClaim(goal, live);
  const ofBackup = backup ? openChanges([backup], askedBackup(goal.values)?.volumeClaimTemplate ?? {}) : [];
  return awaited(goal, [
    ...openChanges(live.claims, askedSpec(claimPaths, goal.values)),
    // Only a Job uses that volume, for a short time, and the kubelet grows its file system before the next one starts.
    ...ofBackup
      .filter(({ stage }) => stage !== "awaitsMount")
      .map((change): OpenChange => (change.stage === "inUse" ? { ...change, stage: "working" } : change)),
  ]);
}

/** What is still to happen to the volumes and the members. Empty when the work is done. */
export function outstanding(backend: Backend, goal: Goal, live: Live, status: Status): string[] {
  const waits = goal.values.waitForReady !== false;
  const asked = askedSpec(backend.claimPaths, goal.values);
  const open = openVolumeChanges(backend, goal, live);
  const growing = open.filter(({ claim, change }) => change === "size" && live.claims.includes(claim));
  const small = new Set([...tooSmall(live.claims, asked), ...growing.map(({ claim }) => claim)]).size;
  // Without waiting, nothing that a controller has yet to create counts.
  if (!waits && podsOf(live).length === 0 && small === 0 && open.length === 0) return [];
  if (status.waitingFor) return [`waiting for ${status.waitingFor}`];
  const total = live.members.length;
  const outdated = status.outdated?.length ?? 0;
  const strays = live.members.filter(({ lostLabels }) => lostLabels).map(({ name }) => name);
  return [
    ...(small > 0 ? [`${total - small} of ${total} volumes at ${sizeOf(asked)}`] : []),
    ...summarise(open.filter((change) => !growing.includes(change))),
    ...(outdated > 0 ? [`${count(outdated, "member")} to restart`] : []),
    ...(strays.length > 0 ? [`${listed(strays)} lost a label and has to restart`] : []),
    ...(waits && !live.members.every(({ pod }) => isReady(pod)) ? [readiness(live)] : []),
  ];
}

export function readiness({ members }: Live): string {
  return `${members.filter(({ pod }) => isReady(pod)).length} of ${members.length} members Ready`;
}
