// From the engine's steps to one history for each resource.

import type { Action } from "./model";
import { isRootStack, type Step } from "./preview";

export interface History {
  urn: string;
  /** What the preview's refresh did. Its old state is the one from before the refresh. */
  refresh?: Step;
  /** What the update would do. Its old state is the one from after the refresh. */
  step?: Step;
  action?: Action;
}

const NO_CHANGE: readonly string[] = [
  "same",
  "read",
  "read-replacement",
  "discard",
  "discard-replaced",
  "remove-pending-replace",
  "diff",
  "extend-parameterize",
];

/** The steps of a replace come in any order, and the first of these tells the most. */
const REPLACE_OPS: readonly string[] = ["replace", "create-replacement", "import-replacement"];

const ACTION_OF = new Map<string, Action>([
  ["create", "create"],
  ["import", "adopt"],
  ["update", "update"],
  ["delete", "delete"],
  ["delete-replaced", "delete"],
]);

export function historiesOf(steps: readonly Step[]): History[] {
  const { refreshes, planned } = splitPhases(steps);
  const refreshOf = new Map(refreshes.map((step) => [step.urn, step]));
  const byUrn = new Map<string, Step[]>();
  for (const step of planned) byUrn.get(step.urn)?.push(step) ?? byUrn.set(step.urn, [step]);
  const histories = [...byUrn].flatMap(([urn, own]) =>
    actionsOf(own).map(({ step, action }): History => {
      // An alias gives a resource a new URN after the refresh.
      const oldUrn = step.oldState?.urn ?? urn;
      const refresh = refreshOf.get(oldUrn);
      refreshOf.delete(oldUrn);
      return { urn, refresh, step, action };
    }),
  );
  return [...histories, ...[...refreshOf].map(([urn, refresh]) => ({ urn, refresh }))];
}

/**
 * Newer engines print a refresh that found something as an `update` or a `delete`. Such a step comes before the
 * program starts, or before another step of the same resource.
 */
function splitPhases(steps: readonly Step[]): { refreshes: Step[]; planned: Step[] } {
  const start = steps.findIndex(({ op, urn }) => op !== "refresh" && op !== "delete" && isRootStack(urn));
  const hasRefresh = steps.some(({ op }) => op === "refresh");
  const last = new Map(steps.map(({ urn, op }, i) => [op === "delete-replaced" ? "" : urn, i]));
  const isRefresh = ({ op, urn }: Step, i: number): boolean =>
    op === "refresh" || ((op === "update" || op === "delete") && ((hasRefresh && i < start) || last.get(urn) !== i));
  return { refreshes: steps.filter(isRefresh), planned: steps.filter((step, i) => !isRefresh(step, i)) };
}

/** Mostly one. A resource can also have the leftover of an earlier replace to delete. */
function actionsOf(steps: readonly Step[]): { step: Step; action?: Action }[] {
  for (const op of REPLACE_OPS) {
    const step = steps.find((candidate) => candidate.op === op);
    if (step) return [{ step, action: "replace" }];
  }
  return steps.map((step) => {
    if (!NO_CHANGE.includes(step.op)) return { step, action: ACTION_OF.get(step.op) ?? "other" };
    return step.op === "same" && losesProtection(step) ? { step, action: "unprotect" } : { step };
  });
}

export function losesProtection({ oldState, newState }: Step): boolean {
  return !!oldState?.protect && !!newState && !newState.protect;
}
