import type { Program } from "../support/description";
import type { Driver } from "../support/driver";
import type { World } from "../support/world";

/** One operation, ready to run on objects of its own. */
export interface Trial {
  /** The stack as it is before the operation. Runs take a copy of it. */
  stack: Driver;
  /** The operation is an `up` of this. An empty program destroys. */
  program: Program;
  /** The API path of the resource's main object. */
  path: string;
  namespace?: string;
  /**
   * A resource with pods reads the same dozen objects after every write. So it may have each read struck only where it
   * is first made, or there and where it directly follows a write. Default: "all".
   */
  struckReads?: "all" | "first and after writes" | "first";
  /** Others' labels on the main object must survive even where it gets a new UID. */
  carriesLabels: boolean;
  /** Except for those written once it is being deleted. Only a finalizer of the provider's own could catch them all. */
  losesLateLabels?: boolean;
  /** What a user has to wait for between a failed run and the next one. */
  awaitRest?(): Promise<void>;
  /** No step may cost etcd its quorum. Only the model can see that. */
  keepsQuorum?: boolean;
  /** Throws unless the cluster shows the operation's result, with nothing lost, left over or wrongly deleted. */
  verify(): Promise<void>;
  cleanUp(): Promise<void>;
}

/** Each call sets up a fresh trial. */
export type Scenario = (world: World) => Promise<Trial>;

/** By operation. */
export type Scenarios = Record<string, Scenario>;

/** Somebody else's label, which no operation may remove. */
export const THEIR_LABEL = { "example.com/theirs": "kept" };
