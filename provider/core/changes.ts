import { equal, hasUnknown, isObject, type Json, keysOf, member } from "../util/json";
import { childPath, getAt } from "../util/path";
import { bytesOf } from "../util/quantity";
import { type Effect, type Field, type FieldTable, namesObject, type Values } from "./field";

export interface Change {
  field: Field;
  /** The field's path, followed by the key where the field is a map. */
  path: string;
  effect: Effect;
  before: Json | undefined;
  after: Json | undefined;
  /** The new value is not known yet, so it may turn out to be no change. */
  unknown: boolean;
}

/** Lists the differences between two sets of canonical values, with the effect of each. */
export function changesBetween(table: FieldTable, before: Values, after: Values): Change[] {
  return table.fields
    .filter((field) => field.effect !== "none")
    .flatMap((field) => changesOf(field, getAt(before, field.path), getAt(after, field.path)));
}

function changesOf(field: Field, before: Json | undefined, after: Json | undefined): Change[] {
  if (equal(before, after)) return [];
  const change = (path: string, from: Json | undefined, to: Json | undefined): Change => {
    const unknown = hasUnknown(to);
    const shrinks = field.effect === "grow" && !unknown && (from === undefined || bytesOf(to) < bytesOf(from));
    const effect = shrinks ? "discard" : field.effect === "restore" && to === undefined ? "record" : field.effect;
    return { field, path, effect, before: from, after: to, unknown };
  };
  const byKey = field.shape.type.startsWith("map") && isObject(before ?? {}) && isObject(after ?? {});
  if (!byKey) return [change(field.path, before, after)];
  return keysOf(before, after)
    .filter((key) => !equal(member(before, key), member(after, key)))
    .map((key) => change(childPath(field.path, key), member(before, key), member(after, key)));
}

export function withEffect<T extends { effect: Effect }>(items: readonly T[], ...effects: Effect[]): T[] {
  return items.filter((item) => effects.includes(item.effect));
}

/** Whether the changes name another object altogether. */
export function movesObject(changes: readonly Change[]): boolean {
  return changes.some(({ field }) => namesObject(field));
}

/** Whether two values of a field mean the same to the server. */
export function isSameValue(field: Field, a: Json | undefined, b: Json | undefined): boolean {
  const plain = (value: Json | undefined): Json | undefined =>
    value === undefined || !field.withoutDefaults ? value : field.withoutDefaults(value);
  return equal(plain(a), plain(b));
}

/** A change for a message, such as `reclaimPolicy ("Delete" to "Retain")`. Free-form values are left out. */
function describeChange({ field, path, before, after, unknown }: Change): string {
  if (unknown) return `${path} (not known yet)`;
  if (field.freeForm || typeof before === "object" || typeof after === "object") {
    return `${path} (${before === undefined ? "added" : after === undefined ? "removed" : "changed"})`;
  }
  return `${path} (${JSON.stringify(before) ?? "unset"} to ${JSON.stringify(after) ?? "unset"})`;
}

export function describeChanges(changes: readonly Change[]): string {
  return changes.map(describeChange).join(", ");
}

export function explainRefused(change: Change): string {
  return `${describeChange(change)} cannot be changed. ${change.field.consequence} If it was changed outside Pulumi, declare what it has. If it has never run, remove it from the program, run \`pulumi up\`, delete the object if it is still there, and declare it again.`;
}
