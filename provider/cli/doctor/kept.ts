// The volumes that moves have left behind.

import { idOf } from "../../core/common-fields";
import type { Volume } from "../../kube/objects";
import { quoted } from "../../util/wording";
import { howToFree, isKept, KEPT_MARK, MOVE_LABEL } from "../../volumes/move/record";
import { type ClusterState, claimsOfPod } from "./cluster-state";
import { about, type Finding } from "./finding";
import { formerClaimOf, patching, retainedIn } from "./volumes";

function keptSince({ metadata }: Volume): string {
  return metadata.annotations?.[KEPT_MARK] ?? "";
}

/**
 * By claim, the volume that was kept last, where the claim has no later one. A volume's age does not tell, because a
 * move that is undone keeps the newer of the two.
 */
export function lastCopies({ claims, volumes }: ClusterState): Map<string, Volume> {
  const claimOf = (volume: Volume): string => idOf(formerClaimOf(volume));
  const withLater = new Set([...(volumes?.values() ?? [])].filter((volume) => !isKept(volume)).map(claimOf));
  const hasLater = (id: string): boolean => withLater.has(id) || claims.get(id)?.status?.phase === "Bound";
  const oldestFirst = retainedIn(volumes)
    .filter((volume) => isKept(volume) && !hasLater(claimOf(volume)))
    .sort((a, b) => keptSince(a).localeCompare(keptSince(b)));
  return new Map(oldestFirst.map((volume) => [claimOf(volume), volume]));
}

export function keptFindings(state: ClusterState): Finding[] {
  const { namespace, volumes, pendingPods } = state;
  const awaited = new Set(pendingPods.flatMap(claimsOfPod));
  const last = lastCopies(state);
  return retainedIn(volumes)
    .filter((volume) => isKept(volume) && (!namespace || formerClaimOf(volume).namespace === namespace))
    .map((volume) => {
      const id = idOf(formerClaimOf(volume));
      const isLast = last.get(id) === volume;
      const isMissed = isLast && awaited.has(id);
      const free = `Once the old data is not needed, this deletes the volume and its disk: ${howToFree(volume)}`;
      return about("PersistentVolume", volume.metadata, {
        severity: isMissed ? "warning" : "info",
        code: "volume-kept",
        problem: `A move of the claim ${quoted(id)} left it behind at ${keptSince(volume)}, so it lacks every later write. ${isLast ? "No later volume of that claim exists." : "That claim has a later volume."}`,
        fix: isLast ? `${howToFallBack(volume)}\n${free}` : free,
      });
    });
}

function howToFallBack(volume: Volume): string {
  const { storageClassName = "", capacity } = volume.spec;
  const unmarked = { labels: { [MOVE_LABEL]: null }, annotations: { [KEPT_MARK]: null } };
  const reserve = patching(volume, { claimRef: { uid: null, resourceVersion: null } }, unmarked);
  return `If you have no newer backup, reserve it, and only then create the claim, with the class ${quoted(storageClassName)} and at most ${capacity?.storage}. To reserve it, run: ${reserve}`;
}
