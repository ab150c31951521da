// The server checks one claim at a time against a ResourceQuota, so we add the claims up to see whether all fit.

import type { Goal } from "../core/goal";
import { type Finding, type Permission, refusal } from "../core/plan";
import { type ClaimSpec, QUOTAS, type ResourceQuota } from "../kube/objects";
import { bytesOf, formatBytes } from "../util/quantity";
import { quoted } from "../util/wording";
import { requestOf } from "./claims";

/** Refuses if going from the claims `before` to those `after` asks for more storage than a quota has left. */
export function checkQuotas(
  { label }: Goal,
  before: readonly ClaimSpec[],
  after: readonly ClaimSpec[],
  quotas: readonly ResourceQuota[] = [],
): Finding[] {
  // A scope selects claims by rules that only the server applies.
  const unscoped = quotas.filter(({ spec }) => !spec?.scopes?.length && !spec?.scopeSelector);
  return unscoped.flatMap(({ metadata, status }) =>
    Object.entries(status?.hard ?? {}).flatMap(([resource, hard]) => {
      const total = (specs: readonly ClaimSpec[]): bigint =>
        specs.filter((spec) => countsTowards(resource, spec)).reduce((sum, spec) => sum + requestOf(spec), 0n);
      const needed = total(after) - total(before);
      const left = bytesOf(hard) - bytesOf(status?.used?.[resource]);
      if (needed <= 0n || needed <= left) return [];
      return refusal(
        `${label} needs ${formatBytes(needed)} more for its claims together, but the ResourceQuota ${quoted(metadata.name)} has ${formatBytes(left > 0n ? left : 0n)} of ${resource} left: it would be an exceeded quota. Raise the quota in an update of its own first, or ask for less.`,
      );
    }),
  );
}

function countsTowards(resource: string, { storageClassName }: ClaimSpec): boolean {
  return ["requests.storage", `${storageClassName}.storageclass.storage.k8s.io/requests.storage`].includes(resource);
}

export const CHECKING_QUOTAS: Permission = { type: QUOTAS, verbs: ["list"] };
