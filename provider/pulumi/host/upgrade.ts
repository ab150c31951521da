// Brings the outputs of each earlier format up to the next. The rest of the code sees only the newest.

import { Refusal } from "../../core/fault";
import { withoutConsent } from "../../core/impact";
import { isObject, type JsonObject, member } from "../../util/json";

export const FORMAT = 2;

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

const UPGRADERS: Record<number, (outputs: JsonObject) => JsonObject> = { 1: fromFormat1 };

export function upgrade(type: string, outputs: JsonObject): JsonObject {
  const format = member(outputs.__state, "format");
  if (format === FORMAT) return outputs;
  const upgrader = UPGRADERS[Number(format)];
  if (upgrader) return upgrade(type, upgrader(outputs));
  throw new Refusal(
    `This ${type}'s state has format ${format}, and this release reads format ${FORMAT} and earlier. Upgrade pulumi-kube-storage.`,
  );
}
