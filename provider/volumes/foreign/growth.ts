// What the driver has yet to do to the volumes, in the light of the pods that use them.

import type { Goal } from "../../core/goal";
import { namesOf } from "../../core/objects";
import { type Finding, warning } from "../../core/plan";
import type { Claim, Pod } from "../../kube/objects";
import { mounts } from "../../kube/pods";
import { listed } from "../../util/wording";
import { awaitsMountSince, type OpenChange, openChanges } from "../driver";
import type { ClaimsLive, Volumes } from "./declared";

/** A kubelet resizes a mounted file system within a minute or two. One that takes longer waits for a restart. */
const ONLINE_RESIZE_MS = 150_000;

function usersOf({ pods }: ClaimsLive, claim: Claim): Pod[] {
  return pods.filter((pod) => mounts(pod, claim));
}

function isMounted(live: ClaimsLive, claim: Claim): boolean {
  return usersOf(live, claim).some(({ status }) => status?.phase === "Running");
}

function openChangesOf(live: ClaimsLive, volumes: readonly Volumes[]): OpenChange[] {
  const stageOf = ({ claim, stage }: OpenChange): OpenChange["stage"] => {
    // The resizer's complaint stays until its next try.
    if (stage === "inUse" && usersOf(live, claim).length === 0) return "working";
    const isOverdue = isMounted(live, claim) && live.at - awaitsMountSince(claim) >= ONLINE_RESIZE_MS;
    return stage === "awaitsMount" && isOverdue ? "needsRemount" : stage;
  };
  return volumes
    .flatMap(({ asked, bound }) => openChanges(bound, asked))
    .map((change) => ({ ...change, stage: stageOf(change) }));
}

/** The driver has done its part, and the kubelet does the rest before a pod can use the volume. */
function needsMount(live: ClaimsLive, { claim, stage }: OpenChange): boolean {
  return stage === "awaitsMount" && !isMounted(live, claim);
}

export function awaitedChanges(live: ClaimsLive, volumes: readonly Volumes[]): OpenChange[] {
  return openChangesOf(live, volumes).filter((change) => !needsMount(live, change));
}

export function explainOpenGrowths({ label }: Goal, live: ClaimsLive, volumes: readonly Volumes[]): Finding[] {
  const names = namesOf(openChangesOf(live, volumes).flatMap((open) => (needsMount(live, open) ? open.claim : [])));
  if (names.length === 0) return [];
  return [warning(`${label}: the growth of ${listed(names)} ends only when a pod mounts the volume again.`)];
}
