// What an edit can do to an etcd's data and quorum. The plan deletes a claim only where these functions say so.

import { type Change, changesBetween, movesObject, withEffect } from "../../core/changes";
import type { FieldTable, Values } from "../../core/field";
import type { Applied } from "../../core/goal";
import { consents, consentsForSnapshots, type Edit, type Impact, withoutConsent } from "../../core/impact";
import { hasUnknown, member } from "../../util/json";
import { count, listed } from "../../util/wording";
import { whyClientsFail } from "../tls/impact";
import type { Backend } from "./backend";
import { whoCanNowConnect } from "./exposure";

const VOLUMES_GO = "Its volumes are deleted, with all of etcd's data.";

const RESTORES = "Its volumes are deleted, and the snapshot takes the place of all of etcd's data.";

const deletion = (note: string): Impact => ({ dataLoss: "deletion", notes: [note] });

interface ChangeImpact extends Impact {
  /** No member keeps its data, so none can hold it while the claims of the others are replaced. */
  takesAllData?: true;
}

/** Data may be deleted only if `volumeRetention` is "Delete" both in the last applied values and in the wanted ones. */
export function hasConsent(applied: Applied | undefined, wanted: Values): boolean {
  return consents(applied?.values) && consents(wanted);
}

/** Whether claims that do not match the wanted values move to new volumes. A move that has begun may always finish. */
export function mayMove(applied: Applied | undefined, wanted: Values): boolean {
  return wanted.allowVolumeMigration === true || applied?.moving === true;
}

/** Whether the edit from what was applied is one that may discard the data. */
export function mayDiscard(table: FieldTable, applied: Applied | undefined, wanted: Values): boolean {
  if (!applied || !hasConsent(applied, wanted) || mayMove(applied, wanted)) return false;
  return withEffect(changesBetween(table, applied.values, wanted), "discard").length > 0;
}

export function mayRestore(table: FieldTable, applied: Applied | undefined, wanted: Values): boolean {
  return applied !== undefined && withEffect(changesBetween(table, applied.values, wanted), "restore").length > 0;
}

export function deleteTakesSnapshots({ values, deleteMayBeReplace }: Applied): boolean {
  return consentsForSnapshots(values) && !deleteMayBeReplace;
}

export function deleteTakesClaims({ values, deleteMayBeReplace }: Applied): boolean {
  return consents(values) && !deleteMayBeReplace;
}

export function claimNamesOf(backend: Backend, values: Values): string[] {
  return backend.layout(values).members.flatMap(({ claim }) => claim ?? []);
}

/** The claims of removed members that an update deletes. */
export function surplusToDelete(backend: Backend, applied: Applied | undefined, wanted: Values): string[] {
  if (!applied || !hasConsent(applied, wanted)) return [];
  const staying = claimNamesOf(backend, wanted);
  const known = new Set([
    ...claimNamesOf(backend, applied.values),
    ...Object.keys(applied.claims ?? {}),
    ...(applied.surplusClaims ?? []),
  ]);
  return [...known].filter((name) => !staying.includes(name));
}

const SEVERITY: readonly Impact["dataLoss"][] = [undefined, "consent", "lost", "deletion"];

export function impactOf(backend: Backend, edit: Edit): Impact {
  const { applied, wanted, changes } = edit;
  const [data, snapshots] = [onData(backend, edit), onSnapshots(edit)];
  const isEdit = applied && wanted && !movesObject(changes);
  const forClients = isEdit && changes.some(({ path }) => path === "tls") && whyClientsFail(applied.values, wanted);
  return {
    ...data,
    exposure: applied && wanted && whoCanNowConnect(applied.values, wanted, changes),
    dataLoss: SEVERITY.findLast((kind) => kind === data.dataLoss || kind === snapshots.dataLoss),
    notes: [...data.notes, ...(forClients ? [forClients] : []), ...snapshots.notes],
  };
}

