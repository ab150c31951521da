/** Something to say about an etcd, in a refresh and in `kube-storage doctor`. */
export interface Notice {
  /** `info` is nothing to mend. */
  severity: "error" | "warning" | "info";
  /** A stable name for the kind of trouble. */
  code: string;
  /** The end of a sentence about the etcd. */
  problem: string;
  fix: string;
}

/** A time in UTC, to the second, as Kubernetes writes it. */
export function timestamp(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, "Z");
}
