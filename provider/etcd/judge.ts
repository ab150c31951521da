// Whether a change may go ahead. The preview and the write both ask here, so they cannot disagree.

import { changesBetween, describeChange, describeChanges, mayDiscard, withEffect } from "../core/changes";
import { Refusal, refuseAll } from "../core/fault";
import { isAdoption, requireWritable, standingOf } from "../core/ownership";
import { labelOf } from "../kube/api";
import { CLAIMS, type KubeObject } from "../kube/objects";
import type { Operation } from "../operation";
import { listed } from "../util/wording";
import { askedSpec, claimConflicts, isBound, requestOf, tooSmall } from "../volumes/claims";
import { checkExpansion, checkProvisioning, defaultClassName } from "../volumes/storage-check";
import type { Flavour, Live } from "./flavour";
import { explainLoss, findLoss } from "./model/loss";
import type { Stage } from "./stage";
import { namesOf, nothingLive } from "./survey";

export interface Verdict {
  adopts: boolean;
  /** The live etcd and its data have to go first. */
  discards: boolean;
}

export async function judge<T extends KubeObject>(
  flavour: Flavour<T>,
  operation: Operation,
  live: Live<T>,
  stage: Stage,
): Promise<Verdict> {
  flavour.refuseOwned?.(operation, live);
  const adopts = requireOwnership(operation, live);
  const discards = await mustDiscard(flavour, operation, live, adopts);
  const kept = discards ? nothingLive<T>(flavour.layout(operation.values)) : live;
  if (kept.anchor) await refuseFixedFields(flavour, operation, kept, kept.anchor);
  if (!discards) judgeLoss(flavour, operation, live);
  await flavour.judge(operation, kept, stage);

  const asked = askedSpec(flavour.claimPaths, operation.values);
  const lacking = kept.members.filter(({ claimName, claim }) => claimName && !(claim && isBound(claim))).length;
  if (lacking > 0) await checkProvisioning(operation, asked, lacking, stage);
  const small = tooSmall(kept.claims, asked);
  if (small.length > 0) await checkExpansion(operation, small, stage);
  const larger = kept.claims.filter((claim) => requestOf(asked) > 0n && requestOf(claim.spec) > requestOf(asked));
  if (larger.length > 0) {
    operation.log.warn(
      `${operation.label}: ${listed(namesOf(larger))} grew beyond the declared size. Declare the larger size.`,
    );
  }
  return { adopts, discards };
}

/** Says whether this is an adoption. */
function requireOwnership({ label, claimant, intent }: Operation, live: Live): boolean {
  if (live.anchor) return isAdoption(requireWritable(label, live.anchor, claimant));
  // The stack's own kept claims are there to be found again, and a controller's claims start out unmarked.
  const expected = ["ours", "reborn", "sibling", ...(intent === "create" ? [] : ["unmarked"])];
  const strangers = live.claims.filter((claim) => !expected.includes(standingOf(claim, claimant)));
  for (const claim of strangers)
    requireWritable(`${label} needs the ${labelOf(CLAIMS, claim.metadata)}, which`, claim, claimant);
  return strangers.length > 0;
}

async function mustDiscard<T extends KubeObject>(
  flavour: Flavour<T>,
  operation: Operation,
  live: Live<T>,
  adopts: boolean,
): Promise<boolean> {
  const { label, intent, values, previous, log } = operation;
  const defaultClass = intent === "replace" ? await defaultClassName(operation) : undefined;
  const conflicts = [
    ...claimConflicts(flavour.claimPaths, live.claims, { values, previous, defaultClass }),
    ...((await flavour.conflicts?.(operation, live)) ?? []),
  ];
  const allowed = intent === "replace" && !adopts && mayDiscard(previous, values);
  // The first half of a discard, after a kill.
  const halfDone = allowed && !live.anchor && live.members.some(({ claim }) => !claim);
  if (conflicts.length === 0) return halfDone;
  const why = conflicts.join("; ");
  if (intent === "create" || adopts) {
    throw new Refusal(
      `${label} cannot use the volumes that exist: ${why}. Declare what they have, or delete them to start with an empty etcd.`,
    );
  }
  if (intent === "update") {
    throw new Refusal(
      `${label} was changed outside Pulumi: ${why}. Declare what it has, or run \`pulumi up --refresh\`.`,
    );
  }
  if (!allowed || operation.retainOnDelete) {
    const consent = operation.retainOnDelete
      ? "remove retainOnDelete"
      : 'apply volumeRetention: "Delete" in an update of its own first';
    throw new Refusal(
      `${label} cannot be changed in place: ${why}. That takes a replace, which discards all of its data. Undo the change, or, to lose the data, ${consent}.`,
    );
  }
  log.warn(`${label} is replaced, and all of its data is deleted: ${why}.`);
  return true;
}

/** `check` refuses these from the inputs, but an adoption or `--replace` has no old inputs. */
async function refuseFixedFields<T extends KubeObject>(
  flavour: Flavour<T>,
  operation: Operation,
  live: Live<T>,
  anchor: T,
): Promise<void> {
  const observed = await flavour.observe(operation, live, anchor);
  const changes = changesBetween(flavour.table, observed.values, operation.values).filter((change) => !change.unknown);
  refuseAll(
    withEffect(changes, "refuse").map(
      (change) => `${operation.label}: ${describeChange(change)} cannot be changed. ${change.field.consequence}`,
    ),
  );
  const rolls = withEffect(changes, "roll");
  if (rolls.length > 0 && live.members.length === 1) {
    operation.log.warn(
      `${operation.label} has one member, which is unavailable while it restarts for ${describeChanges(rolls)}.`,
    );
  }
  if (isAdoption(standingOf(anchor, operation.claimant))) {
    const patched = withEffect(changes, "patch", "roll", "grow");
    const detail =
      patched.length > 0 ? ` These change, from the cluster to the program: ${describeChanges(patched)}.` : "";
    operation.log[detail ? "warn" : "info"](`${operation.label} exists and is adopted, with its data.${detail}`);
  }
}

function judgeLoss(flavour: Pick<Flavour, "runbook">, operation: Operation, live: Live): void {
  const { label, log, intent } = operation;
  const doomed = namesOf(live.claims.filter(({ metadata }) => metadata.deletionTimestamp));
  if (doomed.length > 0) {
    throw new Refusal(
      `${label}: the claim ${listed(doomed)} is being deleted, and its data goes when its pod stops. Take a snapshot, delete that pod, and run again.`,
    );
  }
  const loss = findLoss(live.members, operation.storedClaims);
  if (loss.total) throw new Refusal(explainLoss(label, loss, flavour.runbook));
  if (intent !== "create" || live.anchor || live.claims.length === 0) return;
  log.info(`${label} finds the claims ${listed(namesOf(live.claims))}, and starts with the data in them.`);
  const without = live.members.filter(({ claim }) => !claim).map(({ name }) => name);
  if (without.length > 0) {
    log.warn(
      `${label} finds no claim for ${listed(without)}. A member that had data cannot rejoin unaided. ${flavour.runbook}`,
    );
  }
}
