// What a member's pod shows about its etcd.

import type { Container, ContainerStatus, Pod, PodSpec } from "../../kube/objects";
import { isReady } from "../../kube/pods";

export const CLIENT_PORT = 2379;

export const PEER_PORT = 2380;

export function etcdContainerOf({ spec }: { spec: PodSpec }): Container | undefined {
  return spec.containers.find(({ name }) => name === "etcd");
}

export function etcdStatusOf(pod: Pod | undefined): ContainerStatus | undefined {
  return pod?.status?.containerStatuses?.find(({ name }) => name === "etcd");
}

/** Whether the pod's etcd runs, Ready or not. */
export function isRunning(pod: Pod | undefined): boolean {
  if (!pod || pod.metadata.deletionTimestamp) return false;
  return Boolean(etcdStatusOf(pod)?.state?.running);
}

/** A pod without a probe that is about to crash looks Ready for up to this long. */
const STARTING_MS = 5000;

/** Without a probe, a member that crashes is Ready for a moment after each start. */
export function isSteadilyReady(pod: Pod | undefined, now: number): boolean {
  return pod !== undefined && isReady(pod) && !hasJustStarted(pod, now);
}

/** A node whose clock is far off gets no extra wait, rather than an endless one. */
export function hasJustStarted({ status }: Pod, now: number, withinMs = STARTING_MS): boolean {
  return (status?.containerStatuses ?? []).some(
    ({ state }) => Math.abs(now - Date.parse(state?.running?.startedAt ?? "")) < withinMs,
  );
}

/** The init container that cannot be created while a joining member's pod is held, and its volume. */
export const HOLD = "kube-storage-hold";

/** The status of the init container, until it has run. */
export function holdStatusOf(pod: Pod | undefined): ContainerStatus | undefined {
  return pod?.status?.initContainerStatuses?.find(({ name, ready }) => name === HOLD && !ready);
}

export function isHeld(pod: Pod | undefined): boolean {
  return holdStatusOf(pod)?.state?.waiting?.reason === "CreateContainerConfigError";
}

/** Whether the kubelet cannot pull etcd's image, which the init container has too. */
export function lacksImage(pod: Pod): boolean {
  return [holdStatusOf(pod), etcdStatusOf(pod)].some((one) => /Image/.test(one?.state?.waiting?.reason ?? ""));
}
