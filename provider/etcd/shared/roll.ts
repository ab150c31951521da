// The next step while members restart, or while their volumes and their pods are waited for.

import type { Goal } from "../../core/goal";
import { deleting, firstOf, type Next, wait } from "../../core/step";
import { PODS, type Pod } from "../../kube/objects";
import { failOnRefusal } from "../../volumes/driver";
import { isReady } from "../client/pod";
import { handOver } from "./health";
import { knowsLinks } from "./links";
import { type Live, podsOf, type Status } from "./live";
import { openVolumeChanges, outstanding } from "./progress";
import { nextRestart, rolloutMembers, STEADY_MS, UNASKED_MS, whyNoRestart } from "./rollout";

/** The step that restarts a member's pod. It has to keep `timing`, which says when that is safe. */
export type Restart = (pod: Pod, timing: Pick<Next, "status" | "hold">) => Next | undefined;

export const deletePod: Restart = (pod, timing) => {
  const step = firstOf(deleting(PODS, pod));
  return step && { ...step, ...timing };
};

export function roll(goal: Goal, live: Live, status: Status, restart: Restart): Next | undefined {
  const work = outstanding(goal, live, status);
  if (work.length === 0) return undefined;
  const obstacle = whyNoRestart(rolloutMembers(live, status));
  return (
    (status.waitingFor ? undefined : restartNext(goal, live, status, restart)) ??
    failOnRefusal(goal, openVolumeChanges(goal, live, status)) ??
    wait(work.join(", ") + (obstacle ? `, but ${obstacle}` : ""), status.patienceMs)
  );
}

function restartNext(goal: Goal, live: Live, status: Status, restart: Restart): Next | undefined {
  const chosen = nextRestart(rolloutMembers(live, status));
  const { pod, lostLabels } = live.members.find(({ name }) => name === chosen?.name) ?? {};
  if (!chosen || !pod) return undefined;
  const handing = handOver(goal, live, pod, status.outdated ?? []);
  if (handing && !chosen.onceSteady) return handing;
  // The wait for steady members starts over whenever any member restarts.
  const runs = podsOf(live).map(({ metadata, status }) => [
    metadata.uid,
    status?.containerStatuses?.map((one) => one.restartCount),
  ]);
  const isBlind = live.members.length > 2 && isReady(pod) && !knowsLinks(live.etcd);
  const milliseconds = isBlind ? UNASKED_MS : chosen.onceSteady ? STEADY_MS : undefined;
  const hold = milliseconds ? { milliseconds, state: JSON.stringify([chosen.name, runs]) } : undefined;
  const after = isBlind ? " once all members have been Ready for a minute, since etcd cannot be asked" : "";
  // No controller looks after a pod that has lost its labels.
  return (lostLabels ? deletePod : restart)(pod, { status: `restarting ${chosen.name}${after}`, hold });
}
