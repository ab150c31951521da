// Why members are not ready, from claims, pods and events.

import type { Goal } from "../../core/goal";
import type { ClusterReader } from "../../core/reader";
import type { Pod } from "../../kube/objects";
import { exitMessage, isReady, lastExitOf, schedulerMessage } from "../../kube/pods";
import { claimState, openChanges } from "../../volumes/driver";
import { causeWithEvent, latestEvent } from "../../volumes/events";
import { isHeld } from "../client/pod";
import { brokenLinkAmongHealthy, howToMendLink } from "./links";
import { askedClaim, type Live } from "./live";

export async function findCauses(
  cluster: ClusterReader,
  goal: Goal,
  live: Live,
  helpers: readonly Pod[] = [],
): Promise<string[]> {
  const asked = askedClaim(goal, live);
  const primaryEvent = live.primary && (await latestEvent(cluster, live.primary, "Warning"));
  const ofPod = (name: string, pod?: Pod) => causeWithEvent(cluster, pod, `pod ${name}`, podState(pod));
  const causes = await Promise.all([
    ...helpers.filter(({ status }) => status?.phase === "Pending").map((pod) => ofPod(pod.metadata.name, pod)),
    ...live.members.flatMap(({ name, claimName, pod, claim }) => [
      claimName ? causeWithEvent(cluster, claim, `claim ${claimName}`, claimState(claim, asked)) : [],
      ofPod(name, pod),
    ]),
    ...live.snapshotClaims.own
      .flatMap((claim) => openChanges([claim], claim.spec))
      .filter(({ stage }) => stage !== "awaitsMount")
      .map(({ claim, state }) => causeWithEvent(cluster, claim, `claim ${claim.metadata.name}`, state)),
  ]);
  const own = primaryEvent ? [cluster.api.redact(`event ${primaryEvent.reason}: ${primaryEvent.message}`)] : [];
  const { etcd } = live;
  const broken = etcd && brokenLinkAmongHealthy(etcd);
  return [...causes.flat(), ...own, ...(broken ? [`${broken}. ${howToMendLink(etcd)}`] : [])];
}

function podState(pod: Pod | undefined): string | undefined {
  if (!pod) return "does not exist";
  if (isReady(pod)) return undefined;
  if (pod.metadata.deletionTimestamp)
    return `is terminating${pod.spec.nodeName ? ` on the node ${pod.spec.nodeName}` : ""}`;
  if (isHeld(pod)) return "is held until it has been added to etcd";
  if (schedulerMessage(pod)) return `cannot be scheduled: ${schedulerMessage(pod)}`;
  const initFailures = (pod.status?.initContainerStatuses ?? []).filter(
    ({ state }) => state?.terminated?.exitCode !== 0,
  );
  const details = [...initFailures, ...(pod.status?.containerStatuses ?? [])].flatMap((container) => {
    const [state, ended] = [container.state, lastExitOf(container)];
    const words = exitMessage(ended);
    return [
      ...(state?.waiting ? [[state.waiting.reason, state.waiting.message].filter(Boolean).join(": ")] : []),
      ...(ended ? [`exited with ${ended.exitCode}${words ? `: ${words}` : ""}`] : []),
    ];
  });
  return `is not Ready (${details.join("; ") || pod.status?.phase})`;
}
