// A place that holds snapshots: a claim or a bucket. Pods work on a snapshot in one folder, and the store says what is
// mounted there, and which containers move a file between that folder and the store.

import type { Container, PodSpec, PodTemplate } from "../../../kube/objects";
import type { StringMap } from "../../../util/json";

export interface Store {
  /** Such as `the claim "saved"`. */
  label: string;
  /** What a pod needs in order to reach it. One of the volumes is that of `SNAPSHOTS_MOUNT`. */
  access: Pick<PodSpec, "volumes" | "serviceAccountName"> & { labels?: StringMap };
  /** Keeps the file that the pod has just saved. Kubernetes expands the variables of `env` in both names. */
  keeping(member: PodTemplate, file: { saved: string; name: string; env: Container["env"] }, order: Order): Container;
  /** Makes a snapshot readable for etcd's tools. */
  fetching(member: PodTemplate, file: string): Fetch;
  /** Prints the files, in lines that `readListing` understands. */
  listing(member: PodTemplate): Container;
  readListing(lines: readonly string[]): Listed[];
}

/** What the store has to know about a new snapshot. */
export interface Order {
  /** When the present data began, in epoch seconds. */
  since: number;
  /** A name for the present data, which no other etcd's has. */
  series: string;
  /** How many scheduled snapshots stay. It is absent for a snapshot before a change, which prunes nothing. */
  keep?: number;
}

export interface Fetch {
  initContainers: Container[];
  volumes: NonNullable<PodSpec["volumes"]>;
  /** Where a container finds the snapshot, as an argument, and what it mounts for that. */
  path: string;
  mount: NonNullable<Container["volumeMounts"]>[number];
}

/** The name of the container that fetches. If a store resolves names, its termination message is the file's own name. */
export const FETCH = "fetch";

export interface Listed {
  /** As `restoreFrom.file` takes it. */
  file: string;
  /** In epoch milliseconds. */
  savedAt: number;
  size: number;
  revision?: string;
}

export function isGzipped(file: string): boolean {
  return file.endsWith(".gz");
}
