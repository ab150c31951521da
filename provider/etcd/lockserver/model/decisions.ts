import type { Claim } from "../../../kube/objects";
import type { Storage } from "../../../volumes/surroundings";
import type { DataDecision } from "../../shared/check-data";
import type { EtcdPlan } from "../../shared/plan";

export interface Surroundings {
  storage: Storage;
  servesCronJobs?: boolean;
  /** Whether the cluster lets a container sleep before it stops. */
  sleepsBeforeStop?: boolean;
}

/** What the plan has decided for the components and the phases. */
export interface Decisions extends Pick<Surroundings, "sleepsBeforeStop"> {
  /** Set if the members change. */
  membership?: MembershipPlan;
  discards?: boolean;
  restore?: Restore;
  /** The peer URLs in the data go from HTTP to HTTPS, or back. */
  switchesScheme?: boolean;
  /** The file of the snapshot that is saved first. */
  snapshotFirst?: string;
}

export interface LockserverPlan extends EtcdPlan, Decisions {}

export interface LockserverDecision extends DataDecision, Pick<Decisions, "restore"> {
  /** The claims that move to new volumes. */
  moved?: Claim[];
}

/** What the plan has allowed. */
export interface MembershipPlan {
  /** The UIDs of the claims that move to new volumes. */
  moved: string[];
  /** The names of the broken members that are repaired. */
  repaired: string[];
}

/** What the plan has decided about a restore. It discards nothing if an earlier run has already filled the claim. */
export interface Restore {
  /** The image that unpacks the snapshot, and that the members then run. */
  image: string;
  /** There is data to lose, so a new volume is tried first. */
  replacesData: boolean;
  /** Where the members' class makes a volume, if that is known. */
  binding?: "with its pod" | "anywhere";
}
