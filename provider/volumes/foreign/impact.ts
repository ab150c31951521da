// What an edit can do to others' claims, for the report. It deletes no volume, so it never loses data.

import type { Edit, Impact } from "../../core/impact";
import { hasUnknown } from "../../util/json";
import { bytesOf } from "../../util/quantity";
import { count, listed } from "../../util/wording";

/** What `explainClaims` notes for each claim template. */
const GROWING = /^\w+ ".*" grows (\d+) claims? to /;
/** What `explainMoves` notes. */
const MOVING = /^\w+ ".*" moves (\d+) claims? with /;

export function impactOnClaims(edit: Edit): Impact {
  const { applied, wanted, changes, replaces } = edit;
  const allows = wanted?.allowVolumeMigration === true || hasUnknown(wanted?.allowVolumeMigration);
  const sizes = changes.filter(({ field, after }) => field.path === "storage" && after !== undefined);
  const lowers = sizes.some(
    ({ before, after, unknown }) => unknown || before === undefined || bytesOf(after) < bytesOf(before),
  );
  // A size that has been applied moves nothing, but a claim of another class moves in any update.
  const isOpen = !applied || replaces || applied.incomplete !== undefined || lowers;
  const mayMove = wanted?.storageClassName !== undefined || (wanted?.storage !== undefined && isOpen);
  const raises = sizes.some(({ before, after }) => before !== undefined && bytesOf(after) > bytesOf(before));
  const growth = describeGrowth(edit, raises && !(allows && mayMove));
  if (!allows || !mayMove) return { notes: growth };
  const unsuited = [
    ...(wanted?.storageClassName === undefined ? [] : ["another class"]),
    ...(wanted?.storage !== undefined && isOpen ? ["a larger size"] : []),
  ];
  const amount = countIn(edit, MOVING);
  const each =
    amount > 0
      ? `${count(amount, "claim moves", "claims move")}. Each gets`
      : `Each claim of ${listed(unsuited, "or")} moves to`;
  const moving = `${each} a new volume with its data, and its pods stop briefly. The old volume is kept.`;
  return {
    consequences: { storageClassName: null, storage: isOpen ? null : undefined },
    notes: amount > 0 || hasUnknown(wanted) ? [...growth, moving] : growth,
  };
}

function countIn({ noted = [] }: Edit, note: RegExp): number {
  return noted.reduce((sum, text) => sum + Number(note.exec(text)?.[1] ?? 0), 0);
}

/** Only the plan can count the claims. It counts none where they are large enough, or it cannot look at them yet. */
function describeGrowth(edit: Edit, raises: boolean): string[] {
  const amount = countIn(edit, GROWING);
  const claims = amount > 0 ? count(amount, "claim grows", "claims grow") : "Smaller claims grow";
  return amount > 0 || raises ? [`${claims} in place, which cannot be undone.`] : [];
}
