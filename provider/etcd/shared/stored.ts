// What state keeps about an etcd beside its values, and the upgrades from what earlier releases kept.

import { withdrawnAt } from "../../core/consent";
import type { Recorded } from "../../core/goal";
import { isObject, type JsonObject, type StringMap } from "../../util/json";
import { RETENTION } from "./fields";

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

/** The unfinished work of a resource whose consent is in the state alone, as it was until format 2. */
export const UNRECORDED_RETENTION = "its claims do not record its volumeRetention";

/** The unfinished work of an EtcdLockserver that was written in format 3 or before. */
export const EARLIER_PODS = "its members have the pod settings of an earlier release";

/**
 * In format 1, a failed update stored the retention that it was asked for, and nothing tells that from one that was
 * applied. So unfinished outputs lose their consent, which the update that they plan anyway gives back.
 */
export function fromFormat1(outputs: JsonObject): JsonObject {
  const { incomplete, __state: stored } = outputs;
  const lost = (typeof incomplete === "string" && incomplete.includes("lost all of its volumes")) || undefined;
  return {
    ...(incomplete ? withdrawnAt(RETENTION.data, outputs) : outputs),
    __state: { ...(isObject(stored) && stored), lost },
  };
}

/** Format 2 kept the retention in the state alone, so one update has to carry it to the claims and their disks. */
export function fromFormat2(outputs: JsonObject): JsonObject {
  return { ...outputs, incomplete: outputs.incomplete ?? UNRECORDED_RETENTION };
}

/** A lockserver's members of format 3 stay in their Service while they stop or join, so one update restarts them. */
export function fromFormat3(outputs: JsonObject): JsonObject {
  return { ...outputs, incomplete: [outputs.incomplete, EARLIER_PODS].filter(Boolean).join("; ") };
}