function onSnapshots({ applied, wanted, changes, adopts }: Edit): Impact {
  if (!wanted) {
    if (!applied?.values.backup) return { notes: [] };
    return deleteTakesSnapshots(applied)
      ? deletion("Its snapshots are deleted.")
      : { notes: ["Its snapshots are kept."] };
  }
  const pruned = movesObject(changes) ? undefined : changes.map(prunedBy).find(Boolean);
  const givesConsent = consentsForSnapshots(wanted) && (applied ? !consentsForSnapshots(applied.values) : adopts);
  const consent =
    'backup.volumeRetention: "Delete" deletes nothing yet. From now on, it lets a destroy delete the snapshots.';
  return {
    dataLoss: pruned ? "deletion" : givesConsent ? "consent" : undefined,
    notes: [...(pruned ? [pruned] : []), ...(givesConsent ? [consent] : [])],
  };
}

/** What a change of `backup` makes the next scheduled snapshot delete. */
function prunedBy({ path, before, after }: Change): string | undefined {
  if (path !== "backup" || before === undefined || after === undefined) return undefined;
  const [from, to] = [member(before, "keep"), member(after, "keep")];
  if (typeof from === "number" && typeof to === "number") {
    const excess = count(from - to, "scheduled snapshot");
    return to < from
      ? `The next snapshot deletes up to ${excess}, because backup.keep goes from ${from} to ${to}.`
      : undefined;
  }
  return "If backup.keep turns out lower, the next snapshot deletes the oldest scheduled ones.";
}

function onData(backend: Backend, edit: Edit): Impact {
  const { applied, wanted, changes } = edit;
  if (!applied) return edit.adopts && consents(wanted) ? givesConsent() : { notes: [] };
  if (!wanted) return ofDelete(backend, applied);
  if (edit.replaces && movesObject(changes)) {
    // A rename that also sets "Retain" is refused, or keeps the old claims under `--replace`.
    const kept = consents(wanted) ? applied : { ...applied, values: withoutConsent(applied.values) };
    const old = edit.retainOnDelete ? undefined : ofDelete(backend, kept);
    if (old?.dataLoss) return old;
    const notes = ["The old volumes are kept."];
    return edit.adopts && consents(wanted)
      ? { ...givesConsent(), notes: [...notes, ...givesConsent().notes] }
      : { notes };
  }
  const { takesAllData, ...impact } = ofChange(backend, applied, wanted, edit);
  const notes = [...impact.notes, ...describeMembers(backend, wanted, edit)];
  const isGone = applied.lost || takesAllData;
  if (!backend.memberManager || isGone) return { ...impact, notes };
  const replaced = claimsToReplace(backend, applied, wanted, edit);
  if (replaced.claims.length === 0) return { ...impact, notes };
  const replacedClaims = [...replaced.claims, ...(replaced.helper ? [replaced.helper] : [])];
  const disks = hasConsent(applied, wanted) ? "" : " The old disks are kept.";
  return { ...impact, replacedClaims, notes: [...notes, describeReplaced(replaced, applied) + disks] };
}

interface Replaced {
  claims: string[];
  /** A single member moves through a temporary second member, whose claim this is. */
  helper?: string;
}

function describeReplaced({ claims, helper }: Replaced, { moving }: Applied): string {
  const isSingle = claims.length === 1;
  const what = isSingle
    ? `The claim ${claims[0]} is replaced`
    : `These claims are replaced, one member at a time: ${listed(claims)}`;
  const who = helper
    ? `a temporary second member holds the data meanwhile, on the claim ${helper}`
    : "the other members hold the data meanwhile";
  // State does not record how far an unfinished move has got.
  const spared = moving ? " A claim that already is as the program asks stays." : "";
  return `${what}. That is no data loss, because ${who}.${spared}`;
}

/** The claims of members that move or are repaired, and the claims of removed members whose names are needed again. */
function claimsToReplace(backend: Backend, applied: Applied, wanted: Values, { changes }: Edit): Replaced {
  const staying = claimNamesOf(backend, wanted);
  const isUndecided = withEffect(changes, "grow").some((change) => change.unknown);
  const moves =
    mayMove(applied, wanted) && (applied.moving || isUndecided || withEffect(changes, "discard").length > 0);
  const helper = moves && staying.length === 1 ? backend.memberManager?.memberAt(wanted, 1).claim : undefined;
  const existing = [...claimNamesOf(backend, applied.values), ...Object.keys(applied.claims ?? {})];
  const due = [...(moves ? existing : []), ...(applied.repairs ?? []), ...(applied.surplusClaims ?? [])];
  return { claims: staying.filter((name) => due.includes(name)), helper };
}

