// What each planned step means.

import { Refusal } from "../../core/fault";
import { quoted } from "../../util/wording";
import { tooMany } from "../input";
import { clusterOf, hasSeveralClusters } from "./clusters";
import { ACTIONS, DATA_LOSS_KINDS, type Message, type ResourceChange } from "./model";
import { meaningOfForeign } from "./other-providers";
import { meaningOfOwn } from "./ours";
import { isRootStack } from "./preview";
import { type History, losesProtection } from "./steps";
import { definitionAt, subjectOf } from "./subjects";
import { type Planned, type Update, updateOf } from "./update";

const MAX_FIELDS = 100_000;

export function resourceChanges(histories: readonly History[], infos: readonly Message[]): ResourceChange[] {
  const all = histories.filter((one): one is Planned => Boolean(one.step && one.action));
  const resources = all.filter(({ step }) => !isRootStack(step.urn));
  // List the stack's own step only if it is the sole change.
  const planned = resources.length > 0 ? resources : all;
  const update = updateOf(planned, histories, infos);
  const namesClusters = hasSeveralClusters(histories);
  const key = ({ urn, name }: ResourceChange): string => `${urn}\n${name}`;
  let fields = 0;
  const changes = planned.map((one) => {
    const change = { ...describe(one, update), cluster: namesClusters ? clusterOf(one.step) : undefined };
    fields += change.fields.length;
    if (fields > MAX_FIELDS) throw new Refusal(`The preview ${tooMany(MAX_FIELDS, "changed fields").message}`);
    return change;
  });
  return changes.sort((a, b) => rank(a) - rank(b) || (key(a) < key(b) ? -1 : 1));
}

function rank({ dataLossKind, action }: ResourceChange): number {
  return dataLossKind ? DATA_LOSS_KINDS.indexOf(dataLossKind) : DATA_LOSS_KINDS.length + ACTIONS.indexOf(action);
}

function describe(planned: Planned, update: Update): ResourceChange {
  const { step, isPendingDelete } = planned;
  const definition = definitionAt(step.urn);
  const meaning = definition ? meaningOfOwn(definition, planned, update) : meaningOfForeign(planned, update);
  const { action, dataLossKind, exposure, replacedClaims, fields } = meaning;
  const isUnexplained = action === "replace" && !fields.some((field) => field.forcesReplace);
  const notes = [
    isPendingDelete && "An earlier update replaced it, and left its delete pending.",
    isUnexplained && "No changed field explains it. It may come from --replace, or from a change of provider.",
    ...meaning.notes,
    action === "other" && `Pulumi calls this step ${quoted(step.op)}.`,
    losesProtection(step) && "It is no longer protected from deletion.",
  ].filter((note) => typeof note === "string");
  const subject = subjectOf(step.urn, step.newState ?? step.oldState);
  const dataLoss = dataLossKind !== undefined;
  const destructive = dataLoss || action === "delete" || action === "replace";
  return { ...subject, action, destructive, dataLoss, dataLossKind, exposure, replacedClaims, fields, notes };
}
