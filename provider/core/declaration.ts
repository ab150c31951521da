// An update that is killed leaves nothing in state. So the primary object itself records which keys the program
// declared and which values are secret, in the same write that sets them.

import { filterEntries, isObject, type Json, keysOf, member, parseJson, type StringMap, stringsIn } from "../util/json";
import { getAt } from "../util/path";
import { type DeclaredKeys, declaredKeys } from "./document";
import type { Goal } from "./goal";
import { isAdoption, MARK_PREFIX, type Marked, ownershipOf, withMarks } from "./ownership";

const DECLARATION_MARK = `${MARK_PREFIX}declared`;

/** Repeats the argument that lets the data go, on the primary object and on the claims. */
export const RETENTION_MARK = `${MARK_PREFIX}retention`;

/** The annotations of a primary object, with the ownership marks and this record. */
export function withPrimaryMarks(annotations: StringMap | undefined, goal: Goal): StringMap {
  const keys = declaredKeys(goal.table, goal.values);
  const secrets = goal.secrets.filter((path) => !/^cluster\b/.test(path));
  const retention = goal.table.retention?.data && getAt(goal.values, goal.table.retention.data);
  const others = {
    ...filterEntries(annotations, (key) => key !== DECLARATION_MARK),
    ...(typeof retention === "string" && { [RETENTION_MARK]: retention }),
  };
  const isEmpty = keysOf(keys).length === 0 && secrets.length === 0;
  return withMarks(isEmpty ? others : { ...others, [DECLARATION_MARK]: JSON.stringify({ keys, secrets }) }, goal.owner);
}

/**
 * The annotation that records more secret paths on an object. It is written before those secrets reach other objects.
 */
export function secretPathsMark(object: Marked, { keys }: Goal, paths: readonly string[]): StringMap | undefined {
  const recorded = secretsOn(object);
  const added = paths.filter((path) => !recorded.includes(path));
  return added.length > 0
    ? { [DECLARATION_MARK]: JSON.stringify({ keys, secrets: [...recorded, ...added] }) }
    : undefined;
}

/** The paths of the object's values that are secrets, whoever wrote them. */
export function secretsOn(object: Marked | undefined): string[] {
  return stringsIn(member(recordOn(object), "secrets"));
}

/** The goal, with the keys that an earlier run of the same resource declared. */
export function withRecordedKeys(goal: Goal, primary: Marked | undefined): Goal {
  if (!primary || isAdoption(ownershipOf(primary, goal.owner))) return goal;
  return { ...goal, keys: declaredKeys(goal.table, {}, goal.keys, recordedKeys(primary)) };
}

export function recordedKeys(object: Marked): DeclaredKeys {
  const recorded = member(recordOn(object), "keys");
  return isObject(recorded)
    ? Object.fromEntries(keysOf(recorded).map((path) => [path, stringsIn(recorded[path])]))
    : {};
}

function recordOn(object: Marked | undefined): Json | undefined {
  return readJsonMark(object, DECLARATION_MARK);
}

/** An annotation that holds JSON. Anybody can edit it, so one that does not parse counts as absent. */
export function readJsonMark(object: Marked | undefined, key: string): Json | undefined {
  const text = object?.metadata.annotations?.[key];
  return text === undefined ? undefined : (parseJson(text) ?? undefined);
}
