// Pure comparisons between what is asked of the claims and what they are.

import type { Values } from "../core/field";
import { readFields } from "../core/normalise";
import { CLAIM_FIELDS } from "../etcd/fields";
import type { Claim, ClaimSpec } from "../kube/objects";
import { covers, hasUnknown, type Json, type JsonObject } from "../util/json";
import { getAt, setAt } from "../util/path";
import { bytesOf } from "../util/quantity";
import { quoted } from "../util/wording";

export const SIZE = "resources.requests.storage";

type ClaimPaths = Record<string, string>;

/** The claim spec that the values ask for. */
export function askedSpec(paths: ClaimPaths, values: Values): ClaimSpec {
  const spec: JsonObject = {};
  for (const [path, argument] of Object.entries(paths)) setAt(spec, path, getAt(values, argument));
  return spec as ClaimSpec;
}

export function requestOf(spec: ClaimSpec): bigint {
  return bytesOf(spec.resources?.requests?.storage);
}

export function isBound(claim: Claim): boolean {
  return claim.status?.phase === "Bound";
}

export function tooSmall(claims: readonly Claim[], asked: ClaimSpec): Claim[] {
  return claims.filter((claim) => requestOf(claim.spec) < requestOf(asked));
}

/** Bound claims whose volumes have not reached the asked size. Drivers may round up. */
export function belowCapacity(claims: readonly Claim[], asked: ClaimSpec): Claim[] {
  return claims.filter((claim) => isBound(claim) && bytesOf(claim.status?.capacity?.storage) < requestOf(asked));
}

/** The fields other than the size in which a claim lacks what is asked, each with the claim's own value. */
function mismatches(claim: Claim, asked: ClaimSpec): [path: string, live: Json | undefined][] {
  const live = readFields(CLAIM_FIELDS, claim.spec);
  return CLAIM_FIELDS.filter(({ path }) => {
    const wanted = getAt(asked, path);
    return path !== SIZE && !hasUnknown(wanted) && !covers(getAt(live, path), wanted);
  }).map(({ path }) => [path, getAt(live, path)]);
}

/**
 * Why claims cannot serve the request. One that somebody has grown further is a conflict only for a new resource, or
 * when the program lowers the size: drift must never lead to discarding data.
 */
export function claimConflicts(
  paths: ClaimPaths,
  claims: readonly Claim[],
  { values, previous, defaultClass }: { values: Values; previous?: Values; defaultClass?: string },
): string[] {
  const asked = askedSpec(paths, values);
  const before = previous && askedSpec(paths, previous);
  const sizeCounts = requestOf(asked) > 0n && (!before || requestOf(asked) < requestOf(before));
  const classUnset = asked.storageClassName === undefined && before?.storageClassName !== undefined;
  const conflicts = claims.flatMap((claim) => {
    const found = mismatches(claim, classUnset ? { ...asked, storageClassName: defaultClass } : asked);
    if (sizeCounts && requestOf(claim.spec) > requestOf(asked)) found.push([SIZE, getAt(claim.spec, SIZE)]);
    return found.map(([path, live]) => ({ path, live, name: claim.metadata.name }));
  });
  return conflicts
    .filter(({ path }, i) => conflicts.findIndex((other) => other.path === path) === i)
    .map(({ path, live, name }) => {
      const wanted = JSON.stringify(getAt(asked, path)) ?? "the default";
      return `${paths[path]} asks for ${wanted}, but the claim ${quoted(name)} has ${JSON.stringify(live) ?? "none"}`;
    });
}

/** Writes the claims' real values into `observed`. The smallest claim gives the size, and a larger one is no drift. */
export function observeClaims(paths: ClaimPaths, claims: readonly Claim[], declared: Values, observed: Values): void {
  const asked = askedSpec(paths, declared);
  const actual = new Map(claims.flatMap((claim) => mismatches(claim, asked)));
  const [smallest] = tooSmall(claims, asked).sort((a, b) => Number(requestOf(a.spec) - requestOf(b.spec)));
  if (smallest) actual.set(SIZE, getAt(readFields(CLAIM_FIELDS, smallest.spec), SIZE));
  for (const [path, argument] of Object.entries(paths)) {
    setAt(observed, argument, actual.has(path) ? actual.get(path) : getAt(declared, argument));
  }
}
