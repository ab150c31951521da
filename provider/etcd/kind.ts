import { changesBetween, describeChanges, mayDiscard, withEffect } from "../core/changes";
import { objectName } from "../core/common-fields";
import { Refusal } from "../core/fault";
import type { Values } from "../core/field";
import { tokenOn } from "../core/ownership";
import { labelOf } from "../kube/api";
import { CLAIMS, type KubeObject } from "../kube/objects";
import { removeObject } from "../kube/remove";
import { waitUntil } from "../kube/wait";
import { confirm, type Inspection, type Kind, type Observation, type Operation, rehearse } from "../operation";
import { hasUnknown } from "../util/json";
import { dismantle, remove } from "./dismantle";
import type { Flavour, Live } from "./flavour";
import { judge } from "./judge";
import { explainLoss, findLoss, isRejoining } from "./model/loss";
import { isSuperseded, observe } from "./observe";
import { settle } from "./settle";
import { nothingLive, survey } from "./survey";
import { markClaims } from "./tend-claims";

export function lockserverKind<T extends KubeObject>(flavour: Flavour<T>): Kind {
  return {
    table: flavour.table,
    anchor: flavour.anchor,
    waitsOnDelete: true,
    inspect: (operation) => inspect(flavour, operation),
    inspectMove,
    apply: (operation) => apply(flavour, operation),
    observe: (operation) => observe(flavour, operation),
    async refresh(operation) {
      const observed = await observe(flavour, operation);
      if (!observed)
        operation.log.warn(`${operation.label} is gone, and its data with it. Creating it again gives an empty etcd.`);
      return observed;
    },
    remove: (operation) => remove(flavour, operation),
  };
}

async function inspect<T extends KubeObject>(flavour: Flavour<T>, operation: Operation): Promise<Inspection> {
  const { label, log, values, previous } = operation;
  const changes = previous ? changesBetween(flavour.table, previous, values) : [];
  const undecided = withEffect(changes, "discard", "grow").filter((change) => change.unknown);
  if (undecided.length > 0) {
    const outcome = mayDiscard(previous, values)
      ? "it is replaced and all of its data is deleted"
      : "the update is refused";
    log.warn(`${label}: ${describeChanges(undecided)}. If that turns out not to suit its claims, ${outcome}.`);
  }
  // Which pods and claims are meant has to be known.
  if (hasUnknown(flavour.table.derived?.claimNames?.(values))) return {};
  const live = await survey(flavour, operation);
  const { adopts, discards } = await judge(flavour, operation, live, "plan");
  if (operation.preview && !hasUnknown(values)) {
    await rehearse(operation, () => flavour.dryRun(operation, discards ? nothingLive(flavour.layout(values)) : live));
  }
  return { adopts, keepsData: !discards && withEffect(undecided, "discard").length === 0 };
}

async function inspectMove({ label, log, table, values, retainOnDelete }: Operation, old: Values): Promise<void> {
  const former = labelOf({ kind: table.type }, objectName(old));
  const deletes = old.volumeRetention === "Delete" && !retainOnDelete;
  if (deletes && values.volumeRetention === "Retain") {
    throw new Refusal(
      `${label} replaces ${former}, whose volumeRetention is still "Delete", so its data would be deleted. Apply volumeRetention: "Retain" in an update of its own first.`,
    );
  }
  const fate = deletes ? "all of whose data is deleted" : "whose claims are kept";
  log.warn(`${label} replaces ${former}, ${fate}. The data does not move to the new name.`);
}

async function apply<T extends KubeObject>(flavour: Flavour<T>, operation: Operation): Promise<Observation> {
  const { values, claimant } = operation;
  let live = await surveyOnceSettled(flavour, operation);
  if (operation.intent === "replace" || isSuperseded(operation, live)) operation.storedClaims = undefined;
  const { discards } = await judge(flavour, operation, live, "write");
  const empty = nothingLive<T>(flavour.layout(values));
  // A refusal halfway would leave claims behind, or come after the data has gone.
  if (discards || !live.anchor) await flavour.dryRun(operation, discards ? empty : live);
  if (discards) {
    await markClaims(operation, [...live.claims, ...live.surplusClaims]);
    await dismantle(flavour, operation, live, false);
    live = await survey(flavour, operation);
  }
  // The claims come first: a predecessor's delete that meets one foreign token leaves everything alone.
  await markClaims(operation, live.claims, flavour.records?.(operation, live, false));
  if (live.claims.length > 0 || operation.intent === "update") operation.secured(live.anchor?.metadata.uid ?? "");
  await flavour.write(operation, live);

  const loss = findLoss(live.members, operation.storedClaims);
  if (loss.members.length > 0 && !isRejoining(values))
    throw new Refusal(explainLoss(operation.label, loss, flavour.runbook));
  live = await settle(flavour, operation);
  await markClaims(operation, live.claims, flavour.records?.(operation, live, true));
  await flavour.tidy?.(operation, live);
  if (mayDiscard(operation.previous, values)) {
    const onlyIf = (claim: KubeObject): boolean => tokenOn(claim) === claimant.token;
    for (const claim of live.surplusClaims) await removeObject(operation.api, CLAIMS, claim, { onlyIf });
  }
  const observed = confirm(operation, await observe(flavour, operation, live));
  if (observed.incomplete) {
    throw new Refusal(
      `${operation.label} was written, but is not as asked: ${observed.incomplete}. Find what changes it, then run again.`,
    );
  }
  return observed;
}

/** A kill can leave the anchor halfway through its deletion. */
async function surveyOnceSettled<T extends KubeObject>(flavour: Flavour<T>, operation: Operation): Promise<Live<T>> {
  const { api, label, target, deadline } = operation;
  const settled = await waitUntil(
    deadline,
    async () => !(await api.get(flavour.anchor, target))?.metadata.deletionTimestamp,
  );
  if (!settled)
    throw new Refusal(`${label} is still being deleted. Check its finalizers, and run again once it is gone.`);
  return survey(flavour, operation);
}
