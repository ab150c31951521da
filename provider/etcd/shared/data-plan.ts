// When an etcd's data may be deleted. `planData` decides that from the state and the program alone, and the report
// prints its answer. `listDeletions` finds the claims that this answer covers, and the loop deletes no other.
// By then, consent.ts has checked against the claims what state says of a consent or a loss. The plans can only
// narrow this answer: they refuse under `retainOnDelete`, and leave alone what another resource has taken over.

import { type Change, changesBetween, withEffect } from "../../core/changes";
import { type Deletion, deletionOf } from "../../core/gate";
import type { Goal } from "../../core/goal";
import type { Edit } from "../../core/impact";
import { named, namesOf } from "../../core/objects";
import { tokenOn } from "../../core/ownership";
import { type Finding, refusal } from "../../core/plan";
import type { Claim } from "../../kube/objects";
import { seemsToHaveData, stateOf } from "./claim-state";
import { consents, consentsForSnapshots } from "./fields";
import { claimNamesOf, type EtcdKind } from "./kind";
import { type Live, ownedObjects } from "./live";
import { isShared, ownSurplus, retentionOfReplace } from "./marks";
import { factsOf } from "./stored";

/** The most that an operation may do. Its parts can coincide, as when one update moves members and removes others. */
export interface DataPlan {
  /** `volumeRetention` is "Delete" both in the last applied values and in the wanted ones. */
  hasConsent: boolean;
  /** Why every member's claim may go with its data, if it may. */
  losesAll?: "destroy" | "discard" | "restore";
  losesSnapshots?: boolean;
  /** Claims that do not suit the wanted values move to new volumes, and are not discarded. */
  migrates: boolean;
  /** The claims of removed members that go. The other members keep the data. */
  removed: string[];
  /** The claims that are deleted and made anew, one at a time, while the other members hold the data. */
  replaced: string[];
  /** The claim of a temporary member, which goes once a single member has moved. */
  temporary?: string;
}

export function planData(
  kind: EtcdKind,
  { applied, wanted, changes }: Pick<Edit, "applied" | "wanted" | "changes">,
): DataPlan {
  const { claims = {}, surplusClaims = [], repairs = [], moving = false, lost } = factsOf(applied);
  const hasConsent = consents(applied?.values) && consents(wanted ?? applied?.values);
  // A move that has begun may always finish.
  const migrates = wanted?.allowVolumeMigration === true || moving;
  const nothing = { hasConsent, migrates, removed: [], replaced: [] };
  if (!applied || (!wanted && applied.deleteMayBeReplace)) return nothing;
  if (!wanted)
    return {
      ...nothing,
      losesAll: hasConsent ? "destroy" : undefined,
      losesSnapshots: consentsForSnapshots(applied.values),
    };

  const outgrowsClaims = withEffect(changes, "discard").length > 0;
  // No update succeeds after a total loss, so "Delete" cannot be applied beforehand. Declaring it is enough then.
  const restores = withEffect(changes, "restore").length > 0 && (hasConsent || (lost && consents(wanted)));
  const moves = migrates && (moving || outgrowsClaims || withEffect(changes, "grow").some(({ unknown }) => unknown));
  const staying = claimNamesOf(kind, wanted);
  const existing = [...claimNamesOf(kind, applied.values), ...Object.keys(claims)];
  const renewed = kind.replacesClaims ? [...(moves ? existing : []), ...repairs, ...surplusClaims] : [];
  return {
    hasConsent,
    migrates,
    losesAll: restores ? "restore" : outgrowsClaims && hasConsent && !migrates ? "discard" : undefined,
    removed: hasConsent ? [...new Set([...existing, ...surplusClaims])].filter((name) => !staying.includes(name)) : [],
    replaced: staying.filter((name) => renewed.includes(name)),
    temporary: moves ? kind.layout(wanted).temporaryClaim : undefined,
  };
}

export function editOf({ table, applied, values }: Goal): Change[] {
  return applied ? changesBetween(table, applied.values, values) : [];
}

export function dataPlanOf(goal: Goal, { kind }: Pick<Live, "kind">): DataPlan {
  const { intent, applied, values } = goal;
  return planData(kind, { applied, wanted: intent === "delete" ? undefined : values, changes: editOf(goal) });
}

