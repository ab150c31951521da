// Brings the outputs of each earlier format up to the next. The rest of the code sees only the newest.

import { Refusal } from "../../core/fault";
import { UNRECORDED_RETENTION, withoutConsent } from "../../core/impact";
import { isObject, type JsonObject, member } from "../../util/json";

export const FORMAT = 3;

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

const UPGRADERS: Record<number, (outputs: JsonObject) => JsonObject> = { 1: fromFormat1, 2: fromFormat2 };

export function upgrade(type: string, outputs: JsonObject): JsonObject {
  const format = member(outputs.__state, "format");
  if (format === FORMAT) return outputs;
  const upgrader = UPGRADERS[Number(format)];
  if (upgrader) return upgrade(type, upgrader(outputs));
  throw new Refusal(
    `This ${type}'s state has format ${format}, and this release reads format ${FORMAT} and earlier. Upgrade pulumi-kube-storage.`,
  );
}
