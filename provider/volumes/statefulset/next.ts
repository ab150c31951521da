// The next step. The order of these lines is the order of the work.

import type { Goal } from "../../core/goal";
import { isStanding, namesOf } from "../../core/objects";
import { fail, firstOf, type Next, type Write } from "../../core/step";
import { FIELD_MANAGER } from "../../kube/connection";
import type { StatefulSet } from "../../kube/objects";
import { getAt } from "../../util/path";
import { listed, quoted } from "../../util/wording";
import { changeClaims, conclude } from "../foreign/steps";
import { removingCopies, savedIn } from "../recreate";
import { creating, finishDelete, handBack, lettingGo, takeOver, unshieldingClaims } from "./hand-over";
import { type Live, needsNewTemplates, orderFor, volumesOf } from "./live";
import type { VolumesPlan } from "./plan";

export function nextStep(goal: Goal, live: Live, plan: VolumesPlan): Next {
  const { statefulSet: set } = live;
  const saved = savedIn(live);
  const volumes = isStanding(set) ? volumesOf(goal, live) : [];
  // Without a StatefulSet, this only puts an open move in order.
  const change = changeClaims(goal, live, volumes, orderFor(volumes, set), plan);
  if (!set) return firstOf(saved ? withoutStatefulSet(goal, live, saved) : []) ?? change ?? endWithoutIt(goal, plan);
  if (set.metadata.deletionTimestamp)
    return saved ? finishDelete(goal, live, set) : (change ?? endWithoutIt(goal, plan));
  // The StatefulSet is recreated only once. If it then differs, the read-back names the field.
  const isDue = !goal.written && needsNewTemplates(volumes);
  const isUnderWay = isDue && saved?.metadata.uid === set.metadata.uid;
  const handing = saved && !isUnderWay ? handBack(live, saved, set) : undefined;
  if (handing) return handing;
  if (isDue && set.metadata.uid !== plan.uid && !plan.refusedWith) return fail(explainReapplied(goal, set));
  // The templates change last, so that they never get what the driver refuses.
  return change ?? (isDue ? takeOver(goal, live, set) : conclude(goal, live, volumes));
}

function withoutStatefulSet(goal: Goal, live: Live, saved: StatefulSet): Write[] {
  // If the user has deleted the pods as well, a destroy must not start them again by restoring the StatefulSet.
  const isAbandoned = goal.intent === "delete" && live.pods.length === 0 && saved.spec.replicas !== 0;
  if (live.wasOrphaned && !isAbandoned) return [creating(goal, live, saved)];
  return [...unshieldingClaims(live, saved), ...removingCopies(live)];
}

function endWithoutIt({ label }: Goal, { uid }: VolumesPlan): Next {
  if (uid === undefined) return { action: "done" };
  return fail(`${label}: somebody deleted the StatefulSet during this update. Run again once it is back.`);
}

/** Another delete would only lose the same race again. */
function explainReapplied({ label }: Goal, { metadata }: StatefulSet): string {
  const managers = (metadata.managedFields ?? []).flatMap(({ manager, fieldsV1 }) =>
    manager && manager !== FIELD_MANAGER && getAt(fieldsV1, "f:spec.f:volumeClaimTemplates") ? quoted(manager) : [],
  );
  const who = managers.length > 0 ? `the field manager ${listed(managers)}` : "its owner";
  return `${label}: ${who} created the StatefulSet again at once, with the old claim templates. Merge the new settings into what it applies first, and then run again. Its sync fails until this update has run.`;
}

/** After a failure, the StatefulSet must still exist, and its owner must be able to delete it as before. */
export function cleanUp(goal: Goal, live: Live): Write[] {
  const { statefulSet: set, copies } = live;
  const saved = savedIn(live);
  if (!saved) return [];
  if (set) {
    const isUntouched = set.metadata.uid === saved.metadata.uid;
    return isStanding(set) ? [...lettingGo(set), ...(isUntouched ? unshieldingClaims(live, saved) : [])] : [];
  }
  const advice = `Until then, its copy is the data of the ControllerRevision ${namesOf(copies).at(-1)}. Its owner may also apply it again.`;
  return live.wasOrphaned ? [{ ...creating({ ...goal, intent: "delete" }, live, saved), advice }] : [];
}
