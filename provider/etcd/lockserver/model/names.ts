// The names, labels and paths of a lockserver's objects. They are a stored format.

import { objectName } from "../../../core/common-fields";
import type { Values } from "../../../core/field";
import type { StringMap } from "../../../util/json";
import { SECURE_PEER_PORT } from "../../client/mounted-tls";
import { PEER_PORT } from "../../client/pod";

export const VOLUME = "data";

export const MOUNT_PATH = "/var/lib/etcd";

export const DATA_MOUNT = { name: VOLUME, mountPath: MOUNT_PATH };
/** A subdirectory, because the mount point belongs to root and may hold lost+found. */
export const DATA_DIR = `${MOUNT_PATH}/data`;

export const MOST_MEMBERS = 7;

export const POD_NAME = "POD_NAME";

/** The variables that the pods read from the roster. */
export const CLUSTER_VARIABLE = "KUBE_STORAGE_INITIAL_CLUSTER";

export const STATE_VARIABLE = "KUBE_STORAGE_INITIAL_CLUSTER_STATE";

export const OWN_VARIABLES = [POD_NAME, CLUSTER_VARIABLE, STATE_VARIABLE];

export const METRICS_FLAG = "listen-metrics-urls";

export function selectorOf(name: string): StringMap {
  return {
    "app.kubernetes.io/name": "etcd",
    "app.kubernetes.io/instance": name,
    "app.kubernetes.io/managed-by": "pulumi-kube-storage",
  };
}

/** The labels of snapshot Jobs. They differ from the members', so that no Service sends clients to a Job's pod. */
export function snapshotLabels(name: string): StringMap {
  return { ...selectorOf(name), "app.kubernetes.io/name": "etcd-snapshot" };
}

export function defragLabels(name: string): StringMap {
  return { ...selectorOf(name), "app.kubernetes.io/name": "etcd-defrag" };
}

export function defragName(name: string): string {
  return `${name}-defrag`;
}

export function rosterName(name: string): string {
  return `${name}-roster`;
}

export function hostOf(values: Values, pod: string): string {
  const { name, namespace } = objectName(values);
  return `${pod}.${name}-peer.${namespace}.svc`;
}

export function peerUrlOf(values: Values, pod: string, secure: boolean): string {
  return secure ? `https://${hostOf(values, pod)}:${SECURE_PEER_PORT}` : `http://${hostOf(values, pod)}:${PEER_PORT}`;
}

export function memberAt(values: Values, ordinal: number): { pod: string; claim: string } {
  const pod = `${objectName(values).name}-${ordinal}`;
  return { pod, claim: `${VOLUME}-${pod}` };
}

/** The `--initial-cluster` with which the first members bootstrap the cluster. */
export function bootstrapList(values: Values, size: number, secure: boolean): string {
  const members = membersOf(values, size);
  return members.map(({ pod }) => `${pod}=${peerUrlOf(values, pod, secure)}`).join(",");
}

export function ordinalOf(name: string): number {
  return Number(/\d+$/.exec(name)?.[0]);
}

export function restoreJobName(name: string): string {
  return `${name}-restore`;
}

/** The first members, whether or not they exist. */
export function membersOf(values: Values, size: number): { pod: string; claim: string }[] {
  return Array.from({ length: size }, (_, ordinal) => memberAt(values, ordinal));
}
