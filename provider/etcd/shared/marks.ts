// Decides who owns an etcd's objects, and writes the ownership annotations.

import { labelOf } from "../../core/common-fields";
import { ifOwn } from "../../core/companion";
import { RETENTION_MARK } from "../../core/declaration";
import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import type { ApiType, KubeObject } from "../../core/objects";
import {
  isAdoption,
  MARK_PREFIX,
  ownershipOf,
  REPLACEMENT_MARK,
  tokenOn,
  whyNotWritable,
  withMarks,
} from "../../core/ownership";
import { annotating, deleting, metadataPatch, patching, type Write } from "../../core/step";
import { CLAIMS, type Claim } from "../../kube/objects";
import { applyMergePatch, covers, type StringMap } from "../../util/json";
import { isBound } from "../../volumes/claims";
import { consents, consentsForSnapshots } from "./fields";
import { claimNamesOf } from "./kind";
import { type Live, ownedObjects } from "./live";

export const SNAPSHOT_RETENTION_MARK = `${MARK_PREFIX}snapshot-retention`;

/** Every claim repeats both arguments, so that a single write withdraws both consents. */
export function retentionMarks(values: Values): StringMap {
  return {
    [RETENTION_MARK]: consents(values) ? "Delete" : "Retain",
    [SNAPSHOT_RETENTION_MARK]: consentsForSnapshots(values) ? "Delete" : "Retain",
  };
}

/** The claims that the resource could use only by adopting them. */
function foreignClaims({ owner, intent }: Goal, { claims }: Live): Claim[] {
  // The stack may reuse its own kept claims. Claims that a controller creates have no marks at first.
  const expected = ["ours", "unrecorded", "sibling", ...(intent === "create" ? [] : ["unmarked"])];
  return claims.filter((claim) => !expected.includes(ownershipOf(claim, owner)));
}

export function adopts(goal: Goal, live: Live): boolean {
  return live.primary ? isAdoption(ownershipOf(live.primary, goal.owner)) : foreignClaims(goal, live).length > 0;
}

/** Why the resource may not write to the objects that exist, if it may not. */
export function whyNotOurs(goal: Goal, live: Live): string | undefined {
  const { label, owner, values } = goal;
  if (live.primary) return whyNotWritable(label, live.primary, owner);
  const { labels } = live.kind.layout(values);
  const alien = live.claims.find(
    (claim) => isBound(claim) && !tokenOn(claim) && !covers(claim.metadata.labels, labels),
  );
  if (alien) {
    const wanted = Object.entries(labels).map((pair) => pair.join("="));
    return `${label} needs the name of the ${labelOf(CLAIMS, alien.metadata)}, which another tool made. Other tools keep etcd's data in other folders and under other member names, so this etcd would start empty beside it. Choose another name, and move the data with etcdctl. If the claims are empty, give them the labels ${wanted.join(" ")} and set adopt: true.`;
  }
  return foreignClaims(goal, live)
    .map((claim) => whyNotWritable(`${label} needs the ${labelOf(CLAIMS, claim.metadata)}, which`, claim, owner))
    .find(Boolean);
}

/** Gives claims the ownership marks, the resource's labels and any `records`. */
export function marking(
  { owner, values }: Goal,
  { kind }: Live,
  claims: readonly Claim[],
  records?: (claim: Claim) => Record<string, string | null> | undefined,
): Write[] {
  const own = kind.layout(values).labels;
  return claims.flatMap((claim) => {
    const { labels, annotations } = claim.metadata;
    const wanted = {
      labels: { ...labels, ...own },
      annotations: withMarks(
        applyMergePatch(annotations, { ...records?.(claim), ...retentionMarks(values) }) as StringMap,
        owner,
      ),
    };
    return patching(CLAIMS, claim, metadataPatch(claim, wanted));
  });
}

/** Whether an object is adopted along with the primary object. If it were not, nothing would ever delete it. */
export function comesWithPrimary({ intent, owner }: Goal, { primary }: Live, object: KubeObject): boolean {
  if (intent === "delete" || tokenOn(object) === undefined) return false;
  // A create that was killed early has left its other objects without a primary one.
  if (!primary) return intent === "create" && Boolean(owner.adopt) && !whyNotWritable("", object, owner);
  return tokenOn(object) === tokenOn(primary);
}

/** Deletes an object that is not wanted, if it is the resource's own or comes with what that adopts. */
export function removingCompanion(goal: Goal, live: Live, type: ApiType, object: KubeObject | undefined): Write[] {
  return object && (ifOwn(goal, object) || comesWithPrimary(goal, live, object)) ? deleting(type, object) : [];
}

/** The claims of removed members that this resource has marked at some time, or that come with what it takes over. */
export function ownSurplus(goal: Goal, live: Live): Claim[] {
  // A create reuses the claims that the stack has kept, and these are among them.
  const own = ["ours", "unrecorded", ...(goal.intent === "create" ? ["sibling"] : [])];
  return live.surplusClaims.filter(
    (claim) => comesWithPrimary(goal, live, claim) || (tokenOn(claim) && own.includes(ownershipOf(claim, goal.owner))),
  );
}

/**
 * Marks every claim that is or was a member's. It is the first write of all, because the delete of a replaced resource
 * deletes nothing once it finds the new token on any of them.
 */
export function markingAll(goal: Goal, live: Live, records?: Parameters<typeof marking>[3]): Write[] {
  // A controller made these for members that are in state but no longer in the program.
  const names = goal.applied ? claimNamesOf(live.kind, goal.applied.values) : [];
  const unmarked = live.surplusClaims.filter((claim) => !tokenOn(claim) && names.includes(claim.metadata.name));
  return marking(goal, live, [...live.claims, ...ownSurplus(goal, live), ...unmarked], records);
}

export function retentionOfReplace({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[REPLACEMENT_MARK];
}

/**
 * Removes the marks of a replace in progress. After the first of these writes, the old resource's delete leaves the
 * objects alone.
 */
export function endingReplacement(goal: Goal, live: Live): Write[] {
  return [...ownedObjects(live), ...live.surplusClaims]
    .filter((object) => tokenOn(object) === goal.owner.token)
    .flatMap((object) =>
      annotating(object === live.primary ? live.kind.primaryType : CLAIMS, object, { [REPLACEMENT_MARK]: null }),
    );
}

/**
 * One lockserver can name another's claim in backup.claimName. That one's consent does not cover its snapshots, so it
 * marks the claim, which is then never deleted.
 */
const SHARED_MARK = `${MARK_PREFIX}shared`;

export function isShared({ metadata }: Claim): boolean {
  return metadata.annotations?.[SHARED_MARK] !== undefined;
}

export function markingShared({ snapshotClaims }: Live): Write[] {
  return snapshotClaims.borrowed.flatMap((claim) => annotating(CLAIMS, claim, { [SHARED_MARK]: "true" }));
}
