// Words the data plan of an edit for the report.

import { movesObject, withEffect } from "../../core/changes";
import { withdrawnAt } from "../../core/consent";
import type { Applied } from "../../core/goal";
import type { Edit, Impact } from "../../core/impact";
import { hasUnknown } from "../../util/json";
import { count, listed } from "../../util/wording";
import { consequencesOf, type Situation, situationOf } from "./consequences";
import { type DataPlan, planData } from "./data-plan";
import { consents, RETENTION } from "./fields";
import { claimNamesOf, type EtcdKind } from "./kind";
import { factsOf } from "./stored";

const VOLUMES_GO = "Its volumes are deleted, with all of etcd's data.";

const OLD_VOLUMES_GO = "The volumes under the former name are deleted, with all of etcd's data there.";
const RESTORES = "Its volumes are deleted, and the snapshot takes the place of all of etcd's data.";

const RESTORES_AFTER_LOSS = "The claims that it has by now are deleted, with whatever was written to them.";

const GIVES_CONSENT: Impact = {
  dataLoss: "consent",
  notes: [
    'volumeRetention: "Delete" deletes nothing yet. From now on, it lets a destroy, a rename or a smaller volume delete the data.',
  ],
};

export const deletion = (note: string): Impact => ({ dataLoss: "deletion", notes: [note] });

export function impactOf(kind: EtcdKind, edit: Edit): Impact {
  const { applied, wanted } = edit;
  if (!applied) return ofAdoption(edit);
  if (!wanted) return ofDelete(kind, applied);
  const situation = situationOf(kind, edit, applied, wanted);
  const impact = edit.replaces && movesObject(edit.changes) ? ofRename(situation) : ofEdit(situation);
  return { ...impact, consequences: consequencesOf(situation) };
}

function ofRename({ kind, edit, applied, wanted }: Situation): Impact {
  // A rename that also sets "Retain" is refused, or keeps the old claims under `--replace`.
  const kept = consents(wanted) ? applied : { ...applied, values: withdrawnAt(RETENTION.data, applied.values) };
  const old = edit.retainOnDelete ? undefined : ofDelete(kind, kept);
  // The report lists a rename under the new name, whose volumes these are not.
  if (old?.dataLoss) return { ...old, notes: old.notes.map((note) => (note === VOLUMES_GO ? OLD_VOLUMES_GO : note)) };
  const { dataLoss, notes } = ofAdoption(edit);
  return { dataLoss, notes: ["The old volumes are kept.", ...notes] };
}

function ofAdoption({ adopts, wanted }: Edit): Impact {
  return adopts && consents(wanted) ? GIVES_CONSENT : { notes: [] };
}

function ofEdit(situation: Situation): Impact {
  const { data, applied, startsAnew } = situation;
  const [impact, { lost }] = [ofChange(situation), factsOf(applied)];
  const replacesClaims = !startsAnew && data.replaced.length > 0;
  // A loss hides nothing else, since members may have served on new claims or got their disks back by the update.
  return {
    dataLoss: lost && impact.dataLoss !== "deletion" ? "lost" : impact.dataLoss,
    replacedClaims: replacesClaims ? data.replaced.concat(data.temporary ?? []) : undefined,
    notes: [
      ...(lost ? [describeLoss(situation)] : []),
      ...impact.notes,
      ...describeMembers(situation),
      ...(replacesClaims ? [describeReplaced(data, applied)] : []),
    ],
  };
}

function describeLoss({ wanted: { restoreFrom }, edit: { replaces } }: Situation): string {
  const replacing = restoreFrom === undefined ? "accepts an empty etcd" : "restores it from a snapshot";
  const outcome = replaces ? `This replace ${replacing}.` : "The update fails until that is confirmed with --replace.";
  return `It has lost all of its volumes, so its data is gone, unless you bind retained disks again. ${outcome}`;
}

function describeReplaced({ replaced, temporary, hasConsent }: DataPlan, applied: Applied): string {
  const what =
    replaced.length === 1
      ? `The claim ${replaced[0]} is replaced`
      : `These claims are replaced, one member at a time: ${listed(replaced)}`;
  const who = temporary
    ? `a temporary second member holds the data meanwhile, on the claim ${temporary}`
    : "the other members hold the data meanwhile";
  // State does not record how far an unfinished move has got.
  const spared = factsOf(applied).moving ? " A claim that already is as the program asks stays." : "";
  return `${what}. That is no data loss, because ${who}.${spared}${hasConsent ? "" : " The old disks are kept."}`;
}

function ofDelete(kind: EtcdKind, applied: Applied): Impact {
  const { values } = applied;
  const hasOwnClaims = hasUnknown(kind.table.derived?.claimNames?.(values)) || claimNamesOf(kind, values).length > 0;
  if (!hasOwnClaims && !kind.layout(values).sharedClaim)
    return deletion("It has no volumes, so its data goes with its pods.");
  if (planData(kind, { applied, changes: [] }).losesAll && (hasOwnClaims || factsOf(applied).surplusClaims))
    return deletion(VOLUMES_GO);
  if (factsOf(applied).lost) return { notes: ["It has lost all of its volumes already."] };
  return { notes: ["The etcd stops. Its volumes are kept, and creating it again under that name finds the data."] };
}

function ofChange({ kind, data, applied, wanted, edit: { changes, replaces } }: Situation): Impact {
  const { lost } = factsOf(applied);
  // Without consent a restore is refused, unless the claims turn out to be empty. The report assumes the worst.
  if (withEffect(changes, "restore").length > 0 && (!lost || data.losesAll))
    return deletion(lost ? RESTORES_AFTER_LOSS : RESTORES);
  if (replaces && data.losesAll === "discard") return deletion(VOLUMES_GO);
  // A size that is not known yet plans an update, but can turn into a replace during `up`.
  if (data.hasConsent && !data.migrates && withEffect(changes, "grow").some((change) => change.unknown))
    return deletion("If the size turns out smaller, its volumes are deleted, with all of etcd's data.");
  if (data.hasConsent && replaces && changes.some(({ field }) => field.path === "cluster")) {
    return deletion("If cluster now leads to another cluster, the volumes in the old one may be deleted.");
  }
  const isUndecided = hasUnknown(kind.table.derived?.claimNames?.(wanted));
  if (isUndecided && data.hasConsent && withEffect(changes, "patch").length > 0) {
    return deletion("If it turns out to have fewer members, the claims of the others are deleted.");
  }
  const surplus = isUndecided ? [] : data.removed;
  if (surplus.length > 0)
    return deletion(`The claims of removed members are deleted: ${listed(surplus)}. The other members keep the data.`);
  // The report cannot read a retention that is secret, so it assumes that any change to it sets "Delete".
  const changesRetention = changes.some(({ path }) => path === "volumeRetention");
  if (consents(wanted) && (!consents(applied.values) || changesRetention)) return GIVES_CONSENT;
  if (lost || !replaces) return { notes: [] };
  if (wanted.restoreFrom !== undefined) {
    return { notes: ["It keeps its volumes. If they are gone, it starts from the snapshot in restoreFrom."] };
  }
  return { notes: claimNamesOf(kind, wanted).length > 0 ? ["It keeps its volumes."] : [] };
}

function describeMembers({ kind, applied, wanted, edit }: Situation): string[] {
  const members = kind.layout(wanted).members.length;
  if (edit.replaces || members === 0 || members === kind.layout(applied.values).members.length) return [];
  const spare = Math.floor((members - 1) / 2);
  return [`With ${count(members, "member")}, it tolerates ${spare === 0 ? "no failure" : count(spare, "failure")}.`];
}