function givesConsent(): Impact {
  const note =
    'volumeRetention: "Delete" deletes nothing yet. From now on, it lets a destroy, a rename or a smaller volume delete the data.';
  return { dataLoss: "consent", notes: [note] };
}

function ofDelete(backend: Backend, applied: Applied): Impact {
  const { values } = applied;
  const hasOwnClaims =
    hasUnknown(backend.table.derived?.claimNames?.(values)) || claimNamesOf(backend, values).length > 0;
  if (!hasOwnClaims && !backend.sharedClaim?.(values))
    return deletion("It has no volumes, so its data goes with its pods.");
  if (deleteTakesClaims(applied) && (hasOwnClaims || applied.surplusClaims)) return deletion(VOLUMES_GO);
  if (applied.lost) return { notes: ["It has lost all of its volumes already."] };
  return { notes: ["The etcd stops. Its volumes are kept, and creating it again under that name finds the data."] };
}

function ofChange(backend: Backend, applied: Applied, wanted: Values, { changes, replaces }: Edit): ChangeImpact {
  if (withEffect(changes, "restore").length > 0 && !applied.lost) return { ...deletion(RESTORES), takesAllData: true };
  if (hasConsent(applied, wanted) && !mayMove(applied, wanted)) {
    if (replaces && withEffect(changes, "discard").length > 0) return { ...deletion(VOLUMES_GO), takesAllData: true };
    // A size that is not known yet plans an update, but can turn into a replace during `up`.
    if (withEffect(changes, "grow").some((change) => change.unknown)) {
      return deletion("If the size turns out smaller, its volumes are deleted, with all of etcd's data.");
    }
  }
  if (hasConsent(applied, wanted) && replaces && changes.some(({ field }) => field.path === "cluster")) {
    return deletion("If cluster now leads to another cluster, the volumes in the old one may be deleted.");
  }
  if (applied.lost) {
    const replacing =
      wanted.restoreFrom === undefined
        ? "This replace accepts an empty etcd."
        : "This replace restores it from a snapshot.";
    const outcome = replaces ? replacing : "The update fails until that is confirmed with --replace.";
    return {
      dataLoss: "lost",
      notes: [`It has lost all of its volumes, so its data is gone, unless you bind retained disks again. ${outcome}`],
    };
  }
  const isUndecided = hasUnknown(backend.table.derived?.claimNames?.(wanted));
  if (isUndecided && hasConsent(applied, wanted) && withEffect(changes, "patch").length > 0) {
    return deletion("If it turns out to have fewer members, the claims of the others are deleted.");
  }
  const surplus = isUndecided ? [] : surplusToDelete(backend, applied, wanted);
  if (surplus.length > 0)
    return deletion(`The claims of removed members are deleted: ${listed(surplus)}. The other members keep the data.`);
  // The report cannot read a retention that is secret, so it assumes that any change to it sets "Delete".
  const changesRetention = changes.some(({ path }) => path === "volumeRetention");
  if (consents(wanted) && (!consents(applied.values) || changesRetention)) return givesConsent();
  if (replaces && wanted.restoreFrom !== undefined) {
    return { notes: ["It keeps its volumes. If they are gone, it starts from the snapshot in restoreFrom."] };
  }
  return { notes: replaces && claimNamesOf(backend, wanted).length > 0 ? ["It keeps its volumes."] : [] };
}

function describeMembers(backend: Backend, wanted: Values, { applied, replaces }: Edit): string[] {
  const members = backend.layout(wanted).members.length;
  if (!applied || replaces || members === 0 || members === backend.layout(applied.values).members.length) return [];
  const spare = Math.floor((members - 1) / 2);
  return [`With ${count(members, "member")}, it tolerates ${spare === 0 ? "no failure" : count(spare, "failure")}.`];
}
