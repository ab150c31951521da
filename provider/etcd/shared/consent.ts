// Consent to delete holds only while both the state and the claims say so. State alone can be stale: an export can be
// imported again, and a killed update leaves no trace in it.

import { consentsAt, withdrawnAt } from "../../core/consent";
import { RETENTION_MARK } from "../../core/declaration";
import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import { isStanding, type KubeObject, namesOf } from "../../core/objects";
import { tokenOn } from "../../core/ownership";
import { type Finding, refusal } from "../../core/plan";
import { annotating, type Write } from "../../core/step";
import { CLAIMS, type Claim } from "../../kube/objects";
import { listed } from "../../util/wording";
import { isBound } from "../../volumes/claims";
import { holdsData } from "./claim-state";
import { RETENTION } from "./fields";
import type { Live } from "./live";
import { ownSurplus, retentionMarks, SNAPSHOT_RETENTION_MARK } from "./marks";
import { factsOf } from "./stored";

/** An argument that decides whether some of the claims may be deleted. */
interface RetentionRule {
  argument: string;
  /** The annotation that repeats the argument. */
  mark: string;
  /** The claims that it decides about. */
  claims(goal: Goal, live: Live): Claim[];
}

export const RETENTIONS: readonly RetentionRule[] = [
  {
    argument: RETENTION.data,
    mark: RETENTION_MARK,
    claims: (goal, live) => [...live.claims, ...ownSurplus(goal, live)],
  },
  { argument: RETENTION.copies, mark: SNAPSHOT_RETENTION_MARK, claims: (_goal, live) => live.snapshotClaims.own },
];

/** A claim that a controller has just made has no marks, and so no say. */
function markedClaims(goal: Goal, live: Live): Claim[] {
  return RETENTIONS.flatMap(({ claims }) => claims(goal, live)).filter(tokenOn);
}

function retentionOn({ metadata }: KubeObject, { mark }: RetentionRule): string | undefined {
  return metadata.annotations?.[mark];
}

/** If no claim has marks, because all of them were made anew, the mark on the primary object counts. */
function retentionsOn(goal: Goal, live: Live, retention: RetentionRule): (string | undefined)[] {
  const claims = markedClaims(goal, live);
  const ofPrimary = live.primary && !live.claims.some(tokenOn) ? retentionOn(live.primary, retention) : undefined;
  return [...claims.map((claim) => retentionOn(claim, retention)), ...(ofPrimary ? [ofPrimary] : [])];
}

/** The goal, without any consent in state that the claims do not confirm. */
export function withConfirmedConsent(goal: Goal, live: Live): Goal {
  const { applied, intent, values } = goal;
  if (!applied) return goal;
  const inState = RETENTIONS.filter((retention) => consentsAt(retention.argument, applied.values));
  // The claims of an earlier format say nothing, which gives no consent, and is no drift either.
  const unconfirmed = inState.filter((retention) =>
    retentionsOn(goal, live, retention).some((word) => word !== "Delete"),
  );
  const withdrawn = inState.filter((retention) => retentionsOn(goal, live, retention).includes("Retain"));
  const without = (from: Values, some: readonly RetentionRule[]): Values =>
    some.reduce((rest, { argument }) => withdrawnAt(argument, rest), from);
  return {
    ...goal,
    values: without(values, intent === "delete" ? unconfirmed : intent === "refresh" ? withdrawn : []),
    applied: { ...applied, values: without(applied.values, unconfirmed) },
    unconfirmed: unconfirmed.map(({ argument }) => argument),
  };
}

/** Refuses to give a consent that the report has not shown as one. */
export function checkConsent(goal: Goal, live: Live): Finding[] {
  const { label, intent, values, owner, unconfirmed = [] } = goal;
  return RETENTIONS.filter((retention) => consentsAt(retention.argument, values)).flatMap((retention) => {
    const { argument } = retention;
    if (unconfirmed.includes(argument) && retentionsOn(goal, live, retention).includes("Retain")) {
      return refusal(
        `${label}: the state has ${argument}: "Delete", but its claims were set to "Retain" since. Run \`pulumi up --refresh\`.`,
      );
    }
    const earlier = intent === "create" && !owner.adopt ? namesOf(withEarlierData(goal, live, retention)) : [];
    if (earlier.length === 0) return [];
    return refusal(
      `${label} finds data that was to be kept in ${listed(earlier)}, and ${argument}: "Delete" would cover that too. Set adopt: true to take it over on those terms, or start with "Retain".`,
    );
  });
}

function withEarlierData(goal: Goal, live: Live, retention: RetentionRule): Claim[] {
  return retention
    .claims(goal, live)
    .filter((claim) => isBound(claim) && tokenOn(claim) && retentionOn(claim, retention) !== "Delete");
}

/** Whether a create gives the consent to delete data that was kept, as an adoption with "Delete" does. */
export function exposesKeptData(goal: Goal, live: Live): boolean {
  const exposes = (retention: RetentionRule): boolean =>
    consentsAt(retention.argument, goal.values) && withEarlierData(goal, live, retention).length > 0;
  return goal.intent === "create" && RETENTIONS.some(exposes);
}

export function recordingRetention(goal: Goal, live: Live): Write[] {
  return markedClaims(goal, live)
    .filter(isStanding)
    .flatMap((claim) => annotating(CLAIMS, claim, retentionMarks(goal.values)));
}

/** A total loss in state lets a restore do without an earlier consent, so it counts only while no volume is back. */
export function withConfirmedLoss(goal: Goal, { claims }: Live): Goal {
  const { applied } = goal;
  const isBack = applied && claims.some((claim) => holdsData(claim, factsOf(applied).claims));
  return isBack ? { ...goal, applied: { ...applied, facts: { ...applied.facts, lost: undefined } } } : goal;
}
