// The next step. The order of these lines is the order of the work.

import type { Goal } from "../../core/goal";
import { type Finding, warning } from "../../core/plan";
import { doing, firstOf, type Next, patching, type Write, wait } from "../../core/step";
import { CLAIMS, namesOf } from "../../kube/objects";
import { listed } from "../../util/wording";
import { ATTRIBUTES_CLASS } from "../fields";
import { growing, lowering } from "../resize";
import { savedIn } from "./copy";
import { type Live, lacksAttributes, needsNewTemplates, openGrowths, type Volumes, volumesOf } from "./live";
import { creating, finishDelete, handBack, lettingGo, nextStepOfDelete, removingCopies } from "./recreate";

export function nextStep(goal: Goal, live: Live): Next {
  const { statefulSet: set } = live;
  const saved = savedIn(live);
  if (!set) {
    // If the user has deleted the pods as well, a destroy must not start them again by restoring the StatefulSet.
    const isAbandoned = goal.intent === "delete" && live.pods.length === 0 && saved?.spec.replicas !== 0;
    const writes = saved && live.wasOrphaned && !isAbandoned ? [creating(goal, live, saved)] : removingCopies(live);
    return firstOf(writes) ?? { action: "done" };
  }
  if (set.metadata.deletionTimestamp) return saved ? finishDelete(goal, live, set) : { action: "done" };
  // The StatefulSet is recreated only once. If it then differs, the read-back names the field.
  const isDue = !goal.written && needsNewTemplates(goal, live, set);
  const isUnderWay = isDue && saved?.metadata.uid === set.metadata.uid;
  const handing = saved && !isUnderWay ? handBack(live, saved, set) : undefined;
  if (handing || goal.intent === "delete") return handing ?? { action: "done" };

  const awaited = openGrowths(goal, live).flatMap(({ claim, needsMount }) => (needsMount ? [] : claim));
  return (
    doing("changing its claims", volumesOf(goal, live).flatMap(changingClaims)) ??
    (awaited.length > 0 ? wait(`growing ${listed(namesOf(awaited))}`) : undefined) ??
    (isDue ? nextStepOfDelete(goal, live, set) : { action: "done", findings: explainOpenGrowths(goal, live) })
  );
}

export function changingInPlace({ asked, bound }: Volumes): Write[] {
  const patch = { spec: { [ATTRIBUTES_CLASS]: asked[ATTRIBUTES_CLASS] } };
  const attributes = bound.flatMap((claim) =>
    lacksAttributes(claim.spec, asked) ? patching(CLAIMS, claim, patch) : [],
  );
  return [...lowering(bound, asked), ...attributes];
}

function changingClaims(volumes: Volumes): Write[] {
  return [...growing(volumes.bound, volumes.asked), ...changingInPlace(volumes)];
}

export function explainOpenGrowths(goal: Goal, live: Live): Finding[] {
  const names = namesOf(openGrowths(goal, live).flatMap(({ claim, needsMount }) => (needsMount ? claim : [])));
  if (names.length === 0) return [];
  return [
    warning(
      `${goal.label}: the growth of ${listed(names)} ends only when a pod mounts the volume anew. If the driver resizes offline, delete the pods one at a time.`,
    ),
  ];
}

/** After a failure, the StatefulSet must still exist and have its original retention policy. */
export function cleanUp(goal: Goal, live: Live): Write[] {
  const saved = savedIn(live);
  if (!saved) return [];
  if (live.statefulSet) return live.statefulSet.metadata.deletionTimestamp ? [] : lettingGo(saved, live.statefulSet);
  return live.wasOrphaned ? [creating({ ...goal, intent: "delete" }, live, saved)] : [];
}
