// The report's sentence for a change of `defrag`.

import type { Change } from "../../../core/changes";
import type { Values } from "../../../core/field";

export function consequenceOfDefrag({ before, after }: Change, { replicas }: Values): string {
  if (after === undefined) return "Deletes the CronJob that defragments the members.";
  const verb = before === undefined ? "Creates" : "Changes";
  return replicas === 1
    ? `${verb} the CronJob that defragments the only member. etcd does not answer during a run.`
    : `${verb} the CronJob that defragments one member at a time. That member's clients wait meanwhile.`;
}
