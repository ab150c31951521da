import type { FieldTable, Values } from "../../core/field";
import type { Goal, Observation } from "../../core/goal";
import type { Finding } from "../../core/plan";
import type { Hold, Next, Write } from "../../core/step";
import type { ApiType, Claim, ConfigMap, KubeObject, Pod } from "../../kube/objects";
import type { Json, StringMap } from "../../util/json";
import type { ClaimPaths } from "../../volumes/claims";
import type { Storage } from "../../volumes/surroundings";
import type { Restore } from "../snapshots/restore";
import type { DataDecision } from "./data";
import type { Live } from "./live";
import type { MembershipPlan } from "./membership-change";
import type { MemberManager, Roster } from "./roster";

/** The names of a resource's objects, which follow from its values. */
export interface Layout {
  members: { pod: string; claim?: string }[];
  /** The labels on every pod and claim. */
  labels: StringMap;
  companions: { toggle: string; kind: "Service" | "PodDisruptionBudget" | "NetworkPolicy"; name: string }[];
  /** The name of the ConfigMap that holds the roster. */
  roster?: string;
  hasOperatorsStatefulSet?: boolean;
}

/** What to read for `Live.related`. */
export interface RelatedNames {
  /** The labels of the issued Secrets. If this is unset, no Secret is read. */
  secretLabels?: StringMap;
  secrets: string[];
  cronJob: string;
  jobLabels: StringMap;
  claims: string[];
}

/** What the credentials may do beyond the role of the first release. */
export interface Rights {
  /** The credentials are not read-only. */
  writes: boolean;
  forwardsPorts: boolean;
  keepsConfigMaps: boolean;
  labelsPods: boolean;
}

/** What the plan has decided, as far as a backend needs it. */
export interface Decisions<Primary extends KubeObject = KubeObject> {
  /** The primary object as the plan saw it, unless it is discarded. */
  primary?: Primary;
  /**
   * Whether new pods read their peers from the roster. `forced` restarts the members for that, and `allowed` switches
   * them only if they restart anyway.
   */
  seals?: "forced" | "allowed";
  /** Whether the cluster lets a container sleep before it stops. */
  sleepsBeforeStop?: boolean;
  /** Set if the members change. */
  membership?: MembershipPlan;
  discards?: boolean;
  restore?: Restore;
  /** The name of the snapshot that is saved first. */
  snapshotFirst?: string;
}

export interface Surroundings {
  rights?: Rights;
  storage: Storage;
  /** Whether the cluster has the primary object's kind. */
  isServed: boolean;
  servesCronJobs?: boolean;
  sleepsBeforeStop?: boolean;
  sharedClaim?: Claim;
}

export interface Status {
  /** What a controller must do before the pods' status is meaningful. It completes the phrase "waiting for". */
  waitingFor?: string;
  /** The operation fails early if `waitingFor` stays the same for this long. */
  patienceMs?: number;
  /** Pods that do not run the wanted settings. */
  outdated?: Pod[];
  /** Pods that are about to go, however Ready they look. */
  leaving?: Pod[];
}

/** What differs between the ways to run etcd. Volumes, rolling, waiting and ownership are shared. All of it is pure. */
export interface Backend<Primary extends KubeObject = KubeObject> {
  table: FieldTable;
  primaryType: ApiType<Primary>;
  claimPaths: ClaimPaths;
  /** Whether a controller passes a larger size on to the claims. */
  growsOwnClaims: boolean;
  /** How to bring back a member that lost its volume. */
  runbook: string;
  /** What to do about settings that etcd rejects, where an update cannot change them. */
  mendSettings?: string;
  layout(values: Values): Layout;
  /** The name of a claim that all members share. It is the user's, and is never grown or deleted. */
  sharedClaim?(values: Values): string | undefined;

  /** Set where the resource changes etcd's members itself. */
  memberManager?: MemberManager & {
    read(configMap: ConfigMap | undefined): Roster | undefined;
    /** How many members there are, where no roster says. */
    recordedSize(primary: Primary | undefined, claims: readonly Claim[]): number | undefined;
  };

