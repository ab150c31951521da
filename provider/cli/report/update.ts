// What the meaning of one step needs to know of the rest of the update.

import type { Values } from "../../core/field";
import { equal } from "../../util/json";
import { getAt } from "../../util/path";
import type { Action, Message, ResourceChange } from "./model";
import type { State, Step } from "./preview";
import type { History } from "./steps";
import { objectsOf, tableOf } from "./subjects";
import { wantedOf } from "./values";

/** A resource that the update changes. */
export type Planned = History & { step: Step; action: Action };

export type Meaning = Pick<
  ResourceChange,
  "action" | "fields" | "notes" | "dataLossKind" | "exposure" | "replacedClaims"
>;

export interface Update {
  /** The state that each resource has now, by URN, as far as the preview shows it. */
  states: Map<string, State>;
  /** The steps that take over an object, by `Kind id`. */
  adopters: Map<string, Step[]>;
  /** The objects that this package manages after the update, as far as the preview shows them. */
  managed(): Set<string>;
  /** The wanted values of the resources that change, by type. */
  wanted: Map<string, Values[]>;
  /** The provider's `info` messages, by URN. */
  noted: Map<string, string[]>;
}

export function updateOf(
  planned: readonly Planned[],
  histories: readonly History[],
  infos: readonly Message[],
): Update {
  let managed: Set<string> | undefined;
  const staying = ({ urn, step, refresh }: History): string[] => {
    const state = step ? step.newState : refresh?.oldState;
    return state && tableOf(urn) ? objectsOf(urn, state) : [];
  };
  const update: Update = {
    states: new Map(),
    adopters: new Map(),
    wanted: new Map(),
    noted: new Map(),
    managed: () => (managed ??= new Set(histories.flatMap(staying))),
  };
  for (const { urn, step, refresh, isPendingDelete } of histories) {
    const state = step ? step.oldState : refresh?.oldState;
    if (state && !isPendingDelete) update.states.set(state.urn ?? urn, state);
  }
  for (const { urn, text } of infos) if (urn) append(update.noted, urn, text);
  const pending = new Set(
    planned.flatMap(({ step, isPendingDelete }) =>
      isPendingDelete ? `${step.urn} ${objectsOf(step.urn, step.oldState)}` : [],
    ),
  );
  for (const one of planned) {
    const { urn, newState } = one.step;
    const table = tableOf(urn);
    if (!table || !newState) continue;
    // A rename that is undone takes back the object whose delete is pending.
    const takesOver = adopts(one) || (isRenamed(one) && pending.has(`${urn} ${objectsOf(urn, newState)}`));
    for (const object of takesOver ? objectsOf(urn, newState) : []) append(update.adopters, object, one.step);
    append(update.wanted, table.type, wantedOf(table, newState));
  }
  return update;
}

function append<T>(lists: Map<string, T[]>, key: string, item: T): void {
  lists.get(key)?.push(item) ?? lists.set(key, [item]);
}

function isRenamed({ step, action }: Planned): boolean {
  return action === "replace" && !equal(step.oldState?.inputs?.name, step.newState?.inputs?.name);
}

export function adopts(planned: Planned): boolean {
  const { step, action } = planned;
  return (action === "create" || isRenamed(planned)) && getAt(step.newState?.inputs, "__context.adopts") === true;
}

export function forgotten(reason: string): Meaning {
  return { action: "forget", fields: [], notes: [reason] };
}
