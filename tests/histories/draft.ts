// The program that a history edits.

import { canonical } from "../model/json";
import type { Program } from "../support/description";
import type { Change } from "./moves";
import type { Subject } from "./subjects";

export interface Draft {
  resource: string;
  aliases: string[];
  removed: boolean;
  /** The arguments, by path. */
  values: Record<string, any>;
}

export const withValues = (draft: Draft, values: object): Draft => ({
  ...draft,
  values: { ...draft.values, ...values },
});
export const objectNameOf = (draft: Draft): string => draft.values["metadata.name"];
export const deletesVolumes = (draft: Draft) => draft.values.volumeRetention === "Delete";
export const deletesSnapshots = (draft?: Draft) => draft?.values.backup?.volumeRetention === "Delete";
export const withId = <T>(value: T, id: string): T => JSON.parse(JSON.stringify(value).replaceAll("$id", id));

export function renamed(draft: Draft, resource: string, how: Extract<Change, { move: "rename" }>["with"]): Draft {
  const aliases = how === "alias" ? [...draft.aliases, draft.resource] : [];
  return { ...withValues(draft, how === "adopt" ? { adopt: true } : {}), resource, aliases };
}

/** The paths of the values with which the members never start. */
export function breakingPaths({ fields }: Subject, { values }: Draft) {
  return fields.filter(({ path, breaking }) => breaking?.includes(values[path])).map(({ path }) => path);
}

/** Whether two drafts declare the same thing for the same resource, which `later` may know by an alias. */
export function isSame(earlier: Draft, later: Draft) {
  const meaning = ({ values }: Draft) =>
    canonical(Object.fromEntries(Object.entries(values).filter(([path, value]) => value !== null && path !== "adopt")));
  const isOneResource = [later.resource, ...later.aliases].includes(earlier.resource);
  return isOneResource && earlier.removed === later.removed && meaning(earlier) === meaning(later);
}

export function programOf({ type }: Subject, draft: Draft, timeout: string): Program {
  if (draft.removed) return {};
  const args = {};
  for (const [path, value] of Object.entries(draft.values).filter(([, one]) => one !== null)) {
    const keys = path.split(".");
    let parent = args;
    for (const key of keys.slice(0, -1)) parent = parent[key] ??= {};
    parent[keys[keys.length - 1]] = value;
  }
  const aliases = draft.aliases.length > 0 ? draft.aliases.map((name) => ({ name })) : undefined;
  const customTimeouts = { create: timeout, update: timeout, delete: "90s" };
  return { [draft.resource]: { type, args, options: { aliases, customTimeouts } } };
}
