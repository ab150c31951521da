// Converts an etcd's live objects into values, and lists the work that is unfinished.

import { changesBetween, withEffect } from "../../core/changes";
import { idOf } from "../../core/common-fields";
import type { Values } from "../../core/field";
import type { Goal, Observation } from "../../core/goal";
import { consents } from "../../core/impact";
import { readFields } from "../../core/normalise";
import { lostMarks, ownershipOf, tokenOn } from "../../core/ownership";
import { type KubeObject, namesOf } from "../../kube/objects";
import { equal, type StringMap } from "../../util/json";
import { listed } from "../../util/wording";
import { askedSpec, capacityOf, readClaims, requestOf } from "../../volumes/claims";
import { explainLargerClaims } from "../../volumes/resize";
import { explainRefusal } from "../admin/observe";
import { isRestoring } from "../snapshots/restore-marks";
import { admittedDigest, withPodSettings } from "./admission";
import type { Backend } from "./backend";
import { troublesOf } from "./health";
import { claimNamesOf } from "./impact";
import { type Live, ownedObjects, podsOf } from "./live";
import { explainLoss, findLoss, summariseLoss } from "./loss";
import { ownSurplus } from "./marks";
import { checkStrays } from "./membership-plan";
import { outstanding } from "./progress";
import { checkDisks, retentionDrift } from "./retention";
import { brokenMembers, isBootstrapped } from "./roster";
import { spreadNotice } from "./spread";

/** The primary object's values, in which settings that admission has changed count as those that were asked for. */
export function readValues<P extends KubeObject>(backend: Backend<P>, goal: Goal, live: Live<P>, primary: P): Values {
  const values = backend.read(goal, live, primary);
  return admittedDigest(backend, goal, live, primary) ? withPodSettings(backend, values, goal.values) : values;
}

export function readEtcd<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
): Observation | undefined {
  const { label, owner, applied } = goal;
  const { primary } = live;
  const loss = findLoss(live, applied?.claims);
  // The etcd still exists if only its StatefulSet is missing, as happens briefly during a growth. It also stays in
  // state after losing its data, because the next update would otherwise start an empty etcd without a warning.
  if (!primary && podsOf(live).length === 0 && !live.claims.some(tokenOn) && !loss.total) return undefined;

  const values = primary ? readValues(backend, goal, live, primary) : goal.values;
  const { joining, moving } = live.roster ?? {};
  const broken = backend.memberManager && !loss.total ? brokenMembers(goal, live) : [];
  const lostNames = broken.filter(({ cause }) => cause === "lost its volume").map(({ member }) => member.name);
  const shown = backend.memberManager && !loss.total ? { ...loss, members: lostNames } : loss;
  const lost = summariseLoss(shown);
  const repairs = [...broken.map(({ member }) => member), ...live.members.filter(({ name }) => name === joining?.name)];
  const strays = checkStrays(goal, live).map(({ text }) => text);
  const doomed = namesOf(ownedObjects(live).filter(({ metadata }) => metadata.deletionTimestamp));
  const surplus = namesOf(ownSurplus(goal, live).filter(({ metadata }) => !metadata.deletionTimestamp));
  const unfinished = [
    lost,
    live.claims.some(isRestoring) && "its restore has not ended",
    ...broken.flatMap(({ member, cause }) => (lostNames.includes(member.name) ? [] : `${member.name} ${cause}`)),
    strays.length > 0 && "a member answers for a second etcd",
    moving && "its move to new volumes has not ended",
    joining && `${joining.name} has not finished joining`,
    primary ? lostMarks(primary, owner) : `its ${backend.primaryType.kind} is missing`,
    doomed.length > 0 && `${listed(doomed)} is being deleted`,
    hasLeftClaims(backend, goal, surplus) && "the claims of its removed members are still there",
    ...retentionDrift(goal, live),
    ...(primary
      ? [...backend.drift(goal, live, primary), ...outstanding(backend, goal, live, backend.status(goal, live))]
      : []),
  ];
  // Halfway through a move the claims differ from each other, and reading either kind back would look like an edit.
  const settledClaims = moving ? [] : live.claims;
  // The UID of an object that is not ours must not enter state, where it would count as proof of ownership.
  const isStranger = !primary || ownershipOf(primary, owner) === "unmarked";
  const observed = readFields(backend.table.fields, readClaims(backend.claimPaths, goal, settledClaims, values));
  const mayGoBack = backend.memberManager && !loss.total && hasUnrecordedMove(goal, live, observed);
  const troubles = live.etcd ? troublesOf(live.etcd, idOf(goal.target)) : [];
  const alarms = troubles.filter(({ kind }) => kind !== "nearly-full").map(({ problem }) => `it ${problem}`);
  const { renewAt, overdue = [], warnings = [], notes = [] } = backend.remarks?.(goal, live) ?? {};
  const spread = goal.intent === "refresh" ? spreadNotice(podsOf(live), live.nodes, backend.runbook) : undefined;
  const ofSpread = (severity: string): string[] =>
    spread?.severity === severity ? [`${label} ${spread.problem}. ${spread.fix}`] : [];
  const claims = goal.values.waitForReady === false ? withUnbound(loss.claims, live) : loss.claims;
  return {
    values: observed,
    uid: (isStranger ? owner.stored?.uid : primary.metadata.uid) ?? "",
    claims: live.claims.some(isRestoring) ? (applied?.claims ?? {}) : claims,
    renewAt,
    overdue: [...overdue, ...alarms],
    notes: [...notes, ...ofSpread("info")],
    surplusClaims: surplus.length > 0 ? surplus : undefined,
    lost: loss.total || undefined,
    repairs: repairs.length > 0 ? repairs.flatMap(({ claimName }) => claimName ?? []) : undefined,
    moving: live.isRosterHidden ? applied?.moving : moving || mayGoBack || undefined,
    admitted: primary && neededDigest(backend, goal, live, primary),
    incomplete: unfinished.filter(Boolean).join("; ") || undefined,
    warnings: [
      ...(lost ? [explainLoss(goal, shown, live.members.length, backend.runbook)] : []),
      ...strays,
      ...warnings,
      ...ofSpread("warning"),
      ...explainOpenGrowth(backend, goal, live),
      ...checkDisks(backend, goal, live).map(({ text }) => text),
      ...(live.etcd?.refusal ? [explainRefusal(label, live.etcd.refusal)] : []),
      ...troubles.map(({ problem, fix }) => `${label} ${problem}. ${fix}`),
    ],
  };
}

