// The next step while members restart, or while their volumes and their pods are waited for.

import type { Goal } from "../../core/goal";
import { deleting, firstOf, type Next, wait } from "../../core/step";
import { type KubeObject, PODS } from "../../kube/objects";
import { failOnRefusal } from "../../volumes/driver";
import type { Backend, Status } from "./backend";
import { handOver } from "./health";
import { knowsLinks } from "./links";
import { isReady, type Live, podsOf } from "./live";
import { openVolumeChanges, outstanding } from "./progress";
import { nextRestart, rolloutMembers, STEADY_MS, UNASKED_MS, whyNoRestart } from "./rollout";
import { afterLeavingService } from "./serving";
import { etcdContainerOf } from "./settings";

export function roll<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>): Next | undefined {
  const status = backend.status(goal, live);
  const work = outstanding(backend, goal, live, status);
  if (work.length === 0) return undefined;
  const obstacle = whyNoRestart(rolloutMembers(live, status));
  return (
    (status.waitingFor ? undefined : restart(backend, goal, live, status)) ??
    failOnRefusal(goal, openVolumeChanges(backend, goal, live)) ??
    wait(work.join(", ") + (obstacle ? `, but ${obstacle}` : ""), status.patienceMs)
  );
}

function restart<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  status: Status,
): Next | undefined {
  const chosen = nextRestart(rolloutMembers(live, status));
  const { pod, lostLabels } = live.members.find(({ name }) => name === chosen?.name) ?? {};
  if (!chosen || !pod) return undefined;
  const handing = handOver(goal, live, pod, status.outdated ?? []);
  if (handing && !chosen.onceSteady) return handing;
  const step = backend.restart && !lostLabels ? backend.restart(goal, live, pod) : firstOf(deleting(PODS, pod));
  // The wait for steady members starts over whenever any member restarts.
  const runs = podsOf(live).map(({ metadata, status }) => [
    metadata.uid,
    status?.containerStatuses?.map((one) => one.restartCount),
  ]);
  const isBlind = live.members.length > 2 && isReady(pod) && !knowsLinks(live.etcd);
  const milliseconds = isBlind ? UNASKED_MS : chosen.onceSteady ? STEADY_MS : undefined;
  const hold = milliseconds ? { milliseconds, state: JSON.stringify([chosen.name, runs]) } : undefined;
  const after = isBlind ? " once all members have been Ready for a minute, since etcd cannot be asked" : "";
  const restarting = step && { ...step, status: `restarting ${chosen.name}${after}`, hold };
  // A pod with a hook before its stop leaves the Service by itself.
  return restarting && !etcdContainerOf(pod)?.lifecycle?.preStop
    ? afterLeavingService(live, pod, restarting)
    : restarting;
}
