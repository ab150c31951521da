// What a pod shows about its volumes, its scheduling and its containers.

import type { KubeObject } from "../core/objects";
import { member, parseJson } from "../util/json";
import type { ContainerStatus, Pod, PodSpec } from "./objects";

/** What a Go program such as etcd prints when it gives up, as opposed to the help text or the stack that may follow. */
const COMPLAINT =
  /^(Error|panic):|flag provided but not defined|invalid (boolean )?value|unknown flag|bad flag syntax|flag needs an argument|"level":"(fatal|panic)"|^[\d :.-]+ C \| /;

/** The line that says why a container exited, from the end of its log. */
export function exitMessage(ended: { message?: string } | undefined): string | undefined {
  const lines = ended?.message?.trim().split("\n") ?? [];
  const line = lines.findLast((candidate) => COMPLAINT.test(candidate)) ?? lines.at(-1);
  const entry = parseJson(line ?? "");
  return [member(entry, "msg"), member(entry, "error")].filter(Boolean).join(": ") || line || undefined;
}

/** How the container has last exited, if it ever has. */
export function lastExitOf(
  container: ContainerStatus | undefined,
): NonNullable<ContainerStatus["state"]>["terminated"] {
  return container?.state?.terminated ?? container?.lastState?.terminated;
}

export function containerStatusesOf({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

/** Why the scheduler has not placed a pod, if it has said. */
export function schedulerMessage(pod: Pod | undefined): string | undefined {
  return pod?.status?.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False")?.message;
}

/** Whether the scheduler finds the pod's volumes where the pod may not run. */
export function hasVolumeConflict(pod: Pod | undefined): boolean {
  return /volume node affinity conflict|PersistentVolume's node affinity|no available volume zone/.test(
    schedulerMessage(pod) ?? "",
  );
}

export function mounts({ spec }: Pod, { metadata }: KubeObject): boolean {
  return spec.volumes?.some((volume) => volume.persistentVolumeClaim?.claimName === metadata.name) ?? false;
}

/** The name of the claim behind one of a pod's volumes. */
export function claimAt(spec: Partial<PodSpec> | undefined, volume: string): string | undefined {
  return spec?.volumes?.find(({ name }) => name === volume)?.persistentVolumeClaim?.claimName;
}

export function isReady(pod: Pod | undefined): boolean {
  if (!pod || pod.metadata.deletionTimestamp) return false;
  return pod.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === "Succeeded" || status?.phase === "Failed";
}
