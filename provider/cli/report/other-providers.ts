// What a step means for another provider's resource. Its values are never shown: only it knows which are sensitive.

import { parseUrn } from "../../pulumi/urn";
import { member } from "../../util/json";
import { parsePath } from "../../util/path";
import { listed } from "../../util/wording";
import { dataAtStake, dataAtStakeInUpdate } from "./data-at-stake";
import { objectsOf } from "./subjects";
import { forgotten, type Meaning, type Planned, type Update } from "./update";
import { enginePaths } from "./values";

export function meaningOfForeign({ step, action }: Planned, update: Update): Meaning {
  const { urn, oldState, replaceReasons } = step;
  const fields = enginePaths(step).map((path) => {
    const kind = member(member(step.detailedDiff, path), "kind");
    const isReason = replaceReasons?.includes(String(parsePath(path)[0])) || String(kind).endsWith("-replace");
    return { path, forcesReplace: action === "replace" && isReason };
  });
  if (action !== "delete" && action !== "replace") {
    const notes = action === "update" ? dataAtStakeInUpdate(step) : [];
    return { action, fields, notes, dataLossKind: notes.length > 0 ? "deletion" : undefined };
  }
  if (action === "delete" && (oldState?.custom === false || parseUrn(urn).type.startsWith("pulumi:providers:"))) {
    return forgotten("It has no object of its own.");
  }
  if (oldState?.retainOnDelete) {
    const stays = "It has retainOnDelete, so its object stays.";
    return action === "delete" ? forgotten(stays) : { action, fields, notes: [stays] };
  }
  const atStake = dataAtStake(urn, oldState ?? {}, update);
  const notes = [...sharedObjects(objectsOf(urn, oldState), update), ...atStake];
  return { action, fields, notes, dataLossKind: atStake.length > 0 ? "deletion" : undefined };
}

/** Another provider's delete knows nothing of this package's ownership marks. */
function sharedObjects(deleted: readonly string[], update: Update): string[] {
  const shared = [...new Set(deleted)].filter((object) => update.managed().has(object));
  if (shared.length === 0) return [];
  const when = shared.some((object) => update.adopters.has(object)) ? "the same update adopts" : "this stack manages";
  return [
    `This deletes ${listed(shared)}, which ${when}. Apply retainOnDelete: true to this resource first, and remove it in a later update.`,
  ];
}
