// From the engine's steps to one history for each resource.

import { equal } from "../../util/json";
import type { Action } from "./model";
import { isRootStack, type Preview, type State, type Step } from "./preview";

export interface History {
  urn: string;
  /** What the preview's refresh did. Its old state is the one from before the refresh. */
  refresh?: Step;
  /** What the update would do. Its old state is the one from after the refresh. */
  step?: Step;
  action?: Action;
  /** The step deletes what an earlier replace has left in state, beside the resource that has this URN now. */
  isPendingDelete?: boolean;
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

/** The steps of a replace come in any order. They are listed here from the most informative to the least. */
const REPLACE_OPS: readonly string[] = ["replace", "create-replacement", "import-replacement"];

/** The engine prints these only under `--show-replacement-steps`, and never counts them. */
const REPLACEMENT_STEPS: readonly string[] = ["create-replacement", "delete-replaced"];

const ACTION_OF = new Map<string, Action>([
  ["create", "create"],
  ["import", "adopt"],
  ["update", "update"],
  ["delete", "delete"],
]);

/** `isRefresh` is set if the steps are known to be those of `pulumi refresh`, which under `--target` they do not show. */
export function historiesOf(steps: readonly Step[], isRefresh = false): History[] {
  const { refreshes, planned } = isRefresh ? { refreshes: steps, planned: [] } : splitPhases(steps);
  const refreshOf = new Map(refreshes.filter((step) => !step.oldState?.delete).map((step) => [step.urn, step]));
  const byUrn = new Map<string, Step[]>();
  for (const step of planned.filter(({ op }) => op !== "delete-replaced")) {
    const own = withStoredProtection(step, refreshOf.get(step.urn));
    byUrn.get(step.urn)?.push(own) ?? byUrn.set(step.urn, [own]);
  }
  for (const { urn, oldState } of isRefresh ? [] : [...refreshOf.values()].filter(losesProtection)) {
    if (!byUrn.has(urn)) byUrn.set(urn, [{ op: "same", urn, oldState, newState: { ...oldState, protect: false } }]);
  }
  const histories = [...byUrn].flatMap(([urn, own]) =>
    actionsOf(own).map(({ step, action }): History => {
      // An alias gives a resource a new URN after the refresh.
      const oldUrn = step.oldState?.urn ?? urn;
      const refresh = refreshOf.get(oldUrn);
      refreshOf.delete(oldUrn);
      return { urn, refresh, step, action };
    }),
  );
  const unplanned = [...refreshOf].map(([urn, refresh]) => ({ urn, refresh }));
  const pending = pendingDeletes(refreshes, planned, histories).map(
    (step): History => ({ urn: step.urn, step, action: "delete", isPendingDelete: true }),
  );
  return [...histories, ...unplanned, ...pending];
}

/** Under `--run-program` the refresh applies the new options, so the next step does not show that they changed. */
function withStoredProtection(step: Step, refresh: Step | undefined): Step {
  const isLost = step.oldState && refresh && losesProtection(refresh);
  return isLost ? { ...step, oldState: { ...step.oldState, protect: true } } : step;
}

/** Whether a delete that an earlier update left pending is sure to be among the steps. */
export function showsPendingDeletes(steps: readonly Step[]): boolean {
  // A new stack has none, and a refresh that includes the stack itself visits all that is in state.
  return steps.some(
    ({ op, urn }) => REPLACEMENT_STEPS.includes(op) || (isRootStack(urn) && (op === "create" || op === "refresh")),
  );
}

/**
 * Finds the deletes that earlier updates left pending. Without `--show-replacement-steps`, only a refresh shows them.
 */
function pendingDeletes(refreshes: readonly Step[], planned: readonly Step[], histories: readonly History[]): Step[] {
  if (planned.length === 0) return [];
  if (!planned.some(({ op }) => REPLACEMENT_STEPS.includes(op))) {
    const leftovers = refreshes.filter(({ op, oldState }) => op !== "delete" && oldState?.delete && !oldState.external);
    return leftovers.map(({ urn, oldState }) => ({ op: "delete-replaced", urn, oldState }));
  }
  // Each replace in this update accounts for one `delete-replaced` step. The remaining ones are pending deletes.
  const replaces = histories.flatMap(({ step, action }) => (step && action === "replace" ? [step] : []));
  const replaced = new Map(replaces.map(({ urn, oldState }) => [oldState?.urn ?? urn, oldState]));
  return planned.filter(
    ({ op, urn, oldState }) =>
      op === "delete-replaced" && !(isSame(replaced.get(urn), oldState) && replaced.delete(urn)),
  );
}

function isSame(a: State | null | undefined, b: State | null | undefined): boolean {
  return !!a && !!b && a.id === b.id && equal(a.outputs, b.outputs);
}

/** Newer engines can print a refresh that found something as an `update` or a `delete`, before the program starts. */
function splitPhases(steps: readonly Step[]): { refreshes: Step[]; planned: Step[] } {
  const isRefreshed = steps.some(({ op, urn }) => op === "refresh" && isRootStack(urn));
  const start = steps.findIndex(({ op, urn }) => op !== "refresh" && isRootStack(urn));
  // In a destroy no program starts, and the stack's own delete comes after the others.
  const end = !isRefreshed || steps[start]?.op === "delete" ? 0 : start < 0 ? steps.length : start;
  const isRefresh = ({ op }: Step, i: number): boolean =>
    op === "refresh" || (i < end && (op === "update" || op === "delete"));
  return { refreshes: steps.filter(isRefresh), planned: steps.filter((step, i) => !isRefresh(step, i)) };
}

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

/** Whether the preview has read the cluster, or is of a new stack, which has nothing to read. */
export function hasLookedForDrift(steps: readonly Step[]): boolean {
  return steps.some(({ op, urn }) => op === "refresh" || (op === "create" && isRootStack(urn)));
}

/** Whether every resource that stays as it is has a step, as under `--show-sames`. */
export function listsUnchanged({ steps, changeSummary }: Preview): boolean {
  return (steps ?? []).filter(({ op }) => op === "same").length >= (changeSummary?.same ?? 0);
}

/** Whether the steps are those of `pulumi refresh`, which plans nothing. */
export function isRefreshOnly(histories: readonly History[]): boolean {
  return histories.length > 0 && histories.every(({ step }) => !step);
}
