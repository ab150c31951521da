// Takes a member out of the client Service before it stops, and keeps it out while it joins. The Service and the
// disruption budget select a label, which only an EtcdLockserver's pods have.

import { isStanding } from "../../../core/objects";
import { MARK_PREFIX } from "../../../core/ownership";
import { doing, type Next, patching, type Write } from "../../../core/step";
import { PODS, type Pod, type PodTemplate } from "../../../kube/objects";
import { isReady } from "../../../kube/pods";
import { isHealthy } from "../../shared/health";
import type { Lockserver } from "../model/live";

export const SERVING_LABEL = `${MARK_PREFIX}serving`;

/** The time that kube-proxy gets, on every node, to stop sending new connections to a member. */
export const LEAVING_SECONDS = 3;

export function servingLabelOf({ metadata }: PodTemplate): string | undefined {
  return metadata?.labels?.[SERVING_LABEL];
}

export function serving(pod: Pod, serves: boolean): Write[] {
  const isDone = servingLabelOf(pod) === String(serves) || !isStanding(pod);
  return isDone ? [] : patching(PODS, pod, { metadata: { labels: { [SERVING_LABEL]: String(serves) } } });
}

/** The pods that belong in the Service, unless they are about to stop. */
export function podsToServe({ members, roster, etcd }: Lockserver): Pod[] {
  return members.flatMap(({ name, pod }) =>
    pod && (name !== roster?.joining?.name || isHealthy(etcd, name)) ? pod : [],
  );
}

export function returningToService(pods: readonly Pod[]): Write[] {
  return pods.filter(servingLabelOf).flatMap((pod) => serving(pod, true));
}

/** Delays the step that stops a member until clients have been sent to the others. The last member stays. */
export function afterLeavingService(live: Lockserver, pod: Pod | undefined, step: Next): Next {
  const others = podsToServe(live).filter((other) => other !== pod && isReady(other));
  if (!pod || !servingLabelOf(pod) || !isReady(pod) || others.length === 0) return step;
  const { name, uid } = pod.metadata;
  return (
    doing(`taking ${name} out of the Service`, [...returningToService(others), ...serving(pod, false)]) ?? {
      ...step,
      hold: step.hold ?? { milliseconds: LEAVING_SECONDS * 1000, state: `leaving ${uid}` },
    }
  );
}
