import { isObject, type Json, type JsonObject, keysOf, member, UNKNOWN } from "../util/json";
import { type Path, parsePath } from "../util/path";

/**
 * `wanted`, with the values of `current` at each `ignoreChanges` path. The engine substitutes the values in state,
 * and writing those would undo whatever somebody has set since the last refresh.
 */
export function keepIgnored(wanted: JsonObject, current: JsonObject, ignored: readonly string[]): JsonObject {
  return ignored.reduce((values, path) => overlay(values, current, parsePath(path)) as JsonObject, wanted);
}

export function isIgnored(path: Path, ignored: readonly string[]): boolean {
  return ignored.some((pattern) => parsePath(pattern).every((segment, i) => segment === "*" || segment === path[i]));
}

function overlay(wanted: Json | undefined, current: Json | undefined, [head, ...rest]: Path): Json | undefined {
  if (head === undefined) return current;
  if (wanted === UNKNOWN) return wanted;
  if (Array.isArray(wanted)) {
    const items = Array.isArray(current) ? current : [];
    return wanted.map((item, i) => (head === "*" || head === i ? (overlay(item, items[i], rest) ?? item) : item));
  }
  if (!isObject(wanted) && !isObject(current)) return wanted;
  const entries = keysOf(wanted, current).map((key) => {
    const value = member(wanted, key);
    return [key, head === "*" || head === key ? overlay(value, member(current, key), rest) : value] as const;
  });
  const kept = entries.filter(([, value]) => value !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}
