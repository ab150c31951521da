import { isObject, type Json, type JsonObject, keysOf, member, stringsIn, UNKNOWN } from "../util/json";
import { childPath, getAt, keysAlong, setAt } from "../util/path";
import type { Fault } from "./fault";
import type { Field, FieldTable, Values } from "./field";
import { canonical, unknownField } from "./shape";

export interface Normalised {
  values: Values;
  faults: Fault[];
}

/** Validates arguments, all at once, and gives their canonical form with the defaults filled in. */
export function normalise(table: FieldTable, args: JsonObject): Normalised {
  const paths = table.fields.map((field) => field.path.split("."));
  const faults = strayFields(args, "", paths);
  const values = readFields(table.fields, args, faults);
  for (const field of table.fields.filter((candidate) => applies(candidate, values))) {
    const { path, required } = field;
    if (required && getAt(values, path) === undefined) faults.push({ path, message: `is required. ${required.fix}` });
  }
  return { values, faults: [...faults, ...(table.crossCheck?.(values) ?? [])] };
}

/** The canonical values of the fields in any document: arguments, stored outputs or a live object. */
export function readFields(fields: readonly Field[], document: JsonObject, faults: Fault[] = []): Values {
  const values: Values = {};
  for (const field of fields) {
    const given = keysAlong(field.path).reduce<Json | undefined>(memberOrUnknown, document);
    setAt(values, field.path, canonical(field.shape, given, field.path, faults));
  }
  for (const field of fields.filter((candidate) => applies(candidate, values))) {
    const isDue = field.default !== undefined && getAt(values, field.path) === undefined;
    if (isDue) setAt(values, field.path, structuredClone(field.default));
  }
  return values;
}

/** The text that messages must not repeat. */
export function freeFormText(table: FieldTable, values: Values): string[] {
  return table.fields.filter((field) => field.freeForm).flatMap((field) => stringsIn(getAt(values, field.path)));
}

function applies({ within }: Field, values: Values): boolean {
  return within === undefined || getAt(values, within) !== undefined;
}

export function memberOrUnknown(parent: Json | undefined, key: string): Json | undefined {
  return parent === UNKNOWN ? UNKNOWN : member(parent, key);
}

function strayFields(value: Json | undefined, path: string, below: string[][]): Fault[] {
  if (value === undefined || value === null || value === UNKNOWN || below.some((rest) => rest.length === 0)) return [];
  if (!isObject(value)) return [{ path, message: "must be an object." }];
  const names = [...new Set(below.map(([name = ""]) => name))];
  return keysOf(value).flatMap((key) => {
    const inside = below.filter(([name]) => name === key).map((rest) => rest.slice(1));
    if (inside.length > 0) return strayFields(value[key], childPath(path, key), inside);
    return (value[key] ?? null) === null ? [] : [{ path: childPath(path, key), message: unknownField(key, names) }];
  });
}
