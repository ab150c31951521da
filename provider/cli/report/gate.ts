// What `--fail-on` makes of a report. A gate that cannot tell does not pass.

import { GATES, type Report } from "./model";
import type { Preview } from "./preview";
import { hasLookedForDrift, listsUnchanged, showsPendingDeletes } from "./steps";

export const CONDITIONS = [...GATES, "drift"] as const;
export type Condition = (typeof CONDITIONS)[number];

/** A refresh plans nothing, so the data that it finds lost is drift. */
export function defaultConditions({ refreshOnly }: Report): Condition[] {
  return refreshOnly ? ["drift"] : ["data-loss"];
}

export function tripped(conditions: readonly Condition[], { drift, labels }: Report): Condition[] {
  return conditions.filter((condition) => (condition === "drift" ? drift.length > 0 : labels.includes(condition)));
}

const USE_PREVIEW = 'Run "kube-storage preview", which gives Pulumi the right flags.';

/** Why a preview that somebody else made could hide one of the conditions. */
export function blindSpots(conditions: readonly Condition[], preview: Preview, { refreshOnly }: Report): string[] {
  const steps = preview.steps ?? [];
  const asks = (...some: Condition[]): boolean => some.some((condition) => conditions.includes(condition));
  if (refreshOnly) {
    const isForPlan = conditions.length > 0 && !asks("drift");
    return isForPlan ? [`This is a refresh, so it cannot show what an update would do. ${USE_PREVIEW}`] : [];
  }
  if (asks("drift", "data-loss") && !hasLookedForDrift(steps)) {
    const hidden = asks("data-loss") ? "an etcd that has lost its volumes" : "drift";
    return [`The preview has no refresh, so it cannot show ${hidden}. ${USE_PREVIEW}`];
  }
  if (asks("delete", "data-loss") && !showsPendingDeletes(steps)) {
    return [`The preview may leave out a delete that an earlier update left pending. ${USE_PREVIEW}`];
  }
  if (asks("drift") && !listsUnchanged(preview)) {
    return [
      `The preview was made without --show-sames, so it leaves out drift that matches the program. ${USE_PREVIEW}`,
    ];
  }
  return [];
}
