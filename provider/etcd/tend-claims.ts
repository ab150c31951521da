// The writes to claims that exist: marking and growing.

import { marksOf } from "../core/ownership";
import { amend, annotationPatch } from "../kube/amend";
import { ApiError, Forbidden } from "../kube/errors";
import { CLAIMS, type Claim, type ClaimSpec } from "../kube/objects";
import { waitUntil } from "../kube/wait";
import type { Operation } from "../operation";
import type { JsonObject, StringMap } from "../util/json";
import { isBound, tooSmall } from "../volumes/claims";

/** Admission reads classes from a cache, which may not show yet that expansion was just turned on. */
const CLASS_CACHE_MS = 5000;

export async function markClaims(
  { api, claimant }: Operation,
  claims: readonly Claim[],
  records?: StringMap,
): Promise<void> {
  for (const claim of claims)
    await amend(api, CLAIMS, claim, (live) => annotationPatch(live, { ...marksOf(claimant), ...records }));
}

export async function growClaims(
  { api, deadline }: Operation,
  claims: readonly Claim[],
  asked: ClaimSpec,
): Promise<void> {
  const patchFor = (live: Claim): JsonObject =>
    tooSmall([live], asked).length > 0 ? { spec: { resources: { requests: asked.resources?.requests } } } : {};
  for (const claim of tooSmall(claims, asked).filter(isBound)) {
    let refusal: unknown;
    const grown = await waitUntil(Math.min(Date.now() + CLASS_CACHE_MS, deadline), () =>
      amend(api, CLAIMS, claim, patchFor).then(
        () => true,
        (error: unknown) => {
          if (!(error instanceof ApiError) || error instanceof Forbidden || error.status !== 403) throw error;
          refusal = error;
          return false;
        },
      ),
    );
    if (!grown) throw refusal;
  }
}