  related?(goal: Goal, live: Live<Primary>): RelatedNames;
  /** Set where the resource saves and restores snapshots. */
  snapshots?: {
    /** Decides what happens to the data. `otherwise` is what would happen without a restore. */
    decide(goal: Goal, live: Live<Primary>, otherwise: DataDecision, around: Surroundings): DataDecision;
    planSnapshot(
      goal: Goal,
      live: Live<Primary>,
      decided: Decisions<Primary>,
    ): { snapshotFirst?: string; findings: Finding[] };
    /** The steps that come before anything is changed. */
    safeguard(goal: Goal, live: Live<Primary>, decided: Decisions<Primary>): Next | undefined;
    /** The steps that fill the first claim, once the old data is gone. */
    seed(goal: Goal, live: Live<Primary>, decided: Decisions<Primary>): Next | undefined;
    /** What to remove after a failure. */
    cleanUp(goal: Goal, live: Live<Primary>): Write[];
  };

  /** The live values, except those of the claims. */
  read(goal: Goal, live: Live<Primary>, primary: Primary): Values;
  /** What has drifted without showing in the values. */
  drift(goal: Goal, live: Live<Primary>, primary: Primary): string[];
  /** Further results of an observation: the next renewal to store in state, and messages for the user. */
  remarks?(goal: Goal, live: Live<Primary>): Pick<Observation, "renewAt" | "overdue" | "warnings" | "notes">;
  /** The part of the primary object from which the pods are made. */
  podSettings(primary: Primary): Json;

  /** Why the objects can never be this resource's, whatever `adopt` says. */
  whyNotAdoptable?(goal: Goal, live: Live<Primary>): string | undefined;
  /** Reasons beyond the claims' own specs why the wanted values would destroy the live data. */
  conflicts?(goal: Goal, live: Live<Primary>): string[];
  /** Refuses or warns before the first write. If the data is discarded, `live` shows what is left after that. */
  review(goal: Goal, live: Live<Primary>, surroundings: Surroundings): Finding[];
  /** The writes to try with a dry run. */
  dryRuns(goal: Goal, live: Live<Primary>, decided: Decisions<Primary>): Write[];

  /** Annotations to keep on a claim. A null removes one. `hasRolled` means that the members run the wanted settings. */
  records?(goal: Goal, live: Live<Primary>, claim: Claim, hasRolled: boolean): Record<string, string | null>;
  /** The write that has to come before any other. */
  announce?(goal: Goal, live: Live<Primary>): Write[];
  /** The writes that come before the primary object's. */
  prepare?(goal: Goal, live: Live<Primary>, decided: Decisions<Primary>): Write[];
  /** The next step towards a primary object that has the wanted values. */
  writePrimary(goal: Goal, live: Live<Primary>, decided: Decisions<Primary>): Next | undefined;
  /** Whether the primary object needs another write, for a later stage than the one that this operation has sent. */
  hasNextStage?(goal: Goal, live: Live<Primary>, sent: Primary): boolean;
  /** The next step towards that stage. It may be a wait only when `hasRolled` is true. */
  advance?(goal: Goal, live: Live<Primary>, hasRolled: boolean): Next | undefined;
  status(goal: Goal, live: Live<Primary>): Status;
  /** The step that restarts an outdated pod. The default deletes it. */
  restart?(goal: Goal, live: Live<Primary>, pod: Pod): Next | undefined;
  /** The writes that come once the members have rolled. */
  tidy?(goal: Goal, live: Live<Primary>): Write[];
  /** For how long to watch finished work, where a controller may yet call for more. */
  holdAtEnd?(goal: Goal, live: Live<Primary>): Hold | undefined;
  /** The next step in removing what the primary object's deletion leaves behind, except pods and claims. */
  removeRest?(goal: Goal, live: Live<Primary>): Next | undefined;
}
