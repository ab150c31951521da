import { readFields } from "../core/normalise";
import { lostMarks, standingOf, tokenOn } from "../core/ownership";
import type { KubeObject } from "../kube/objects";
import type { Observation, Operation } from "../operation";
import { listed } from "../util/wording";
import { observeClaims } from "../volumes/claims";
import type { Flavour, Live } from "./flavour";
import { explainLoss, findLoss, summariseLoss } from "./model/loss";
import { outstanding } from "./settle";
import { namesOf, podsOf, survey } from "./survey";

/** A create that state does not know of has taken over, so the claims in state are history. */
export function isSuperseded({ claimant }: Operation, live: Live): boolean {
  return [...(live.anchor ? [live.anchor] : []), ...live.claims].some(
    (object) => standingOf(object, claimant) === "reborn",
  );
}

export async function observe<T extends KubeObject>(
  flavour: Flavour<T>,
  operation: Operation,
  seen?: Live<T>,
): Promise<Observation | undefined> {
  const { label, claimant } = operation;
  const live = seen ?? (await survey(flavour, operation));
  const { anchor } = live;
  // Growing leaves pods and claims without their StatefulSet for a moment. That is not gone.
  if (!anchor && podsOf(live).length === 0 && !live.claims.some(tokenOn)) return undefined;
  const { values, drift } = anchor
    ? await flavour.observe(operation, live, anchor)
    : { values: structuredClone(operation.values), drift: [`its ${flavour.anchor.kind} is missing`] };
  observeClaims(flavour.claimPaths, live.claims, operation.values, values);
  const loss = findLoss(live.members, isSuperseded(operation, live) ? undefined : operation.storedClaims);
  const lost = summariseLoss(loss);
  const doomed = namesOf(
    [...(anchor ? [anchor] : []), ...live.claims].filter(({ metadata }) => metadata.deletionTimestamp),
  );
  const unfinished = [
    lost,
    anchor && lostMarks(anchor, claimant),
    doomed.length > 0 && `${listed(doomed)} is being deleted`,
    ...drift,
    ...(anchor ? outstanding(flavour, operation, live, await flavour.status(operation, live)) : []),
  ];
  const isStranger = !anchor || standingOf(anchor, claimant) === "unmarked";
  return {
    values: readFields(flavour.table.fields, values),
    uid: (isStranger ? claimant.stored?.uid : anchor.metadata.uid) ?? "",
    claims: loss.claims,
    incomplete: unfinished.filter(Boolean).join("; ") || undefined,
    warnings: lost ? [explainLoss(label, loss, flavour.runbook)] : [],
  };
}
