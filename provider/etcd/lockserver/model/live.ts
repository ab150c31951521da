import type { Claim, ConfigMap, CronJob, Job, Secret, StatefulSet } from "../../../kube/objects";
import type { Helpers } from "../../../volumes/helper-job";
import type { Copied } from "../../../volumes/recreate";
import type { EtcdView } from "../../client/calls";
import type { Live } from "../../shared/live";

/** One observation of a lockserver. Each component reads its own part. */
export interface Lockserver extends Live<StatefulSet>, Copied {
  /** The ConfigMap that holds the roster. */
  configMap?: ConfigMap;
  roster?: Roster;
  secrets: Secret[];
  /** Read-only credentials may not read them. */
  areSecretsHidden?: boolean;
  cronJob?: CronJob;
  /** The claims that `backup` and `restoreFrom` name, and the lockserver's own claim for snapshots. */
  backupClaims: Claim[];
  helpers: Helpers;
  /** What the etcd reports that a restore's check has started on the snapshot. */
  checked?: EtcdView;
  /** The CronJob that defragments the members, and the Jobs that it has started. */
  defrag?: { cronJob: CronJob; jobs: Job[] };
}

/** The roster is stored in the cluster and written before each change, so that the next run can resume a killed one. */
export interface Roster {
  /** The current number of members. It includes a joining member once that one is to have a pod. */
  size: number;
  /** Members without data may bootstrap a new cluster. This is cleared for good once all of them have started. */
  bootstraps?: boolean;
  clusterId?: string;
  /** A move to new volumes has begun, and must be either finished or reversed. */
  moving?: boolean;
  /** The second member is temporary, and exists only so that a single member can move. */
  hasHelper?: boolean;
  joining?: Joining;
}

export interface Joining {
  name: string;
  /** The id that it had in etcd before, which has to be removed. */
  formerId?: string;
  /** The UID of the claim that holds the removed member's data, which has to be deleted. */
  formerClaim?: string;
  /** It is out of etcd, and its pod starts no container until it has been added. */
  isHeld?: boolean;
  /**
   * The `--initial-cluster` value that lets this member start without data. While it is unset, no empty member starts.
   */
  invitation?: string;
  /** The UID of a pod that was not held, and had exited when `invitation` was set. It is deleted, to end its back-off. */
  waitingPod?: string;
}
