// What a lockserver refuses and warns of in its StatefulSet and its members' settings.

import type { Goal } from "../../../core/goal";
import { isStanding } from "../../../core/objects";
import { type Finding, refusal, warning } from "../../../core/plan";
import { member } from "../../../util/json";
import { getAt } from "../../../util/path";
import { bytesOf } from "../../../util/quantity";
import { askedSpec, requestOf } from "../../../volumes/claims";
import { explainFinalizers } from "../../../volumes/recreate";
import { TEMPLATE_PATHS } from "../../shared/fields";
import { EARLIER_PODS } from "../../shared/formats";
import { checkImage } from "../../shared/image-upgrade";
import { askedClaim } from "../../shared/live";
import { JOIN_FLAG } from "../../shared/loss";
import { checkQuota, declaredQuota, QUOTA_FLAG, quotaFor, runningImages } from "../../shared/settings";
import type { Lockserver } from "../model/live";
import { hasClaimTemplate, hasEarlierPods } from "./manifest";
import { defaultsOf, recordedImage } from "./records";

/** The claim template is immutable. */
export function needsRecreating(goal: Goal, live: Lockserver): boolean {
  return live.primary !== undefined && !hasClaimTemplate(live.primary, askedClaim(goal, live));
}

export function reviewStatefulSet(goal: Goal, live: Lockserver): Finding[] {
  const { label, values } = goal;
  const { primary } = live;
  const heldUp = primary && isStanding(primary) && needsRecreating(goal, live) && explainFinalizers(goal, primary);
  const findings = heldUp ? [refusal(heldUp)] : [];
  const warn = (text: string): void => void findings.push(warning(text));
  if (live.claims.length === 0 && member(values.extraFlags, JOIN_FLAG) === "existing") {
    findings.push(
      refusal(`extraFlags: with ${JOIN_FLAG} set to "existing", a new etcd cannot start. Remove that flag.`),
    );
  }
  if (getAt(values, "resources.requests") === undefined && getAt(values, "resources.limits") === undefined) {
    warn(
      `${label} has no resource requests, so its members are the first to be starved or evicted. Set resources.requests.`,
    );
  }
  const defaults = defaultsOf(goal, live);
  if (primary && hasEarlierPods(primary)) {
    const how =
      live.members.length === 1
        ? "Its only member restarts for those of this one, and etcd does not serve meanwhile"
        : "They restart once for those of this one, one at a time, while etcd serves";
    warn(`${label}: ${EARLIER_PODS}. ${how}.`);
  }
  const running = runningImages(live);
  const lastRun = running.length > 0 ? running : [recordedImage(live) ?? []].flat();
  const volume = requestOf(askedSpec(TEMPLATE_PATHS, values));
  // A move to smaller volumes lowers the default quota.
  const shrinks = values.allowVolumeMigration === true && bytesOf(defaults.quota) > quotaFor(volume);
  return [
    ...findings,
    ...checkImage(goal, live, String(values.image ?? defaults.image), lastRun),
    ...checkQuota(
      goal,
      declaredQuota(values) ?? (shrinks ? quotaFor(volume) : bytesOf(defaults.quota)),
      volume,
      `extraFlags["${QUOTA_FLAG}"]`,
    ),
  ];
}
