// Why a move did not end in time.

import type { ClusterReader } from "../../core/reader";
import type { Pod } from "../../kube/objects";
import { containerStatusesOf, hasEnded, isReady, schedulerMessage } from "../../kube/pods";
import { isBound } from "../claims";
import { causeWithEvent } from "../events";
import { isFenced, type Moves } from "./live";
import { usersOf } from "./workload";

function stateOf(pod: Pod): string | undefined {
  if (isReady(pod) || hasEnded(pod)) return undefined;
  if (pod.metadata.deletionTimestamp) return `has not stopped: check its node, ${pod.spec.nodeName}`;
  const waiting = containerStatusesOf(pod)
    .map(({ state }) => state?.waiting?.reason)
    .find(Boolean);
  const why = schedulerMessage(pod) ?? waiting;
  return `is not Ready${why ? ` (${why})` : ""}`;
}

export async function explainStalledMoves(cluster: ClusterReader, moves: Moves): Promise<string[]> {
  const causes = moves.open.flatMap((move) => {
    const { name, target, copier, scout } = move;
    const pods = [copier ?? [], scout ?? [], usersOf(moves, [{ metadata: { name } }])].flat();
    return [
      !isFenced(move) && isReady(copier)
        ? [`the copy of ${name} goes on meanwhile, in the pod ${copier?.metadata.name}`]
        : [],
      causeWithEvent(
        cluster,
        target,
        `claim ${target?.metadata.name}`,
        target && !isBound(target) ? "is Pending" : undefined,
      ),
      ...pods.map((pod) => causeWithEvent(cluster, pod, `pod ${pod.metadata.name}`, stateOf(pod))),
    ];
  });
  return (await Promise.all(causes)).flat();
}
