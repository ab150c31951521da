export type Json = null | boolean | number | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json | undefined;
}

export type StringMap = Record<string, string>;

/** What Pulumi sends in a preview in place of a value that is not known yet, whatever its type. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Own keys only: users' maps may have keys such as `constructor`. */
export function member(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

export function keysOf(...values: (Json | undefined)[]): string[] {
  return [...new Set(values.flatMap((value) => (isObject(value) ? Object.keys(value) : [])))].sort();
}

/** Empty for what is not a list. */
export function itemsOf(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function stringsIn(value: Json | undefined): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** A copy of a list or an object with each part mapped. Any other value stays as it is. */
export function mapParts(
  value: Json | undefined,
  map: (part: Json | undefined, key: string | number) => Json | undefined,
): Json | undefined {
  if (Array.isArray(value)) return value.map((item, i) => map(item, i) ?? null);
  return isObject(value) ? Object.fromEntries(keysOf(value).map((key) => [key, map(value[key], key)])) : value;
}

export function hasUnknown(value: Json | undefined): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).some(hasUnknown) : value === UNKNOWN;
}

export function equal(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => equal(item, b[i]));
  return (
    isObject(a) &&
    isObject(b) &&
    Object.keys(a).every((key) => equal(a[key], member(b, key))) &&
    Object.keys(b).every((key) => b[key] === undefined || Object.hasOwn(a, key))
  );
}

/** Whether `live` holds all that `asked` does, allowing for defaults that the server adds and zeros that it drops. */
export function covers(live: Json | undefined, asked: Json | undefined): boolean {
  if (asked === undefined || asked === null) return true;
  if (Array.isArray(asked)) {
    const items = live ?? [];
    return Array.isArray(items) && items.length === asked.length && asked.every((item, i) => covers(items[i], item));
  }
  if (isObject(asked)) return Object.keys(asked).every((key) => covers(member(live, key), asked[key]));
  return live === asked || (live === undefined && !asked);
}

/** The JSON merge patch that turns `live` into exactly `wanted`, with a null for all that has to go. */
export function mergePatch(live: Json | undefined, wanted: Json | undefined): Json {
  if (!isObject(live) || !isObject(wanted)) return wanted ?? null;
  const changed = keysOf(live, wanted).filter((key) => !equal(member(live, key), member(wanted, key)));
  return Object.fromEntries(changed.map((key) => [key, mergePatch(member(live, key), member(wanted, key))]));
}

/** What a JSON merge patch makes of a value. */
export function applyMergePatch(value: Json | undefined, patch: Json | undefined): Json | undefined {
  if (patch === undefined) return value;
  if (!isObject(patch)) return patch ?? undefined;
  const entries = keysOf(value, patch).map((key) => [key, applyMergePatch(member(value, key), member(patch, key))]);
  return Object.fromEntries(entries.filter(([, part]) => part !== undefined));
}

export function filterEntries<T>(
  map: Record<string, T> | undefined,
  keep: (key: string) => boolean,
): Record<string, T> {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => keep(key)));
}

/** A deep copy as plain JSON. It drops `undefined`, which Pulumi cannot store. */
export function toJson(value: object): JsonObject {
  return JSON.parse(JSON.stringify(value)) as JsonObject;
}

/** Undefined for what is not JSON. The parser's own message quotes the text, which may hold secrets. */
export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return undefined;
  }
}
