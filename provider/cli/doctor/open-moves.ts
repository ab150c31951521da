// The moves that have begun and not ended, whichever stack they belong to.

import { idOf } from "../../core/common-fields";
import { isStanding, type KubeObject } from "../../core/objects";
import type { Marked } from "../../core/ownership";
import type { Pod, Volume } from "../../kube/objects";
import { getAt } from "../../util/path";
import { isBlocking } from "../../volumes/move/live";
import { CLAIM_MARK, isHeldByMove, isOfMove, type MoveRecord, recordOn } from "../../volumes/move/record";
import { isUsurped } from "../../volumes/move/swap";
import { claimsOfPod } from "./cluster-state";
import type { StorageState } from "./storage-state";
import { formerClaimOf } from "./volumes";

export interface OpenMove {
  claim: { name: string; namespace?: string };
  /** What has the marks of the resource that moves it. A finalizer alone has none. */
  marked?: Marked;
  /** `usurped` means that a new claim has the name, and a volume without the data. */
  stage: "open" | "fenced" | "usurped";
  /** The volume that has the record. */
  oldVolume?: Volume;
}

/** A volume that has lost the label is one whose move the user has given up. */
function openRecordOn(volume: Volume): MoveRecord | undefined {
  const record = isOfMove(volume) ? recordOn(volume) : undefined;
  return typeof getAt(record, "claim.metadata.name") === "string" ? record : undefined;
}

/** By the claim that moves. Each kind of trace below tells more than those before it, and so replaces them. */
export function openMoves(state: StorageState, pods: readonly Pod[]): Map<string, OpenMove> {
  const { namespace, claims, volumes } = state;
  const moves = new Map<string, OpenMove>();
  const add = (move: OpenMove): void => {
    if (!namespace || move.claim.namespace === namespace) moves.set(idOf(move.claim), move);
  };
  const addUnrecorded = (name: string, trace: KubeObject, marked?: Marked): void => {
    const claim = { name, namespace: trace.metadata.namespace };
    const live = claims.get(idOf(claim));
    const isFenced = live ? !isStanding(live) && isHeldByMove(live) : !volumes || isHeldByMove(trace);
    add({ claim, marked, stage: isFenced ? "fenced" : "open" });
  };

  for (const claim of [...claims.values()].filter(isHeldByMove)) addUnrecorded(claim.metadata.name, claim);
  for (const part of [...claims.values(), ...pods].filter(isOfMove).filter(isStanding)) {
    addUnrecorded(part.metadata.annotations?.[CLAIM_MARK] ?? part.metadata.name, part, part);
  }
  for (const oldVolume of volumes?.values() ?? []) {
    const record = openRecordOn(oldVolume);
    if (!record) continue;
    const { name, namespace: home } = record.claim.metadata;
    const claim = { name, namespace: home };
    const newVolume = volumes?.get(record.copy?.volumeName ?? "");
    const move = { id: "", name, claim: claims.get(idOf(claim)), record, oldVolume, newVolume };
    const stage = isUsurped(move) ? "usurped" : isBlocking(move) ? "fenced" : "open";
    add({ claim, marked: { metadata: { annotations: record.marks } }, stage, oldVolume });
  }
  for (const pod of pods.filter(isHeldByMove)) {
    const ids = claimsOfPod(pod);
    if (ids.some((id) => moves.has(id))) continue;
    // The pod does not say which of its claims moves, but a fenced one is not standing.
    const id = ids.find((one) => !isStanding(claims.get(one))) ?? ids[0];
    if (id) addUnrecorded(id.slice(id.indexOf("/") + 1), pod);
  }
  return moves;
}

/** The claims that move, and those that moves have made. */
export function claimsInMoves(moves: ReadonlyMap<string, OpenMove>, { claims }: StorageState): Set<string> {
  return new Set([...moves.keys(), ...[...claims].flatMap(([id, claim]) => (isOfMove(claim) ? id : []))]);
}

/** The names of the volumes that a move may still need, whatever their phase. */
export function volumesInMoves(moves: ReadonlyMap<string, OpenMove>, state: StorageState): Set<string> {
  const claims = claimsInMoves(moves, state);
  const recorded = [...moves.values()].flatMap(({ oldVolume }) =>
    oldVolume ? [oldVolume.metadata.name, recordOn(oldVolume)?.copy?.volumeName ?? []].flat() : [],
  );
  const claimed = [...(state.volumes ?? [])].flatMap(([name, volume]) =>
    claims.has(idOf(formerClaimOf(volume))) ? name : [],
  );
  return new Set([...recorded, ...claimed]);
}
