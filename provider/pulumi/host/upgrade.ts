// Brings the outputs of each earlier format up to the next. The rest of the code sees only the newest.

import { Refusal } from "../../core/fault";
import { EARLIER_PODS, UNRECORDED_RETENTION, withoutConsent } from "../../core/impact";
import { isObject, type JsonObject, member } from "../../util/json";

export const FORMAT = 4;

/**
 * In format 1, a failed update stored the retention that it was asked for, and nothing tells that from one that was
 * applied. So unfinished outputs lose their consent, which the update that they plan anyway gives back.
 */
function fromFormat1(outputs: JsonObject): JsonObject {
  const { incomplete, __state: stored } = outputs;
  const lost = (typeof incomplete === "string" && incomplete.includes("lost all of its volumes")) || undefined;
  return {
    ...(incomplete ? withoutConsent(outputs) : outputs),
    __state: { ...(isObject(stored) && stored), format: 2, lost },
  };
}

/** Format 2 kept the retention in the state alone, so one update has to carry it to the claims and their disks. */
function fromFormat2(outputs: JsonObject): JsonObject {
  const { incomplete, volumeRetention, __state: stored } = outputs;
  return {
    ...outputs,
    incomplete: incomplete ?? (volumeRetention && UNRECORDED_RETENTION),
    __state: { ...(isObject(stored) && stored), format: 3 },
  };
}

/** The members of format 3 stay in their Service while they stop or join, so one update restarts them. */
function fromFormat3(outputs: JsonObject, type: string): JsonObject {
  const { incomplete, __state: stored } = outputs;
  return {
    ...outputs,
    incomplete: [incomplete, type === "EtcdLockserver" && EARLIER_PODS].filter(Boolean).join("; ") || undefined,
    __state: { ...(isObject(stored) && stored), format: 4 },
  };
}

const UPGRADERS: Record<number, (outputs: JsonObject, type: string) => JsonObject> = {
  1: fromFormat1,
  2: fromFormat2,
  3: fromFormat3,
};

export function upgrade(type: string, outputs: JsonObject): JsonObject {
  const format = member(outputs.__state, "format");
  if (format === FORMAT) return outputs;
  const upgrader = UPGRADERS[Number(format)];
  if (upgrader) return upgrade(type, upgrader(outputs, type));
  throw new Refusal(
    `This ${type}'s state has format ${format}, and this release reads format ${FORMAT} and earlier. Upgrade pulumi-kube-storage.`,
  );
}
