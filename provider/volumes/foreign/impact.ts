// What an edit can do to others' claims, for the report. It deletes no volume, so it never loses data.

import type { Edit, Impact } from "../../core/impact";
import { hasUnknown } from "../../util/json";
import { bytesOf } from "../../util/quantity";

/** Whether the update may have anything to write. */
export function mayWrite({ applied, changes, unfinished }: Edit): boolean {
  const sets = changes.some(({ effect, after }) => effect !== "record" && after !== undefined);
  return !applied || Boolean(applied.incomplete || unfinished) || sets || changes.length === 0;
}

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
  if (!allows || !mayMove) return { notes: [] };
  return {
    consequences: { storageClassName: null, storage: isOpen ? null : undefined },
    notes: [
      `A claim of another class${isOpen ? " or a larger size" : ""} moves to a new volume with its data, and its pods stop briefly. The old volume is kept.`,
    ],
  };
}
