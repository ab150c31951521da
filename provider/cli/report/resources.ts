// What each planned step means.

import type { ResourceDefinition } from "../../core/definition";
import type { Values } from "../../core/field";
import type { Impact } from "../../core/impact";
import { equal, type Json } from "../../util/json";
import { getAt, parsePath } from "../../util/path";
import { listed, quoted } from "../../util/wording";
import { appliedOf, wantedOf } from "./edit";
import { ACTIONS, type Action, type ResourceChange } from "./model";
import { isRootStack, parseUrn, type State, type Step } from "./preview";
import { type History, losesProtection } from "./steps";
import { definitionAt, kindOf, NAME_PATHS, objectsOf, subjectOf, tableOf } from "./subjects";
import { changesIn, enginePaths, fieldChanges, valuesOf } from "./values";

type Planned = { step: Step; action: Action };
type Meaning = Pick<ResourceChange, "action" | "fields" | "notes"> & { dataLoss?: boolean };

/** What one step's meaning needs to know of the others. */
interface Whole {
  /** The steps that take over an object, by `Kind id`. */
  adopters: Map<string, Step[]>;
  /** The objects that this package manages after the update, as far as the preview shows them. */
  managed(): Set<string>;
  /** The wanted values of the resources that change, by type. */
  wanted: Map<string, Values[]>;
}

const HOLDS_DATA =
  /^kubernetes:(core\/v1:PersistentVolume(Claim)?|planetscale\.com\/v2:(EtcdLockserver|VitessCluster))$/;

export function resourceChanges(histories: readonly History[]): ResourceChange[] {
  const all = histories.flatMap(({ step, action }) => (step && action ? [{ step, action }] : []));
  const resources = all.filter(({ step }) => !isRootStack(step.urn));
  // The stack's own step is only worth a line when nothing else explains the count.
  const planned = resources.length > 0 ? resources : all;
  const whole = survey(planned, histories);
  const rank = ({ dataLoss, action }: ResourceChange): number => (dataLoss ? -1 : ACTIONS.indexOf(action));
  return planned.map((one) => describe(one, whole)).sort((a, b) => rank(a) - rank(b) || (a.urn < b.urn ? -1 : 1));
}

function survey(planned: readonly Planned[], histories: readonly History[]): Whole {
  let managed: Set<string> | undefined;
  const staying = ({ urn, step, refresh }: History): string[] => {
    const state = step ? step.newState : refresh?.newState;
    return state && tableOf(urn) ? objectsOf(urn, state) : [];
  };
  const whole: Whole = {
    adopters: new Map(),
    wanted: new Map(),
    managed: () => (managed ??= new Set(histories.flatMap(staying))),
  };
  for (const one of planned) {
    const { urn, newState } = one.step;
    const table = tableOf(urn);
    if (!table || !newState) continue;
    for (const object of adopts(one) ? objectsOf(urn, newState) : []) {
      whole.adopters.set(object, [...(whole.adopters.get(object) ?? []), one.step]);
    }
    if (!whole.wanted.has(table.type)) whole.wanted.set(table.type, []);
    whole.wanted.get(table.type)?.push(wantedOf(table, newState));
  }
  return whole;
}

function adopts({ step, action }: Planned): boolean {
  const moves = action === "replace" && !equal(step.oldState?.inputs?.name, step.newState?.inputs?.name);
  return (action === "create" || moves) && getAt(step.newState?.inputs, "__context.adopts") === true;
}

function describe(planned: Planned, whole: Whole): ResourceChange {
  const { step } = planned;
  const definition = definitionAt(step.urn);
  const {
    dataLoss = false,
    action,
    fields,
    notes,
  } = definition ? ours(definition, planned, whole) : theirs(planned, whole);
  if (action === "replace" && !fields.some((field) => field.forcesReplace)) {
    notes.unshift("No changed field explains it. It may come from --replace, or from a change of provider.");
  }
  if (action === "other") notes.push(`Pulumi calls this step ${quoted(step.op)}.`);
  if (losesProtection(step)) notes.push("It is no longer protected from deletion.");
  const subject = subjectOf(step.urn, step.newState ?? step.oldState);
  const destructive = dataLoss || action === "delete" || action === "replace";
  return { ...subject, action, destructive, dataLoss, fields, notes };
}

