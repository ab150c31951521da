import type { Recorded } from "../../core/goal";
import type { StringMap } from "../../util/json";

/** What state keeps about an etcd's data. The keys are a stored format. */
export type EtcdFacts = {
  /** The UIDs of the claims that hold the data, by name. */
  claims?: StringMap;
  /** The names of the claims that removed members have left. */
  surplusClaims?: string[];
  /** Every volume is gone, and the user has not accepted that yet. */
  lost?: boolean;
  /** The names of the claims whose members have to join again. */
  repairs?: string[];
  /** A move to new volumes has begun and has not ended. */
  moving?: boolean;
};

export function factsOf(recorded: Recorded | undefined): EtcdFacts {
  return recorded?.facts ?? {};
}
