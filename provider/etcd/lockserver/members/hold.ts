// A joining member's pod is held between getting its address and starting etcd. Only then is the member added, so its
// peers find its name at the first try. A lookup that came too early would stay in their DNS cache for half a minute.

import { MARK_PREFIX } from "../../../core/ownership";
import { annotating, doing, type Next } from "../../../core/step";
import { PODS, type Pod } from "../../../kube/objects";
import { isHeld } from "../../client/pod";

const WAKE_MARK = `${MARK_PREFIX}wake`;
const MOST_WAKES = 6;
const BETWEEN_WAKES_MS = 500;

/** The time that a pod's address gets to reach DNS. */
export const PUBLISHING_MS = 1000;

/**
 * The kubelet tries a held pod again after some ten seconds, or as soon as the pod changes. It takes one change to
 * refresh the volume, and another to create the container.
 */
export function wake(pod: Pod | undefined): Next | undefined {
  const count = Number(pod?.metadata.annotations?.[WAKE_MARK] ?? 0);
  if (!pod || !isHeld(pod) || !(count < MOST_WAKES)) return undefined;
  const step = doing(`starting ${pod.metadata.name}`, annotating(PODS, pod, { [WAKE_MARK]: String(count + 1) }));
  return step && count > 0
    ? { ...step, hold: { milliseconds: BETWEEN_WAKES_MS, state: `woken ${count} times` } }
    : step;
}
