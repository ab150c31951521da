import type { Program } from "../support/description";
import type { Driver } from "../support/driver";

/** One operation, ready to run on objects of its own. */
export interface Trial {
  /** The stack as it is before the operation. */
  stack: Driver;
  /** The operation is an `up` of this. An empty program destroys. */
  program: Program;
  /** The API path of the resource's main object. */
  path: string;
  /** Others' labels on the main object must survive even where it gets a new UID. */
  carriesLabels: boolean;
  /** Throws unless the cluster shows the operation's result, with nothing lost, left over or wrongly deleted. */
  verify(): Promise<void>;
  cleanUp(): Promise<void>;
}

/** By operation. Each call sets up a fresh trial. */
export type Scenarios = Record<string, () => Promise<Trial>>;

/** Somebody else's label, which no operation may remove. */
export const THEIR_LABEL = { "example.com/theirs": "kept" };
