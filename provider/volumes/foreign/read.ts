// Converts the claims back to values.

import type { Values } from "../../core/field";
import type { Goal, Observation } from "../../core/goal";
import { readFields } from "../../core/normalise";
import { namesOf } from "../../core/objects";
import type { Claim } from "../../kube/objects";
import { equal, isObject, type Json, keysOf, member, type StringMap } from "../../util/json";
import { listed } from "../../util/wording";
import { requestOf, sizeOf, tooSmall, withSize } from "../claims";
import { explainFailures, summarise } from "../driver";
import { ATTRIBUTES_CLASS } from "../fields";
import {
  type ClaimsLive,
  hasOtherClass,
  isTooLarge,
  lacksAttributes,
  otherClassOf,
  pathOf,
  SHRINKING,
  settingIn,
  type Volumes,
  volumesIn,
} from "./declared";
import type { Setting } from "./fields";
import { awaitedChanges, explainOpenGrowths } from "./growth";

/** The declared keys, each with the first value that is not the declared one. */
function readMap(declared: Json | undefined, maps: readonly (StringMap | undefined)[]): Json {
  const entries = keysOf(declared).map((key) => {
    const wanted = member(declared, key);
    if (key.endsWith("-"))
      return [key, maps.some((map) => member(map, key.slice(0, -1)) !== undefined) ? undefined : wanted];
    const differing = maps.map((map) => member(map, key)).filter((value) => value !== wanted);
    return [key, differing.length > 0 ? differing[0] : wanted];
  });
  return Object.fromEntries(entries);
}

/** The claims and the template that are below the asked size, the smallest first. */
function smallIn({ asked, bound, moving, template }: Volumes): Claim[] {
  return [...tooSmall([...moving, ...bound], asked), ...(template ? [template] : [])]
    .filter(({ spec }) => requestOf(spec) < requestOf(asked))
    .sort((a, b) => Number(requestOf(a.spec) - requestOf(b.spec)));
}

/** The settings in which a claim or the template differs. The smallest gives the size, and a larger one is no drift. */
function differencesIn(values: Values, volumes: Volumes): [Setting, Json | undefined][] {
  const { asked, claims, bound, moving, template } = volumes;
  const own = template ? [template] : [];
  const settled: Claim[] = [...moving, ...bound, ...own];
  const maps = (["labels", "annotations"] as const).map((part): [Setting, Json] => [
    part,
    readMap(
      settingIn(values, part, volumes),
      [...claims, ...own].map(({ metadata }) => metadata[part]),
    ),
  ]);
  const first = (
    setting: Setting,
    among: Claim[],
    read: (claim: Claim) => Json | undefined,
  ): [Setting, Json | undefined][] => among.slice(0, 1).map((claim) => [setting, read(claim)]);
  return [
    ...first("storage", smallIn(volumes), ({ spec }) => sizeOf(spec)),
    ...first(
      "storageClassName",
      settled.filter((claim) => hasOtherClass(claim, asked)),
      (claim) => otherClassOf(claim, asked) || undefined,
    ),
    ...first(
      ATTRIBUTES_CLASS,
      settled.filter(({ spec }) => lacksAttributes(spec, asked)),
      ({ spec }) => spec[ATTRIBUTES_CLASS],
    ),
    ...maps,
  ];
}

/**
 * A refresh reads the smallest size that it finds. In the middle of a shrink that is the program's new size, which would
 * then look applied, so the larger claims count as having yet to shrink to it.
 */
function asRefreshed({ intent }: Goal, volumes: Volumes): Volumes {
  const [smallest] = smallIn(volumes);
  if (intent !== "refresh" || !smallest) return volumes;
  return { ...volumes, asked: withSize(volumes.asked, sizeOf(smallest.spec)), shrinks: true };
}

/** The settings in which the claims also differ from what was `read`. That may be just what the program now asks for. */
function unevenIn(goal: Goal, read: Values, volumes: Volumes): string[] {
  const again = volumesIn({ ...goal, values: read }, volumes.claims, volumes);
  return differencesIn(read, again)
    .filter(([setting, value]) => !equal(value ?? {}, settingIn(read, setting, volumes) ?? {}))
    .map(([setting]) => `${pathOf(setting, volumes)} is not the same everywhere`);
}

/** `unfinished` holds the work that the resource has left beyond its claims. */
export function readClaims(
  goal: Goal,
  live: ClaimsLive,
  volumes: readonly Volumes[],
  unfinished: readonly string[],
): Omit<Observation, "uid"> {
  const values: Values = structuredClone(goal.values);
  for (const one of volumes) {
    for (const [setting, value] of differencesIn(goal.values, one)) {
      const byTemplate = values[setting];
      if (one.key === undefined) values[setting] = value;
      else if (isObject(byTemplate)) byTemplate[one.key] = value;
    }
  }
  const originals = live.moves.open.flatMap(({ record }) => record?.claim ?? []);
  const largeIn = (one: Volumes): Claim[] =>
    [...one.moving, ...one.bound, ...originals.filter(one.includes), ...(one.template ? [one.template] : [])].filter(
      (claim) => isTooLarge(one, claim),
    );
  const shrinking = volumes.map((one) => asRefreshed(goal, one)).filter((one) => largeIn(one).length > 0);
  const awaited = awaitedChanges(live, volumes);
  const incomplete = [
    ...unfinished,
    ...live.moves.open.map(({ name }) => `the move of ${name} has not ended`),
    ...shrinking.map((one) => `${listed(namesOf(largeIn(one)))} is larger than ${sizeOf(one.asked)}`),
    ...(goal.intent === "refresh" ? volumes.flatMap((one) => unevenIn(goal, values, one)) : []),
    ...summarise(awaited),
  ];
  const sizes = Object.fromEntries(shrinking.map(({ key = "", asked }) => [key, sizeOf(asked)]));
  return {
    values: readFields(goal.table.fields, values),
    facts: shrinking.length > 0 ? { [SHRINKING]: sizes } : undefined,
    incomplete: incomplete.join("; ") || undefined,
    warnings: [
      explainFailures(goal, awaited) ?? [],
      explainOpenGrowths(goal, live, volumes).map(({ text }) => text),
    ].flat(),
  };
}
