// Changing bound claims in place: their size and their attributes class.

import { objectName } from "../core/common-fields";
import type { Goal } from "../core/goal";
import { type KubeObject, named, namesOf } from "../core/objects";
import { type Finding, obstacle, warning } from "../core/plan";
import type { Write } from "../core/step";
import { CLAIMS, type Claim, type ClaimSpec, classNameOf } from "../kube/objects";
import type { JsonObject } from "../util/json";
import { formatBytes } from "../util/quantity";
import { listed, quoted } from "../util/wording";
import { askingForMore, belowCapacity, capacityOf, isBound, requestOf, sizeOf, tooSmall } from "./claims";
import { ATTRIBUTES_CLASS } from "./fields";
import { classFor } from "./provisioning";
import type { Storage } from "./surroundings";

/** Admission reads classes from a cache, which may not show yet that expansion was just turned on. */
const CLASS_CACHE_MS = 5000;

function requesting(live: Claim, storage: string | undefined): Write {
  return { verb: "patch", type: CLAIMS, live, patch: { spec: { resources: { requests: { storage } } } } };
}

export function growing(claims: readonly Claim[], asked: ClaimSpec): Write[] {
  const advice = "Raise that limit in an update of its own first, or ask for less.";
  return tooSmall(claims, asked)
    .filter(isBound)
    .map((claim) => ({ ...requesting(claim, sizeOf(asked)), retryMs: CLASS_CACHE_MS, advice }));
}

/**
 * Lowers the request of a claim whose growth has not happened. Kubernetes allows that down to just above the capacity.
 */
export function lowering(claims: readonly Claim[], asked: ClaimSpec): Write[] {
  return belowCapacity(askingForMore(claims, asked), asked).map((claim) => ({
    ...requesting(claim, sizeOf(asked)),
    advice: `Lowering a request needs Kubernetes 1.32, or the feature gate RecoverVolumeExpansionFailure. Without it, declare the ${formatBytes(capacityOf(claim))} that the claim has, or declare its ${sizeOf(claim.spec)} and fix the driver.`,
  }));
}

/** `claims` holds those whose attributes class is to change. */
export function changingAttributes(claims: readonly Claim[], asked: ClaimSpec): Write[] {
  const patch = { spec: { [ATTRIBUTES_CLASS]: asked[ATTRIBUTES_CLASS] ?? null } };
  const advice = `Declare the ${ATTRIBUTES_CLASS} that the claims have, or another one.`;
  return claims.filter(isBound).map((live) => ({ verb: "patch", type: CLAIMS, live, patch, advice }));
}

/** Gives claims the asked size, and those that are `switching` the asked attributes class too. */
export function resizing(claims: readonly Claim[], asked: ClaimSpec, switching: readonly Claim[] = []): Write[] {
  return inOnePatch([...growing(claims, asked), ...lowering(claims, asked), ...changingAttributes(switching, asked)]);
}

/** Joins the patches of each claim. A cloud may allow a disk one change in six hours, so its driver must see both at once. */
export function inOnePatch(writes: readonly Write[]): Write[] {
  const joined = new Map<KubeObject, Write & { verb: "patch" }>();
  for (const write of writes.filter((one) => one.verb === "patch")) {
    const earlier = joined.get(write.live);
    const spec = { ...(earlier?.patch.spec as JsonObject), ...(write.patch.spec as JsonObject) };
    const advice = [earlier?.advice, write.advice].filter(Boolean).join(" ") || undefined;
    joined.set(write.live, { ...earlier, ...write, patch: { spec }, advice });
  }
  return [...joined.values()];
}

/** The dry runs for `resizing`. A growth is tried only where the live class allows it already. */
export function resizingDryRuns(
  claims: readonly Claim[],
  asked: ClaimSpec,
  switching: readonly Claim[],
  { classes }: Storage,
): Write[] {
  const growable = claims.filter((claim) => named(classes ?? [], classNameOf(claim))?.allowVolumeExpansion);
  return [...growing(growable, asked), ...lowering(claims, asked), ...changingAttributes(switching, asked)];
}

/** Checks every claim before any one grows. */
export function checkExpansion(goal: Goal, claims: readonly Claim[], asked: ClaimSpec, storage: Storage): Finding[] {
  const cannot = `${goal.label} cannot grow its volumes`;
  const small = tooSmall(claims, asked);
  // A claim that waits for its first pod may be waiting for this very update, and grows once it is bound.
  const awaitsPod = (claim: Claim): boolean =>
    named(storage.classes ?? [], classNameOf(claim))?.volumeBindingMode === "WaitForFirstConsumer";
  const unbound = namesOf(small.filter((claim) => !isBound(claim) && !awaitsPod(claim)));
  if (unbound.length > 0) {
    const why = `Kubernetes only resizes bound claims, and ${listed(unbound)} ${unbound.length === 1 ? "is" : "are"} not bound`;
    return [obstacle(`${cannot}: ${why}. Run \`kube-storage doctor\` to see why.`)];
  }
  return [...new Set(small.map((claim) => classNameOf(claim)))].flatMap((storageClassName) => {
    if (!storageClassName) return obstacle(`${cannot}: its claims have no StorageClass. Keep the size as it was.`);
    const planned = storage.plannedClasses.findLast(
      (one) => objectName(one).name === storageClassName,
    )?.allowVolumeExpansion;
    const live = classFor({ storageClassName }, storage.classes);
    if (live?.allowVolumeExpansion && planned !== false) return [];
    const why = live ? "does not allow expansion. Set" : "no longer exists. Create it again, with";
    const text = `${cannot}: the StorageClass ${quoted(storageClassName)} ${why} allowVolumeExpansion: true on it, which works in the same update.`;
    return obstacle(text, Boolean(planned));
  });
}

/** Says what becomes of each claim that asks for more than is declared. */
export function explainLargerClaims({ label }: Goal, claims: readonly Claim[], asked: ClaimSpec): Finding[] {
  return askingForMore(claims, asked).map((claim) => {
    const [request, capacity] = [sizeOf(claim.spec), capacityOf(claim)];
    const state = `${label}: the claim ${claim.metadata.name} asks for ${request} and has ${formatBytes(capacity)}.`;
    if (capacity < requestOf(asked)) return warning(`${state} Its request is lowered to ${sizeOf(asked)}.`);
    if (capacity >= requestOf(claim.spec)) {
      return warning(
        `${state} It grew beyond the declared size and cannot shrink, so it stays as it is. Declare the larger size.`,
      );
    }
    return warning(
      `${state} It keeps its data. Kubernetes cannot take that request back, so the volume still grows if its driver recovers.`,
    );
  });
}