/** The report has no rules of its own about this package's resources. */
function impactOf({ table, impact }: ResourceDefinition, planned: Planned, whole: Whole): Impact {
  const { step, action } = planned;
  const { oldState, newState } = step;
  const stays = action !== "delete" && newState;
  const before = valuesOf(table, { inputs: oldState?.outputs ?? oldState?.inputs });
  return impact({
    applied: oldState ? appliedOf(table, oldState) : undefined,
    wanted: stays ? wantedOf(table, newState) : undefined,
    changes: stays && oldState ? changesIn(table, before, valuesOf(table, newState), step) : [],
    replaces: action === "replace",
    adopts: adopts(planned),
    retainOnDelete: oldState?.retainOnDelete ?? false,
    others: whole.wanted.get(table.type),
  });
}

function ours(definition: ResourceDefinition, planned: Planned, whole: Whole): Meaning {
  const { table } = definition;
  const impact = impactOf(definition, planned, whole);
  const dataLoss = impact.dataLoss !== undefined;
  const { step, action } = planned;
  if (action === "delete") return ourDelete(step, impact, whole);
  const before = valuesOf(table, step.oldState);
  const after = valuesOf(table, step.newState);
  if (!step.oldState) {
    const settings = fieldChanges(table, before, after).filter(({ path }) => !NAME_PATHS.includes(path));
    const fields = settings.map(({ path, effect, after }) => ({ path, effect, after, forcesReplace: false }));
    return { action: adopts(planned) ? "adopt" : action, fields, notes: impact.notes, dataLoss };
  }
  // Where the live object already suits such a change, it is an update and its consequence does not follow.
  const fields = fieldChanges(table, before, after, step).map((field) =>
    field.forcesReplace && action !== "replace" ? { ...field, forcesReplace: false, consequence: undefined } : field,
  );
  const unfinished = incompleteOf(step.oldState);
  const notes = unfinished ? [`This update has work to finish: ${unfinished.replace(/\.?$/, ".")}`] : [];
  return { action, fields, notes: [...notes, ...impact.notes], dataLoss };
}

export function incompleteOf(state: State | null | undefined): string | undefined {
  const incomplete = state?.inputs?.incomplete ?? state?.outputs?.incomplete;
  return typeof incomplete === "string" && incomplete !== "" ? incomplete : undefined;
}

function ourDelete({ urn, oldState }: Step, { notes, dataLoss }: Impact, whole: Whole): Meaning {
  const old = oldState ?? {};
  if (old.retainOnDelete) return forgotten("It has retainOnDelete, so it stays in the cluster.");
  const clusterOf = (state: State | null | undefined): Json | undefined => getAt(state?.inputs, "__context.cluster");
  const heir = objectsOf(urn, old)
    .flatMap((object) => whole.adopters.get(object) ?? [])
    .find(({ newState }) => equal(clusterOf(newState), clusterOf(old)));
  if (heir) return forgotten(`The resource ${quoted(parseUrn(heir.urn).name)} takes it over, so it stays.`);
  return {
    action: "delete",
    fields: [],
    notes: ["The program no longer declares it.", ...notes],
    dataLoss: dataLoss !== undefined,
  };
}

function forgotten(reason: string): Meaning {
  return { action: "forget", fields: [], notes: [reason] };
}

/** Other providers' values are never shown: only they know which ones are sensitive. */
function theirs({ step, action }: Planned, whole: Whole): Meaning {
  const { urn, oldState, replaceReasons } = step;
  const fields = enginePaths(step).map((path) => {
    const kind = (step.detailedDiff?.[path] as { kind?: string } | undefined)?.kind;
    const isReason = replaceReasons?.includes(String(parsePath(path)[0])) || String(kind).endsWith("-replace");
    return { path, forcesReplace: action === "replace" && isReason };
  });
  if (action !== "delete" && action !== "replace") return { action, fields, notes: [] };
  const { type } = parseUrn(urn);
  if (action === "delete" && (oldState?.custom === false || type.startsWith("pulumi:providers:"))) {
    return forgotten("It has no object of its own.");
  }
  if (oldState?.retainOnDelete) {
    const stays = "It has retainOnDelete, so its object stays.";
    return action === "delete" ? forgotten(stays) : { action, fields, notes: [stays] };
  }
  const shared = [...new Set(objectsOf(urn, oldState))].filter((object) => whole.managed().has(object));
  const dataLoss = HOLDS_DATA.test(type);
  const notes = dataLoss ? [`Deleting a ${kindOf(urn)} can delete the data on its volumes.`] : [];
  if (shared.length > 0) {
    const when = shared.some((object) => whole.adopters.has(object)) ? "the same update adopts" : "this stack manages";
    notes.unshift(
      `This deletes ${listed(shared)}, which ${when}. Apply retainOnDelete: true to this resource first, and remove it in a later update.`,
    );
  }
  return { action, fields, notes, dataLoss };
}