/** An update that removed members under "Delete" was interrupted before it had deleted their claims. */
function hasLeftClaims(backend: Backend, { intent, applied }: Goal, surplus: readonly string[]): boolean {
  if (intent !== "refresh" || !applied || !consents(applied.values)) return false;
  return claimNamesOf(backend, applied.values).some((name) => surplus.includes(name));
}

/**
 * Records unbound claims too. An operation that does not wait ends before they are bound, and they get data soon after.
 */
function withUnbound(bound: StringMap, { claims }: Live): StringMap {
  return { ...Object.fromEntries(claims.map(({ metadata }) => [metadata.name, metadata.uid ?? ""])), ...bound };
}

/**
 * A killed run may have finished a move. Undoing the edit must then move the data back and not discard it, so state
 * treats the move as unfinished until an update succeeds.
 */
function hasUnrecordedMove({ table, intent, applied, values }: Goal, live: Live, observed: Values): boolean {
  const differs = withEffect(changesBetween(table, observed, values), "discard").length > 0;
  const wasOpen = applied?.moving === true;
  return isBootstrapped(live) && (intent === "refresh" ? differs || wasOpen : differs && wasOpen);
}

/** Warns of a growth that was undone but that the driver may still carry out. It does not count as drift. */
function explainOpenGrowth({ claimPaths }: Backend, goal: Goal, { claims }: Live): string[] {
  const asked = askedSpec(claimPaths, goal.values);
  const open = claims.filter(
    (claim) => capacityOf(claim) >= requestOf(asked) && capacityOf(claim) < requestOf(claim.spec),
  );
  return explainLargerClaims(goal, open, asked).map(({ text }) => text);
}

/** State keeps the digest only where the primary object would otherwise read as drift. */
function neededDigest<P extends KubeObject>(
  backend: Backend<P>,
  goal: Goal,
  live: Live<P>,
  primary: P,
): string | undefined {
  const digest = admittedDigest(backend, goal, live, primary);
  const unaided: Goal = {
    ...goal,
    written: undefined,
    applied: goal.applied && { ...goal.applied, admitted: undefined },
  };
  const view = (from: Goal): Values => ({
    values: readValues(backend, from, live, primary),
    drift: backend.drift(from, live, primary),
  });
  return digest && !equal(view(goal), view(unaided)) ? digest : undefined;
}
