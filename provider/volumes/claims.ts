// Comparisons between what is asked of the claims and what they are.

import { withEffect } from "../core/changes";
import type { Values } from "../core/field";
import type { Goal } from "../core/goal";
import { readFields } from "../core/normalise";
import { BETA_CLASS, type Claim, type ClaimSpec, classNameOf } from "../kube/objects";
import { covers, hasUnknown, type Json, type JsonObject } from "../util/json";
import { getAt, setAt } from "../util/path";
import { bytesOf } from "../util/quantity";
import { quoted } from "../util/wording";
import { ATTRIBUTES_CLASS, CLAIM_FIELDS, SIZE } from "./fields";

/** For each field of a claim's spec that a resource sets, its path among the arguments. */
export type ClaimPaths = Record<string, string>;

/** The claim spec that the values ask for. */
export function askedSpec(paths: ClaimPaths, values: Values): ClaimSpec {
  const spec: JsonObject = {};
  for (const [path, argument] of Object.entries(paths)) setAt(spec, path, getAt(values, argument));
  return spec as ClaimSpec;
}

export function sizeOf(spec: ClaimSpec): string | undefined {
  return spec.resources?.requests?.storage;
}

export function requestOf(spec: ClaimSpec): bigint {
  return bytesOf(sizeOf(spec));
}

/** The claim's capacity. For an unbound claim this is its request, which is what it will get. */
export function capacityOf({ spec, status }: Claim): bigint {
  return bytesOf(status?.capacity?.storage ?? sizeOf(spec));
}

export function isBound(claim: Claim): boolean {
  return claim.status?.phase === "Bound";
}

/** The claim's spec, with the class that Kubernetes goes by. */
export function effectiveSpec(claim: Claim): ClaimSpec {
  return { ...claim.spec, storageClassName: classNameOf(claim) };
}

/** The claim or template with this class, set wherever it names one now. */
export function withClass(claim: Claim, name: string | undefined): Claim {
  if (name === undefined || name === classNameOf(claim)) return claim;
  const { metadata, spec } = claim;
  if (metadata.annotations?.[BETA_CLASS] === undefined) return { ...claim, spec: { ...spec, storageClassName: name } };
  return {
    ...claim,
    metadata: { ...metadata, annotations: { ...metadata.annotations, [BETA_CLASS]: name } },
    spec: { ...spec, storageClassName: spec.storageClassName && name },
  };
}

export function withSize(spec: ClaimSpec, storage: string | undefined): ClaimSpec {
  return storage === undefined ? spec : { ...spec, resources: { ...spec.resources, requests: { storage } } };
}

/** The claims that have to ask for more. One that is bound to a volume of the asked size or more does not. */
export function tooSmall(claims: readonly Claim[], asked: ClaimSpec): Claim[] {
  return claims.filter((claim) => requestOf(claim.spec) < requestOf(asked) && capacityOf(claim) < requestOf(asked));
}

export function askingForMore(claims: readonly Claim[], asked: ClaimSpec): Claim[] {
  return requestOf(asked) > 0n ? claims.filter((claim) => requestOf(claim.spec) > requestOf(asked)) : [];
}

/** Bound claims whose volumes have not reached the asked size. Drivers may round up. */
export function belowCapacity(claims: readonly Claim[], asked: ClaimSpec): Claim[] {
  return claims.filter((claim) => isBound(claim) && capacityOf(claim) < requestOf(asked));
}

/**
 * The claims whose attributes class differs from the declared one. The field is ignored until the program declares it.
 */
export function withOtherAttributes(paths: ClaimPaths, { values, keys }: Goal, claims: readonly Claim[]): Claim[] {
  const asked = askedSpec(paths, values)[ATTRIBUTES_CLASS];
  if (!keys[paths[ATTRIBUTES_CLASS] ?? ""] || hasUnknown(asked)) return [];
  return claims.filter(({ spec }) => (spec[ATTRIBUTES_CLASS] || undefined) !== asked);
}

/** The immutable fields in which a claim lacks what is asked, each with the claim's own value. */
function mismatches(claim: Claim, asked: ClaimSpec): [path: string, live: Json | undefined][] {
  const live = readFields(CLAIM_FIELDS, effectiveSpec(claim));
  return withEffect(CLAIM_FIELDS, "discard")
    .filter(({ path }) => !hasUnknown(getAt(asked, path)) && !covers(getAt(live, path), getAt(asked, path)))
    .map(({ path }) => [path, getAt(live, path)]);
}

/**
 * Lists the ways in which the claims cannot satisfy the requested spec. A volume that is too large counts only for a
 * new resource, or when the program lowers a size that it has applied. That way, neither drift nor undoing a failed
 * growth can lead to discarding data.
 */
export function claimConflicts(
  paths: ClaimPaths,
  goal: Goal,
  claims: readonly Claim[],
  { defaultClass, isMoving }: { defaultClass?: string; isMoving?: boolean } = {},
): string[] {
  const asked = askedSpec(paths, goal.values);
  const before = goal.applied && askedSpec(paths, goal.applied.values);
  const sizeCounts = !before || requestOf(asked) < requestOf(before);
  const larger = askingForMore(sizeCounts ? claims : [], asked).filter((claim) => capacityOf(claim) > requestOf(asked));
  const classUnset = asked.storageClassName === undefined && (before?.storageClassName !== undefined || isMoving);
  const conflicts = claims.flatMap((claim) => {
    const found = mismatches(claim, classUnset ? { ...asked, storageClassName: defaultClass } : asked);
    if (larger.includes(claim)) found.push([SIZE, claim.status?.capacity?.storage ?? sizeOf(claim.spec)]);
    return found.map(([path, live]) => ({ path, live, name: claim.metadata.name }));
  });
  return conflicts
    .filter(({ path }, i) => conflicts.findIndex((other) => other.path === path) === i)
    .map(({ path, live, name }) => {
      const wanted = JSON.stringify(getAt(asked, path)) ?? "the default";
      return `${paths[path]} asks for ${wanted}, but the claim ${quoted(name)} has ${JSON.stringify(live) ?? "none"}`;
    });
}

/**
 * Returns the values, with the claims' live settings wherever those do not satisfy the declared ones. The size is that
 * of the smallest claim, and a claim that is larger than declared is not drift.
 */
export function readClaims(paths: ClaimPaths, goal: Goal, claims: readonly Claim[], read: Values): Values {
  const asked = askedSpec(paths, goal.values);
  const actual = new Map(claims.flatMap((claim) => mismatches(claim, asked)));
  const [smallest] = tooSmall(claims, asked).sort((a, b) => Number(requestOf(a.spec) - requestOf(b.spec)));
  if (smallest) actual.set(SIZE, getAt(readFields(CLAIM_FIELDS, smallest.spec), SIZE));
  const [other] = withOtherAttributes(paths, goal, claims);
  if (other) actual.set(ATTRIBUTES_CLASS, other.spec[ATTRIBUTES_CLASS]);
  const values = structuredClone(read);
  for (const [path, argument] of Object.entries(paths)) {
    setAt(values, argument, actual.has(path) ? actual.get(path) : getAt(goal.values, argument));
  }
  return values;
}
