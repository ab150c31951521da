// The steps that change the claims, and what is said when they have ended or stalled.

import type { Goal } from "../../core/goal";
import { namesOf } from "../../core/objects";
import { info } from "../../core/plan";
import type { ClusterReader } from "../../core/reader";
import { doing, fail, metadataPatch, type Next, patching, type Write } from "../../core/step";
import { CLAIMS } from "../../kube/objects";
import { listed } from "../../util/wording";
import { awaitDriver } from "../driver";
import { causeWithEvent } from "../events";
import { explainStalledMoves } from "../move/causes";
import type { MoveOrder } from "../move/live";
import { nextMove } from "../move/next";
import { howToFree } from "../move/record";
import { resizing } from "../resize";
import { type ClaimsLive, metadataFor, type Volumes } from "./declared";
import { awaitedChanges, explainOpenGrowths } from "./growth";
import { type ClaimsPlan, checkChange } from "./plan";

export function labelling(volumes: Volumes): Write[] {
  return volumes.claims.flatMap((claim) => patching(CLAIMS, claim, metadataPatch(claim, metadataFor(volumes, claim))));
}

/** An open move comes first, because its pods may be down. */
export function changeClaims(
  goal: Goal,
  live: ClaimsLive,
  volumes: readonly Volumes[],
  order: MoveOrder,
  plan: ClaimsPlan,
): Next | undefined {
  const move = nextMove(goal, live.moves, order, plan.move, live.at);
  if (move && live.moves.open.length > 0) return move;
  if (plan.refusedWith) return fail(plan.refusedWith);
  const changes = volumes.flatMap((one) => [...resizing(one.bound, one.asked, one.switching), ...labelling(one)]);
  return doing("changing its claims", changes) ?? awaitDriver(goal, awaitedChanges(live, volumes)) ?? move;
}

export function conclude(goal: Goal, live: ClaimsLive, volumes: readonly Volumes[]): Next {
  const unmoved = namesOf(volumes.flatMap(({ moving }) => moving));
  // The plan could not refuse a claim that an interrupted move had taken away.
  const refusals = unmoved.length > 0 ? volumes.flatMap((one) => checkChange(goal, one)) : [];
  if (refusals.length > 0) return fail(refusals.map(({ text }) => text).join("\n"));
  if (unmoved.length > 0)
    return fail(
      `${goal.label}: ${listed(unmoved)} has yet to move, because this update did not find it as it is now. If its owner has created it meanwhile, give that the new settings first. Then run again.`,
    );
  const names = volumes.flatMap(({ claims }) => namesOf(claims));
  const kept = live.moves.kept.filter(({ spec }) => names.includes(spec.claimRef?.name ?? ""));
  const lines = kept.map((volume) => `  ${volume.spec.claimRef?.name}: ${howToFree(volume)}`);
  const advice = `${goal.label} has kept the old volumes. Once you no longer need one, this deletes it with its disk:`;
  const findings = kept.length > 0 && goal.sent ? [info([advice, ...lines].join("\n"))] : [];
  return { action: "done", findings: [...findings, ...explainOpenGrowths(goal, live, volumes)] };
}

export async function explainWait(
  cluster: ClusterReader,
  live: ClaimsLive,
  volumes: readonly Volumes[],
): Promise<string[]> {
  const causes = awaitedChanges(live, volumes).map(({ claim, state }) =>
    causeWithEvent(cluster, claim, `claim ${claim.metadata.name}`, state),
  );
  return (await Promise.all([...causes, explainStalledMoves(cluster, live.moves)])).flat();
}
