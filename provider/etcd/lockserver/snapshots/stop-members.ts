// Stops the members once a discard has saved its snapshot. Only then are their claims marked as saved, so a run that
// resumes the discard knows that etcd has taken no write since.

import { ifOwn } from "../../../core/companion";
import type { Goal } from "../../../core/goal";
import { annotationOn, isStanding } from "../../../core/objects";
import { MARK_PREFIX, whyNotWritable } from "../../../core/ownership";
import { annotating, deleting, doing, type Next, patching, type Write, wait } from "../../../core/step";
import { CLAIMS, CONFIG_MAPS, PODS, STATEFUL_SETS, type StatefulSet } from "../../../kube/objects";
import { SAVED_MARK } from "../../shared/claim-state";
import { podsOf } from "../../shared/live";
import { writingRoster } from "../members/roster";
import type { Lockserver } from "../model/live";
import { STATE_VARIABLE } from "../model/names";

/** The write that scales the StatefulSet to zero adds this. It holds until the StatefulSet's spec changes again. */
const STOPPED_MARK = `${MARK_PREFIX}stopped`;

function markFor({ metadata }: StatefulSet, later: number, file: string): string {
  return `${metadata.uid} ${(metadata.generation ?? 0) + later} ${file}`;
}

/** The file in which a discard has saved the data, if no member can have run since. */
export function currentSnapshot({ primary, claims }: Lockserver): string | undefined {
  if (!primary || !isStanding(primary)) return annotationOn(claims, SAVED_MARK);
  const mark = primary.metadata.annotations?.[STOPPED_MARK];
  const file = mark?.split(" ")[2];
  return file && mark === markFor(primary, 0, file) ? file : undefined;
}

export function stopMembers(goal: Goal, live: Lockserver, file: string): Next | undefined {
  const { primary } = live;
  const status = "stopping the members";
  if (primary && isStanding(primary)) {
    const annotations = { [STOPPED_MARK]: markFor(primary, primary.spec.replicas === 0 ? 0 : 1, file) };
    if (!currentSnapshot(live))
      return doing(status, patching(STATEFUL_SETS, primary, { metadata: { annotations }, spec: { replicas: 0 } }));
    if ((primary.status?.observedGeneration ?? 0) < (primary.metadata.generation ?? 0)) return wait(status);
  }
  const pods = [...podsOf(live), ...live.surplusPods];
  const roster = ifOwn(goal, live.configMap);
  return (
    doing(status, [
      ...pods.flatMap((pod) => deleting(PODS, pod)),
      // No pod starts without this variable, even if somebody scales the StatefulSet up after a kill.
      ...(roster?.data?.[STATE_VARIABLE] ? patching(CONFIG_MAPS, roster, { data: { [STATE_VARIABLE]: null } }) : []),
    ]) ?? (pods.length > 0 ? wait(status) : undefined)
  );
}

/** Brings the members back after a discard that has failed before it deleted the StatefulSet. */
export function restartingMembers(goal: Goal, live: Lockserver): Write[] {
  const { primary, roster } = live;
  if (!primary || !isStanding(primary) || !currentSnapshot(live) || whyNotWritable("", primary, goal.owner)) return [];
  const restart = { metadata: { annotations: { [STOPPED_MARK]: null } }, spec: { replicas: live.members.length } };
  return [
    ...live.claims.flatMap((claim) => annotating(CLAIMS, claim, { [SAVED_MARK]: null })),
    ...(roster && !live.configMap?.data?.[STATE_VARIABLE] ? writingRoster(goal, live, roster) : []),
    ...patching(STATEFUL_SETS, primary, restart),
  ];
}
