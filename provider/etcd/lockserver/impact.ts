// What an edit means for a lockserver's snapshots and clients, beside what it does to any etcd's data.

import { type Change, movesObject } from "../../core/changes";
import { objectName } from "../../core/common-fields";
import type { Edit, Impact } from "../../core/impact";
import { equal, member } from "../../util/json";
import { count } from "../../util/wording";
import { planData } from "../shared/data-plan";
import { consentsForSnapshots } from "../shared/fields";
import { deletion, impactOf } from "../shared/impact";
import { consequenceOfDefrag } from "./defrag/impact";
import { LOCKSERVER } from "./fields";
import { placeOf } from "./snapshots/fields";
import { whoCanNowConnect, whyClientsFail } from "./tls/clients";
import { whoIsLockedOut } from "./users/review";

const SEVERITY: readonly Impact["dataLoss"][] = [undefined, "consent", "lost", "deletion"];

export function lockserverImpact(edit: Edit): Impact {
  const { applied, wanted, changes } = edit;
  const [data, snapshots] = [impactOf(LOCKSERVER, edit), onSnapshots(edit)];
  const isEdit = applied && wanted && !movesObject(changes);
  const forClients = isEdit && changes.some(({ path }) => path === "tls") && whyClientsFail(applied.values, wanted);
  const lockedOut = isEdit && whoIsLockedOut(applied.values, wanted, objectName(wanted).name);
  const backup = applied && wanted && changes.find(({ path }) => path === "backup");
  const defrag = wanted && changes.find(({ path, unknown }) => path === "defrag" && !unknown);
  return {
    ...data,
    exposure: applied && wanted && whoCanNowConnect(applied.values, wanted, changes),
    dataLoss: SEVERITY.findLast((loss) => loss === data.dataLoss || loss === snapshots.dataLoss),
    notes: [...data.notes, ...[forClients, lockedOut].flatMap((note) => note || []), ...snapshots.notes],
    // A sentence that is null there stays so, because another etcd takes this one's place.
    consequences: {
      backup: backup && !backup.unknown ? ofBackup(backup) : undefined,
      defrag: defrag && consequenceOfDefrag(defrag, wanted),
      ...data.consequences,
    },
  };
}

function ofBackup({ before, after }: Change): string | null {
  if (after === undefined) return "Deletes the CronJob. The snapshots stay.";
  if (before === undefined) return "Creates the CronJob.";
  return equal(placeOf(before), placeOf(after)) ? null : "The snapshots that have been saved are not moved.";
}

function onSnapshots(edit: Edit): Impact {
  const { applied, wanted, changes, adopts } = edit;
  if (!wanted) {
    if (!applied?.values.backup) return { notes: [] };
    return planData(LOCKSERVER, edit).losesSnapshots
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
