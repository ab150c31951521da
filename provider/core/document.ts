// A document is a Kubernetes object laid out like the arguments. These functions go between it and the values.

import {
  covers,
  equal,
  filterEntries,
  isObject,
  type Json,
  type JsonObject,
  keysOf,
  mergePatch,
  type StringMap,
} from "../util/json";
import { getAt, setAt } from "../util/path";
import { type Field, type FieldTable, isSent, type Values } from "./field";
import { readFields } from "./normalise";

/** For each shared map, by path, the keys that the program has declared. */
export type DeclaredKeys = Record<string, string[]>;

export function declaredKeys(table: FieldTable, values: Values, earlier: DeclaredKeys = {}): DeclaredKeys {
  const entries = table.fields
    .filter((field) => field.shared)
    .map(
      ({ path }) => [path, [...new Set([...keysOf(getAt(values, path)), ...(earlier[path] ?? [])])].sort()] as const,
    );
  return Object.fromEntries(entries.filter(([, keys]) => keys.length > 0));
}

/** The live values, in the same form as the `declared` ones, which also supply what the cluster does not hold. */
export function observeDocument(table: FieldTable, document: JsonObject, declared: Values, keys: DeclaredKeys): Values {
  const live = readFields(table.fields, document);
  const observed: Values = {};
  for (const field of table.fields) {
    const asked = getAt(declared, field.path);
    let value = getAt(live, field.path);
    if (!isSent(field) || (field.defaultedByServer && asked !== undefined && covers(value, asked))) value = asked;
    else if (field.shared && isObject(value)) {
      const ours = filterEntries(value, (key) => keys[field.path]?.includes(key) ?? false);
      value = equal(ours, {}) ? undefined : ours;
    }
    setAt(observed, field.path, value);
  }
  return observed;
}

export function renderDocument(table: FieldTable, values: Values): JsonObject {
  const document: JsonObject = {};
  for (const field of table.fields.filter(isSent)) setAt(document, field.path, sentValue(field, values));
  return structuredClone(document);
}

/**
 * The merge patch that gives a live document the wanted values. Server-side apply would not do: it leaves a field
 * that another manager wrote, which is a perpetual diff.
 */
export function patchDocument(table: FieldTable, document: JsonObject, wanted: Values, keys: DeclaredKeys): JsonObject {
  const observed = observeDocument(table, document, wanted, keys);
  const patch: JsonObject = {};
  for (const field of table.fields) {
    const ours = getAt(observed, field.path);
    if (equal(ours, getAt(wanted, field.path))) continue;
    const value = sentValue(field, wanted);
    const change = field.shared ? mergePatch(ours ?? {}, value ?? {}) : mergePatch(getAt(document, field.path), value);
    setAt(patch, field.path, change);
  }
  return patch;
}

function sentValue(field: Field, values: Values): Json | undefined {
  const value = getAt(values, field.path);
  return field.omitDefault && equal(value, field.default) ? undefined : value;
}

/** A shared map as it should be: the wanted keys, and the live keys that the program never declared. */
export function mergeShared(path: string, live: StringMap | undefined, wanted: Values, keys: DeclaredKeys): StringMap {
  return { ...filterEntries(live, (key) => !keys[path]?.includes(key)), ...(getAt(wanted, path) as StringMap) };
}
