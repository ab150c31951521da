// Converts the claims back to values.

import type { Values } from "../../core/field";
import type { Goal, Observation } from "../../core/goal";
import { readFields } from "../../core/normalise";
import { namesOf } from "../../core/objects";
import { type Claim, classNameOf } from "../../kube/objects";
import { isObject, type Json, keysOf, member, type StringMap } from "../../util/json";
import { listed } from "../../util/wording";
import { requestOf, sizeOf, tooSmall } from "../claims";
import { explainFailures, summarise } from "../driver";
import { ATTRIBUTES_CLASS } from "../fields";
import {
  type ClaimsLive,
  hasOtherClass,
  isTooLarge,
  lacksAttributes,
  SHRINKING,
  settingIn,
  type Volumes,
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

/** The settings in which a claim or the template differs. The smallest gives the size, and a larger one is no drift. */
function differencesIn(values: Values, volumes: Volumes): [Setting, Json | undefined][] {
  const { asked, claims, bound, moving, template } = volumes;
  const own = template ? [template] : [];
  const settled: Claim[] = [...moving, ...bound, ...own];
  const small = [...tooSmall([...moving, ...bound], asked), ...own].filter(
    ({ spec }) => requestOf(spec) < requestOf(asked),
  );
  const smallest = small.sort((a, b) => Number(requestOf(a.spec) - requestOf(b.spec))).slice(0, 1);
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
    ...first("storage", smallest, ({ spec }) => sizeOf(spec)),
    ...first(
      "storageClassName",
      settled.filter((claim) => hasOtherClass(claim, asked)),
      classNameOf,
    ),
    ...first(
      ATTRIBUTES_CLASS,
      settled.filter(({ spec }) => lacksAttributes(spec, asked)),
      ({ spec }) => spec[ATTRIBUTES_CLASS],
    ),
    ...maps,
  ];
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
    [...one.moving, ...originals.filter(one.includes), ...(one.template ? [one.template] : [])].filter((claim) =>
      isTooLarge(one, claim),
    );
  const shrinking = volumes.filter((one) => largeIn(one).length > 0);
  const awaited = awaitedChanges(live, volumes);
  const incomplete = [
    ...unfinished,
    ...live.moves.open.map(({ name }) => `the move of ${name} has not ended`),
    ...shrinking.map((one) => `${listed(namesOf(largeIn(one)))} has yet to shrink to ${sizeOf(one.asked)}`),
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
