// A document is a Kubernetes object laid out like the arguments. These functions go between it and the values.

import {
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
import { isSameValue } from "./changes";
import { type Field, type FieldTable, isSent, type Values } from "./field";
import { readFields } from "./normalise";

/** For each shared field, by path, the keys that the program has declared. A field that is no map has the key "*". */
export type DeclaredKeys = Record<string, string[]>;

/** The keys that the values declare, together with those of `earlier` declarations. */
export function declaredKeys(table: FieldTable, values: Values, ...earlier: DeclaredKeys[]): DeclaredKeys {
  const entries = table.fields
    .filter((field) => field.shared)
    .map(({ path, shape }) => {
      const value = getAt(values, path);
      const own = value === undefined || shape.type.startsWith("map") ? keysOf(value) : ["*"];
      return [path, [...new Set([...own, ...earlier.flatMap((keys) => keys[path] ?? [])])].sort()] as const;
    });
  return Object.fromEntries(entries.filter(([, keys]) => keys.length > 0));
}

/**
 * Reads the values back from a live document. `declared` supplies the fields that the cluster does not store, and its
 * spelling is kept wherever the live value means the same.
 */
export function readDocument(table: FieldTable, document: JsonObject, declared: Values, keys: DeclaredKeys): Values {
  const live = readFields(table.fields, document);
  const observed: Values = {};
  for (const field of table.fields) {
    const asked = getAt(declared, field.path);
    const value = field.shared ? declaredPart(getAt(live, field.path), keys[field.path]) : getAt(live, field.path);
    setAt(observed, field.path, !isSent(field) || isSameValue(field, value, asked) ? asked : value);
  }
  return observed;
}

function declaredPart(value: Json | undefined, keys: readonly string[] = []): Json | undefined {
  if (!isObject(value)) return keys.length > 0 ? value : undefined;
  const ours = filterEntries(value, (key) => keys.includes(key));
  return equal(ours, {}) ? undefined : ours;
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
  const observed = readDocument(table, document, wanted, keys);
  const patch: JsonObject = {};
  for (const field of table.fields) {
    const ours = getAt(observed, field.path);
    if (equal(ours, getAt(wanted, field.path))) continue;
    const value = sentValue(field, wanted);
    const isSharedMap = field.shared && isObject(value ?? ours);
    const change = isSharedMap ? mergePatch(ours ?? {}, value ?? {}) : mergePatch(getAt(document, field.path), value);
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
