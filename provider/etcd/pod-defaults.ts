import { equal, isObject, type Json } from "../util/json";
import { parseQuantity } from "../util/quantity";

/** What the API server fills in inside an affinity, a toleration or a variable, by the parent's key and its own. */
const DEFAULTS: Record<string, Json> = {
  "fieldRef.apiVersion": "v1",
  "resourceFieldRef.divisor": "0",
  "fileKeyRef.optional": false,
};

/** A part of a pod's spec, without the server's defaults and the empty values that it drops. */
export function withoutPodDefaults(value: Json, parent = ""): Json {
  if (Array.isArray(value)) return value.map((item) => withoutPodDefaults(item));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).flatMap(([key, given]) => {
    const part = key === "divisor" ? String(parseQuantity(given)) : withoutPodDefaults(given ?? null, key);
    const isEmpty = (part === "" && parent !== "matchLabels") || (key === "matchLabels" && equal(part, {}));
    return isEmpty || part === DEFAULTS[`${parent}.${key}`] ? [] : [[key, part] as const];
  });
  return Object.fromEntries(entries);
}
