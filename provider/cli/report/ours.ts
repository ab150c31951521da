// What a step means for one of this package's resources. Its `impact` says what happens to data.

import type { ResourceDefinition } from "../../core/definition";
import { namesObject } from "../../core/field";
import type { Impact } from "../../core/impact";
import { readState } from "../../pulumi/host/state";
import { parseUrn } from "../../pulumi/urn";
import { equal, type Json, type JsonObject, UNKNOWN } from "../../util/json";
import { getAt } from "../../util/path";
import { quoted } from "../../util/wording";
import type { State, Step } from "./preview";
import { objectsOf } from "./subjects";
import { adopts, forgotten, type Meaning, type Planned, type Update } from "./update";
import {
  changesIn,
  fieldChanges,
  hiddenPaths,
  holdsSecret,
  incompleteOf,
  valuesOf,
  wantedOf,
  withSecretsAs,
} from "./values";

export function meaningOfOwn(definition: ResourceDefinition, planned: Planned, update: Update): Meaning {
  const { table } = definition;
  const { step, action } = planned;
  const { oldState, newState } = step;
  const unfinished = incompleteOf(oldState);
  const [before, after] = [valuesOf(table, oldState), valuesOf(table, newState)];
  // The edit goes from the old outputs to the new inputs, as in the provider's own `diff` and `delete`.
  const outputs = oldState?.outputs ?? {};
  const impact = definition.impact({
    applied: oldState ? readState(table, withSecretsAs(UNKNOWN, outputs) as JsonObject).applied : undefined,
    wanted: newState ? wantedOf(table, newState) : undefined,
    changes: oldState && newState ? changesIn(table, valuesOf(table, { inputs: outputs }), after, step) : [],
    replaces: action === "replace",
    retainOnDelete: oldState?.retainOnDelete ?? false,
    unfinished: unfinished !== undefined,
    adopts: adopts(planned) || mayAdopt(step),
    others: update.wanted.get(table.type),
    noted: update.noted.get(step.urn),
  });
  if (action === "delete") return ofDelete(planned, impact, update);

  const { notes, dataLoss: dataLossKind, exposure, replacedClaims, consequences } = impact;
  const hidden = hiddenPaths(step);
  if (!oldState) {
    const unnamed = { ...table, fields: table.fields.filter((field) => !namesObject(field)) };
    const settings = fieldChanges(unnamed, before, after, hidden);
    const fields = settings.map(({ path, effect, after }) => ({ path, effect, after, forcesReplace: false }));
    return { action: adopts(planned) ? "adopt" : action, fields, notes, dataLossKind, exposure };
  }
  // If a replacing field turns out to plan an update, drop its standard consequence, which describes a replace.
  const told = Object.values(consequences ?? {});
  const fields = fieldChanges(table, before, after, hidden, step, consequences).map((field) =>
    field.forcesReplace && action !== "replace"
      ? { ...field, forcesReplace: false, consequence: told.find((one) => one === field.consequence) ?? undefined }
      : field,
  );
  const work =
    unfinished && consequences?.incomplete !== null
      ? [`This update has work to finish: ${unfinished.replace(/\.?$/, ".")}`]
      : [];
  return { action, fields, notes: [...work, ...notes], dataLossKind, exposure, replacedClaims };
}

/** While its name or its cluster is unknown, the preview cannot look for the object. */
function mayAdopt({ newState }: Step): boolean {
  return getAt(newState?.inputs, "__context.adopts") === UNKNOWN && Boolean(newState?.inputs?.adopt);
}

function ofDelete({ step, isPendingDelete }: Planned, impact: Impact, update: Update): Meaning {
  const old = step.oldState ?? {};
  if (old.retainOnDelete) return forgotten("It has retainOnDelete, so it stays in the cluster.");
  if (isPendingDelete && hasTakenOver(update.states.get(step.urn), old)) {
    return forgotten("Its successor of the same name has taken the object over, so nothing is deleted.");
  }
  const adopters = objectsOf(step.urn, old).flatMap((object) => update.adopters.get(object) ?? []);
  const nameOf = ({ urn }: Step): string => quoted(parseUrn(urn).name);
  const heir = adopters.find(({ newState }) => isSurelySameCluster(old, newState));
  if (heir) return forgotten(`The resource ${nameOf(heir)} takes it over, so it stays.`);
  const notes = [
    ...impact.notes,
    ...adopters.map((one) => `If the resource ${nameOf(one)} is in the same cluster, it takes this over instead.`),
  ];
  return { action: "delete", fields: [], notes, dataLossKind: impact.dataLoss };
}

/**
 * Whether the successor's token is on the old resource's object, in which case the pending delete does nothing. A
 * create is stored in state only after it has written its token.
 */
function hasTakenOver(successor: State | undefined, old: State): boolean {
  const stored = (key: string): (Json | undefined)[] =>
    [successor, old].map((state) => getAt(state?.outputs, `__state.${key}`));
  const agree = (key: string): boolean => stored(key).every((value, _i, [first]) => value && value === first);
  // Clusters can share a CA and a name, so only a UID shows that both are in the same one.
  return successor?.id === old.id && (agree("uid") || agree("systemUid")) && !agree("token");
}

/** Secret kubeconfigs all look the same in a preview, so they never prove that two resources share a cluster. */
function isSurelySameCluster(old: State, adopter: State | null | undefined): boolean {
  const choice = (state: State | null | undefined): Json =>
    ["cluster", "__context.kubeCluster"].map((path) => getAt(state?.inputs, path) ?? null);
  return equal(choice(old), choice(adopter)) && !holdsSecret(choice(old));
}
