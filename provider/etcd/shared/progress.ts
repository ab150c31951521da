import type { Goal } from "../../core/goal";
import { isReady } from "../../kube/pods";
import { count, listed } from "../../util/wording";
import { sizeOf, tooSmall } from "../../volumes/claims";
import { hasFailed, type OpenChange, openChanges, summarise } from "../../volumes/driver";
import { askedClaim, type Live, podsOf, type Status } from "./live";

/** Without `waitForReady`, only a change that has failed counts. */
export function awaited({ values }: Goal, changes: readonly OpenChange[]): OpenChange[] {
  return changes.filter((change) => values.waitForReady !== false || hasFailed(change));
}

/** What the driver has yet to do to the volumes. */
export function openVolumeChanges(goal: Goal, live: Live, { otherVolumes = [] }: Status): OpenChange[] {
  return awaited(goal, [...openChanges(live.claims, askedClaim(goal, live)), ...otherVolumes]);
}

/** What is still to happen to the volumes and the members. Empty when the work is done. */
export function outstanding(goal: Goal, live: Live, status: Status): string[] {
  const waits = goal.values.waitForReady !== false;
  const asked = askedClaim(goal, live);
  const open = openVolumeChanges(goal, live, status);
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
