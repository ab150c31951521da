// Old and new values, from a preview in which secrets are masked.

import { type Change, changesBetween } from "../../core/changes";
import { type Field, type FieldTable, topLevelName, type Values } from "../../core/field";
import type { Impact } from "../../core/impact";
import { readFields } from "../../core/normalise";
import { SIGNATURE } from "../../pulumi/host/secrets";
import {
  equal,
  isObject,
  type Json,
  type JsonObject,
  keysOf,
  mapParts,
  member,
  stringsIn,
  UNKNOWN,
} from "../../util/json";
import { childPath, overlaps, type Path, parsePath, setAt } from "../../util/path";
import { namesCredential, SECRET } from "../credential";
import type { FieldChange } from "./model";
import type { State, Step } from "./preview";

const REPLACING: readonly string[] = ["replace", "discard", "restore"];

export const NOT_KNOWN = "[unknown]";

/** The fields of a state's inputs. A field inside a secret or an unknown value is itself secret or unknown. */
export function valuesOf(table: FieldTable, state: State | null | undefined): Values {
  const values: Values = {};
  const descend = (parent: Json | undefined, key: string): Json | undefined =>
    isSecret(parent) ? SECRET : parent === UNKNOWN ? UNKNOWN : member(parent, key);
  for (const { path, default: fallback, within } of table.fields) {
    const value = withSecretsAs(SECRET, path.split(".").reduce(descend, state?.inputs ?? {}));
    setAt(values, path, value ?? (within ? undefined : fallback));
  }
  return values;
}

/** The values as the provider would plan with them. A masked secret can be any value, just as an unknown one can. */
export function wantedOf(table: FieldTable, state: State): Values {
  return readFields(table.fields, withSecretsAs(UNKNOWN, state.inputs ?? {}) as JsonObject);
}

function isSecret(value: Json | undefined): boolean {
  return value === SECRET || member(value, SIGNATURE) !== undefined;
}

export function withSecretsAs(standIn: string, value: Json | undefined): Json | undefined {
  return isSecret(value) ? standIn : mapParts(value, (part) => withSecretsAs(standIn, part));
}

/** The changes by the field table, and those that only the engine could see, because they are in secrets. */
export function changesIn(table: FieldTable, before: Values, after: Values, step?: Step): Change[] {
  const visible = changesBetween(table, before, after);
  return [...visible, ...(step ? secretChanges(table, after, step, visible) : [])];
}

/** The paths that the option `hideDiffs` names, or has named until now. */
export function hiddenPaths(...steps: (Step | undefined)[]): Path[] {
  const states = steps.flatMap((step) => [step?.oldState, step?.newState]);
  return states.flatMap((state) => state?.hideDiff ?? []).map(parsePath);
}

export function fieldChanges(
  table: FieldTable,
  before: Values,
  after: Values,
  hidden: readonly Path[],
  step?: Step,
  consequences: Impact["consequences"] = {},
): FieldChange[] {
  const changes = changesIn(table, before, after, step);
  const reasons = step?.replaceReasons ?? [];
  const replaces = ({ effect }: Change): boolean => REPLACING.includes(effect);
  // A replace reason that no immutable field explains must come from `replaceOnChanges`.
  const explained = new Set(changes.filter(replaces).map(({ field }) => topLevelName(field)));
  return changes.flatMap((change) => {
    const top = topLevelName(change.field);
    const forcesReplace = explained.has(top) ? replaces(change) : reasons.includes(top);
    const { effect, field } = change;
    // Such a field keeps its value when it is left out, so it has none only if it is turned off.
    const absent = field.kept && change.path === field.path ? false : undefined;
    return leaves(change.path, change.before ?? absent, change.after ?? absent).map(([path, from, to]) => {
      const keys = parsePath(path);
      const isHidden = hidden.some((pattern) => overlaps(keys, pattern)) || namesCredential(String(keys.at(-1)));
      // A value that has just become a secret must not show as the old one.
      const hide = isHidden || field.path === "cluster" || [from, to].some(holdsSecret);
      const show = (value: Json | undefined): Json | undefined =>
        hide && value !== undefined ? SECRET : withUnknownsNamed(value);
      // A consequence that was written for this change may quote its values, so omit it when they are hidden.
      const planned = consequences[field.path];
      const told = planned === undefined && !change.unknown ? field.outcome?.(change.before, change.after) : planned;
      const consequence = told === undefined ? field.consequence : hide ? undefined : (told ?? undefined);
      return { path, effect, before: show(from), after: show(to), forcesReplace, consequence };
    });
  });
}

function secretChanges(table: FieldTable, after: Values, step: Step, visible: readonly Change[]): Change[] {
  const seen = visible.map(({ path }) => parsePath(path));
  return enginePaths(step).flatMap((text): Change[] => {
    const path = parsePath(text);
    const value = path.reduce<Json | undefined>((at, key) => (at === SECRET ? at : partAt(at, key)), after);
    const field = fieldAt(table, path, step.replaceReasons ?? []);
    if (!field || !holdsSecret(value) || seen.some((other) => overlaps(path, other))) return [];
    // The size is secret, but if it forces a replace then it must have shrunk.
    const shrinks = field.effect === "grow" && step.replaceReasons?.includes(topLevelName(field));
    const effect = shrinks ? "discard" : field.effect;
    return [{ field, path: text, effect, before: SECRET, after: SECRET, unknown: false }];
  });
}

/** A secret can cover several fields. If it forces a replace, the one that can do so is meant. */
function fieldAt(table: FieldTable, path: Path, replaceReasons: readonly string[]): Field | undefined {
  const fields = table.fields.filter((field) => field.effect !== "none" && overlaps(path, field.path.split(".")));
  const replacing = replaceReasons.includes(String(path[0]));
  return fields.find(({ effect }) => REPLACING.includes(effect) === replacing) ?? fields[0];
}

/** The paths that the engine says differ, without the provider's own bookkeeping. */
export function enginePaths({ detailedDiff, diffReasons, replaceReasons }: Step): string[] {
  const detailed = keysOf(detailedDiff);
  const covered = new Set(detailed.map((path) => parsePath(path)[0]));
  const topLevel = [...(diffReasons ?? []), ...(replaceReasons ?? [])].filter((key) => !covered.has(key));
  return [...new Set([...detailed, ...topLevel])].filter((path) => !path.startsWith("__")).sort();
}

function partAt(value: Json | undefined, key: string | number): Json | undefined {
  return Array.isArray(value) ? value[Number(key)] : member(value, String(key));
}

export function holdsSecret(value: Json | undefined): boolean {
  return stringsIn(value).includes(SECRET);
}

type Leaf = [path: string, before: Json | undefined, after: Json | undefined];

/** Narrows a change between two objects down to the members that differ. */
function leaves(path: string, before: Json | undefined, after: Json | undefined): Leaf[] {
  if (!isObject(before) || !isObject(after)) return [[path, before, after]];
  return keysOf(before, after)
    .filter((key) => !equal(member(before, key), member(after, key)))
    .flatMap((key) => leaves(childPath(path, key), member(before, key), member(after, key)));
}

function withUnknownsNamed(value: Json | undefined): Json | undefined {
  return value === UNKNOWN ? NOT_KNOWN : mapParts(value, withUnknownsNamed);
}

export function incompleteOf(state: State | null | undefined): string | undefined {
  const incomplete = state?.inputs?.incomplete ?? state?.outputs?.incomplete;
  return typeof incomplete === "string" && incomplete !== "" ? incomplete : undefined;
}
