import type { FieldTable, Values } from "../core/field";
import type { ApiType, Claim, KubeObject, Pod } from "../kube/objects";
import type { Operation } from "../operation";
import type { StringMap } from "../util/json";
import type { Stage } from "./stage";

export interface Layout {
  /** A member without a claim keeps no data of its own. */
  members: { pod: string; claim?: string }[];
  /** On every pod and claim. */
  labels: StringMap;
}

export interface Member {
  name: string;
  claimName?: string;
  pod?: Pod;
  claim?: Claim;
}

/** One look at the cluster. */
export interface Live<T extends KubeObject = KubeObject> {
  anchor?: T;
  members: Member[];
  /** Those of the members. */
  claims: Claim[];
  /** Claims and pods that carry the labels but belong to no wanted member. */
  surplusClaims: Claim[];
  surplusPods: Pod[];
}

export interface Status {
  /** What a controller has yet to do before the pods say anything, as the end of "waiting for". */
  waitingFor?: string;
  /** Give up early if it stays so for this long. */
  patienceMs?: number;
  /** Pods that do not run the wanted settings. */
  outdated?: Pod[];
  /** Pods that are about to go, however Ready they look. */
  leaving?: Pod[];
}

/** What differs between the ways to run etcd. Volumes, rolling, waiting and ownership are shared. */
export interface Flavour<T extends KubeObject = KubeObject> {
  table: FieldTable;
  anchor: ApiType<T>;
  /** For each field of a claim's spec that the resource sets, its path among the arguments. */
  claimPaths: Record<string, string>;
  /** Whether a controller passes a larger size on to the claims. */
  growsOwnClaims: boolean;
  /** How to bring back a member that lost its volume. */
  runbook: string;
  layout(values: Values): Layout;
  /** The live values, except those of the claims, and any drift that they cannot show. */
  observe(operation: Operation, live: Live<T>, anchor: T): Promise<{ values: Values; drift: string[] }>;
  /** Refuses an anchor that some other controller owns, before any talk of adopting it. */
  refuseOwned?(operation: Operation, live: Live<T>): void;
  /** Reasons beyond the claims' own specs why the wanted values would destroy the live data. */
  conflicts?(operation: Operation, live: Live<T>): Promise<string[]>;
  /** Refuses or warns. Runs for the preview, and again before the first write. `live` is empty if the data is discarded. */
  judge(operation: Operation, live: Live<T>, stage: Stage): Promise<void>;
  /** Annotations to keep on the claims. `settled` means that the members run the wanted settings. */
  records?(operation: Operation, live: Live<T>, settled: boolean): StringMap;
  /** Tries the writes with a dry run. With an empty `live` it tries creating, whatever exists. */
  dryRun(operation: Operation, live: Live<T>): Promise<void>;
  write(operation: Operation, live: Live<T>): Promise<void>;
  status(operation: Operation, live: Live<T>): Promise<Status>;
  restart?(operation: Operation, pod: Pod): Promise<void>;
  /** Runs once the members have settled. */
  tidy?(operation: Operation, live: Live<T>): Promise<void>;
  /** Deletes what the anchor's deletion leaves behind, except pods and claims. */
  removeExtras?(operation: Operation): Promise<void>;
}