/** A disk that may have data goes only with a consent that was applied before. An empty one needs only "Delete". */
export function takesDisk({ applied, values }: Goal, { members }: Live, claim: Claim | undefined): boolean {
  const member = members.find((one) => claim && one.claim === claim) ?? { claim };
  const isEmpty = ["unbound", "empty", "restoring"].includes(
    stateOf({ ...member, claimName: undefined }, factsOf(applied).claims),
  );
  return consents(values) && (consents(applied?.values) || isEmpty);
}

export interface ClaimDeletion extends Deletion {
  reason: "all data" | "snapshots" | "removed member" | "replaced" | "temporary";
}

/** A claim that has to be made anew, so that its member can join on an empty one. */
export interface Replacement {
  name: string;
  /** The refusal if the report could not have announced it. It is left out for work that an earlier run began. */
  refusalIfUnannounced?: string;
}

/** What the live objects call for. */
export interface DataWork {
  /** The etcd starts anew, empty or from a snapshot. */
  discards?: boolean;
  replacements?: Replacement[];
  /** A temporary member's claim is to go. */
  temporary?: string;
}

export function listDeletions(
  goal: Goal,
  live: Live,
  work: DataWork,
): { deletes: ClaimDeletion[]; findings: Finding[] } {
  const data = dataPlanOf(goal, live);
  const all = [...live.claims, ...live.surplusClaims, ...live.snapshotClaims.own];
  const replacements = work.replacements ?? [];
  const renewed = replacements.map(({ name }) => name);
  const listing = (reason: ClaimDeletion["reason"], names: readonly string[]): ClaimDeletion[] =>
    names.map((name) => {
      const claim = named(all, name);
      // A claim that is replaced first and then goes for good is another object by then.
      const isRenewed = reason !== "replaced" && renewed.includes(name);
      const withStorage = reason === "snapshots" || takesDisk(goal, live, claim);
      return { reason, name, uid: isRenewed ? undefined : claim?.metadata.uid, withStorage };
    });

  if (goal.intent === "delete") {
    const snapshots = data.losesSnapshots ? live.snapshotClaims.own.filter((claim) => !isShared(claim)) : [];
    const destroyed = data.losesAll ? destroyedClaims(goal, live) : [];
    return { deletes: [...listing("all data", destroyed), ...listing("snapshots", namesOf(snapshots))], findings: [] };
  }
  // Beyond the data plan, a plan may finish a join that an earlier run has recorded, and clear claims without data.
  const announced = [...data.replaced, data.temporary];
  const refusals = [
    ...replacements.flatMap(({ name, refusalIfUnannounced }) =>
      refusalIfUnannounced && !announced.includes(name) ? refusalIfUnannounced : [],
    ),
    ...(work.discards && !data.losesAll && seemsToHaveData(live)
      ? [`${goal.label} has data, which this update may not delete.`]
      : []),
  ];
  const surplus = data.hasConsent
    ? [...ownSurplus(goal, live), ...live.surplusClaims.filter((claim) => !tokenOn(claim))]
    : [];
  const others = namesOf(live.surplusClaims.filter((claim) => !surplus.includes(claim)));
  return {
    findings: refusals.map(refusal),
    deletes: work.discards
      ? listing("all data", namesOf([...live.claims, ...surplus]))
      : [
          ...listing("replaced", renewed),
          ...listing("temporary", work.temporary ? [work.temporary] : []),
          ...listing(
            "removed member",
            data.removed.filter((name) => !others.includes(name)),
          ),
        ],
  };
}

function destroyedClaims(goal: Goal, live: Live): string[] {
  // A killed replace may have changed the retention to "Retain", which only the objects record.
  if (ownedObjects(live).some((object) => retentionOfReplace(object) === "Retain")) return [];
  // While the primary object exists, its controller may still make a claim, and has not marked those that it has made.
  const members = live.primary
    ? live.members.flatMap(({ claimName }) => claimName ?? [])
    : namesOf(live.claims.filter(tokenOn));
  return [...members, ...namesOf(ownSurplus(goal, live))];
}

/** Those of the claims that the plan deletes for this reason. */
export function doomedAs(
  reason: ClaimDeletion["reason"],
  deletes: readonly ClaimDeletion[],
  claims: readonly Claim[],
): Claim[] {
  const listed = deletes.filter((deletion) => deletion.reason === reason);
  return claims.filter((claim) => deletionOf(listed, claim));
}
