import type { Goal } from "../../core/goal";
import { count, listed } from "../../util/wording";
import { askedSpec, belowCapacity, sizeOf, tooSmall } from "../../volumes/claims";
import type { Backend, Status } from "./backend";
import { isReady, type Live, podsOf } from "./live";

/** What is still to happen to the volumes and the members. Empty when the work is done. */
export function outstanding({ claimPaths }: Backend, { values }: Goal, live: Live, status: Status): string[] {
  const waits = values.waitForReady !== false;
  const asked = askedSpec(claimPaths, values);
  const small = new Set([...tooSmall(live.claims, asked), ...(waits ? belowCapacity(live.claims, asked) : [])]).size;
  // Without waiting, nothing that a controller has yet to create counts.
  if (!waits && podsOf(live).length === 0 && small === 0) return [];
  if (status.waitingFor) return [`waiting for ${status.waitingFor}`];
  const total = live.members.length;
  const outdated = status.outdated?.length ?? 0;
  const strays = live.members.filter(({ lostLabels }) => lostLabels).map(({ name }) => name);
  return [
    ...(small > 0 ? [`${total - small} of ${total} volumes at ${sizeOf(asked)}`] : []),
    ...(outdated > 0 ? [`${count(outdated, "member")} to restart`] : []),
    ...(strays.length > 0 ? [`${listed(strays)} lost a label and has to restart`] : []),
    ...(waits && !live.members.every(({ pod }) => isReady(pod)) ? [readiness(live)] : []),
  ];
}

export function readiness({ members }: Live): string {
  return `${members.filter(({ pod }) => isReady(pod)).length} of ${members.length} members Ready`;
}
