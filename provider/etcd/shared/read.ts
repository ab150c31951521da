// Converts an etcd's live objects into values, and lists the work that is unfinished.

import { idOf } from "../../core/common-fields";
import type { Values } from "../../core/field";
import type { Goal, Observation } from "../../core/goal";
import { readFields } from "../../core/normalise";
import { isStanding, namesOf } from "../../core/objects";
import { lostMarks, ownershipOf, tokenOn } from "../../core/ownership";
import { equal, type StringMap } from "../../util/json";
import { listed } from "../../util/wording";
import { capacityOf, readClaims, requestOf } from "../../volumes/claims";
import { explainLargerClaims } from "../../volumes/resize";
import { explainRefusal } from "../client/observe";
import { admittedDigest, type PodReader, readValues } from "./admission";
import { isRestoring } from "./claim-state";
import { consents } from "./fields";
import { troublesOf } from "./health";
import { claimNamesOf, type EtcdKind } from "./kind";
import { askedClaim, type Live, ownedObjects, type PrimaryOf, podsOf, type Status } from "./live";
import { explainLoss, type Loss, summariseLoss } from "./loss";
import { ownSurplus } from "./marks";
import type { Notice } from "./notice";
import { outstanding } from "./progress";
import { retentionDrift } from "./retention";
import { spreadNotice } from "./spread";
import { type EtcdFacts, factsOf } from "./stored";

export interface Reader<L extends Live> extends PodReader<L> {
  /** What has drifted without showing in the values. */
  drift(goal: Goal, live: L, primary: PrimaryOf<L>): string[];
  status(goal: Goal, live: L): Status;
}

/** What a resource knows beyond what its claims and pods show. */
export interface OwnReading {
  loss: Loss;
  unfinished?: (string | false | undefined)[];
  isMoving?: boolean;
  /** About its other objects. Each that calls for action fails the drift check. */
  notices?: Notice[];
}

export function readEtcd<L extends Live>(
  reader: Reader<L>,
  goal: Goal,
  live: L,
  own: OwnReading,
): Observation | undefined {
  const { label, table, owner, applied } = goal;
  const { primary, kind } = live;
  const { loss, notices = [] } = own;
  // The etcd still exists if only its StatefulSet is missing, as happens briefly during a growth. It also stays in
  // state after losing its data, because the next update would otherwise start an empty etcd without a warning.
  if (!primary && podsOf(live).length === 0 && !live.claims.some(tokenOn) && !loss.total) return undefined;

  const values = primary ? readValues(reader, goal, live, primary) : goal.values;
  const lost = summariseLoss(loss);
  const restores = live.claims.some(isRestoring);
  const doomed = namesOf(ownedObjects(live).filter(({ metadata }) => metadata.deletionTimestamp));
  const surplus = namesOf(ownSurplus(goal, live).filter(isStanding));
  const unfinished = [
    lost,
    restores && "its restore has not ended",
    ...(own.unfinished ?? []),
    primary ? lostMarks(primary, owner) : `its ${kind.primaryType.kind} is missing`,
    doomed.length > 0 && `${listed(doomed)} is being deleted`,
    hasLeftClaims(kind, goal, surplus) && "the claims of its removed members are still there",
    ...retentionDrift(goal, live),
    ...(primary ? [...reader.drift(goal, live, primary), ...outstanding(goal, live, reader.status(goal, live))] : []),
  ];
  // Halfway through a move the claims differ from each other, and reading either kind back would look like an edit.
  const settledClaims = own.isMoving ? [] : live.claims;
  // The UID of an object that is not ours must not enter state, where it would count as proof of ownership.
  const isStranger = !primary || ownershipOf(primary, owner) === "unmarked";
  const troubles = live.etcd ? troublesOf(live.etcd, idOf(goal.target)) : [];
  const spread = goal.intent === "refresh" ? spreadNotice(podsOf(live), live.nodes, kind.runbook) : undefined;
  const all = [...troubles, ...(spread ? [spread] : []), ...notices];
  const overdue = [...notices.filter(needsAction), ...troubles.filter(({ severity }) => severity === "error")];
  const claims = goal.values.waitForReady === false ? withUnbound(loss.claims, live) : loss.claims;
  const facts: EtcdFacts = {
    claims: restores ? (factsOf(applied).claims ?? {}) : claims,
    surplusClaims: surplus.length > 0 ? surplus : undefined,
    lost: loss.total || undefined,
  };
  return {
    values: readFields(table.fields, readClaims(kind.claimPaths, goal, settledClaims, values)),
    uid: (isStranger ? owner.stored?.uid : primary.metadata.uid) ?? "",
    facts,
    admitted: primary && neededDigest(reader, goal, live, primary),
    incomplete: unfinished.filter(Boolean).join("; ") || undefined,
    overdue: overdue.map(({ problem }) => `it ${problem}`),
    notes: all.filter((notice) => !needsAction(notice)).map(({ problem, fix }) => `${label} ${problem}. ${fix}`),
    warnings: [
      ...(lost ? [explainLoss(goal, live, loss)] : []),
      ...explainOpenGrowth(goal, live),
      ...(live.etcd?.refusal ? [explainRefusal(label, live.etcd.refusal)] : []),
      ...all.filter(needsAction).map(({ problem, fix }) => `${label} ${problem}. ${fix}`),
    ],
  };
}

/** An update that removed members under "Delete" was interrupted before it had deleted their claims. */
function hasLeftClaims(kind: EtcdKind, { intent, applied }: Goal, surplus: readonly string[]): boolean {
  if (intent !== "refresh" || !applied || !consents(applied.values)) return false;
  return claimNamesOf(kind, applied.values).some((name) => surplus.includes(name));
}

/**
 * Records unbound claims too. An operation that does not wait ends before they are bound, and they get data soon after.
 */
function withUnbound(bound: StringMap, { claims }: Live): StringMap {
  return { ...Object.fromEntries(claims.map(({ metadata }) => [metadata.name, metadata.uid ?? ""])), ...bound };
}

/** Warns of a growth that was undone but that the driver may still carry out. It does not count as drift. */
function explainOpenGrowth(goal: Goal, live: Live): string[] {
  const asked = askedClaim(goal, live);
  const open = live.claims.filter(
    (claim) => capacityOf(claim) >= requestOf(asked) && capacityOf(claim) < requestOf(claim.spec),
  );
  return explainLargerClaims(goal, open, asked).map(({ text }) => text);
}

/** State keeps the digest only where the primary object would otherwise read as drift. */
function neededDigest<L extends Live>(
  reader: Reader<L>,
  goal: Goal,
  live: L,
  primary: PrimaryOf<L>,
): string | undefined {
  const digest = admittedDigest(reader, goal, live, primary);
  const unaided: Goal = {
    ...goal,
    written: undefined,
    applied: goal.applied && { ...goal.applied, admitted: undefined },
  };
  const view = (from: Goal): Values => ({
    values: readValues(reader, from, live, primary),
    drift: reader.drift(from, live, primary),
  });
  return digest && !equal(view(goal), view(unaided)) ? digest : undefined;
}

function needsAction({ severity }: Notice): boolean {
  return severity !== "info";
}
