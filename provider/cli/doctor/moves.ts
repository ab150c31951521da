// What is said of a move that has not ended, and what must not be said beside it.

import { idOf } from "../../core/common-fields";
import { RESOURCE_MARK, stackOn } from "../../core/ownership";
import { CLAIMS, PODS, STATEFUL_SETS, VOLUMES } from "../../kube/objects";
import { quoted } from "../../util/wording";
import { isOfMove } from "../../volumes/move/record";
import { isClaimOf } from "../../volumes/statefulset/live";
import { type ClusterState, claimsOfPod } from "./cluster-state";
import { about, type Finding } from "./finding";
import { claimsInMoves, type OpenMove, volumesInMoves } from "./open-moves";

export function moveFindings(moves: ReadonlyMap<string, OpenMove>): Finding[] {
  return [...moves.values()].map((move) =>
    about(CLAIMS.kind, move.claim, {
      severity: move.stage === "open" ? "warning" : "error",
      code: "move-unfinished",
      problem: `${whoMoves(move)} has begun to move it to another volume, and has not finished.${consequenceOf(move)} This command cannot tell whether that update still runs.`,
      fix: "If it still runs, let it finish. Otherwise run that update again, which finishes the move or calls it off. If the resource has been removed, first declare it again under the same name. Until then, leave the claim, its pods, its volumes and their finalizers as they are.",
    }),
  );
}

function whoMoves({ marked }: OpenMove): string {
  const resource = marked?.metadata.annotations?.[RESOURCE_MARK];
  if (!marked || !resource) return "A StatefulSetVolumes or ClaimVolumes whose marks could not be read";
  return `The resource ${resource} of the stack ${quoted(stackOn(marked) ?? "")}`;
}

function consequenceOf({ stage, oldVolume }: OpenMove): string {
  if (stage === "open") return "";
  if (stage === "fenced") return " The claim is fenced, so no pod can start on it.";
  return ` Somebody has re-created the claim, on a volume that lacks the data. The data is on the volume ${quoted(oldVolume?.metadata.name ?? "")}.`;
}

/** Tells whether a finding is about an object that one of the moves has made or is changing. */
export function isTouchedBy(moves: ReadonlyMap<string, OpenMove>, state: ClusterState): (finding: Finding) => boolean {
  const claims = claimsInMoves(moves, state);
  const pods = [...state.pendingPods, ...state.holdingPods].filter(
    (pod) => isOfMove(pod) || claimsOfPod(pod).some((id) => claims.has(id)),
  );
  const sets = state.statefulSets.filter(({ metadata, spec }) =>
    [...moves.values()].some(
      ({ claim }) =>
        claim.namespace === metadata.namespace &&
        spec.volumeClaimTemplates?.some((one) => isClaimOf(metadata.name, one.metadata.name, { metadata: claim })),
    ),
  );
  const touched = new Map([
    [CLAIMS.kind, claims],
    [VOLUMES.kind, volumesInMoves(moves, state)],
    [PODS.kind, new Set(pods.map(({ metadata }) => idOf(metadata)))],
    [STATEFUL_SETS.kind, new Set(sets.map(({ metadata }) => idOf(metadata)))],
  ]);
  return ({ object }) => (object && touched.get(object.kind)?.has(idOf(object))) ?? false;
}
