/** Something to say about an etcd, in a refresh and in `kube-storage doctor`. */
export interface Notice {
  /** An `info` notice needs no action. */
  severity: "error" | "warning" | "info";
  /** A stable name for the kind of trouble. */
  code: string;
  /** Completes a sentence whose subject is the etcd, such as "has a NOSPACE alarm". */
  problem: string;
  fix: string;
}

/** A time in UTC, to the second, as Kubernetes writes it. */
export function timestamp(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+Z$/, "Z");
}
