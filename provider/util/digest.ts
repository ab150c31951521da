import { createHash } from "node:crypto";
import { isObject, type Json, keysOf } from "./json";

/** A short hash of a value, whatever the order of its keys. */
export function digestOf(value: Json): string {
  const text = JSON.stringify(value, (_key, part: Json) =>
    isObject(part) ? Object.fromEntries(keysOf(part).map((key) => [key, part[key]])) : part,
  );
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}
