// What an EtcdLockserver refuses and warns of, beyond what all etcd resources do.

import type { Goal } from "../../../core/goal";
import { EARLIER_PODS } from "../../../core/impact";
import { type Finding, refusal, warning } from "../../../core/plan";
import { isStanding, type StatefulSet } from "../../../kube/objects";
import { getAt } from "../../../util/path";
import { bytesOf } from "../../../util/quantity";
import { askedSpec, requestOf } from "../../../volumes/claims";
import { explainFinalizers } from "../../../volumes/statefulset/recreate";
import { TEMPLATE_PATHS } from "../../fields";
import type { Surroundings } from "../../model/backend";
import type { Live } from "../../model/live";
import { isRejoining, JOIN_FLAG } from "../../model/loss";
import { checkQuota, declaredQuota, QUOTA_FLAG, quotaFor, runningImages } from "../../model/settings";
import { checkImage } from "../../model/upgrade";
import { reviewBackup } from "../../snapshots/backup";
import { reviewTls } from "../../tls/review";
import { takenCompanions } from "./companions";
import { hasClaimTemplate, hasEarlierPods, isLockserver } from "./manifest";
import { defaultsOf, recordedImage } from "./records";
import { checkJobRights } from "./related";

export function review(goal: Goal, live: Live<StatefulSet>, around: Surroundings): Finding[] {
  const { label, values, target } = goal;
  const { primary } = live;
  if (primary && !isLockserver(primary)) {
    return [
      refusal(
        `${label} cannot be adopted: the StatefulSet of that name was not made by an EtcdLockserver. Choose another name.`,
      ),
    ];
  }
  const findings = takenCompanions(goal, live).map(refusal);
  const isMadeAnew = primary && isStanding(primary) && !hasClaimTemplate(primary, askedSpec(TEMPLATE_PATHS, values));
  const heldUp = isMadeAnew && explainFinalizers(goal, primary);
  if (heldUp) findings.push(refusal(heldUp));
  const warn = (text: string): void => void findings.push(warning(text));
  if (live.claims.length === 0 && isRejoining(values)) {
    findings.push(
      refusal(`extraFlags: with ${JOIN_FLAG} set to "existing", a new etcd cannot start. Remove that flag.`),
    );
  }
  if (values.createPeerService === false) {
    warn(
      `${label} has no peer Service of its own. Supply a headless ${target.name}-peer that publishes addresses that are not ready.`,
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
    ...reviewTls(goal, live, around.rights),
    ...(values.backup === undefined && values.restoreFrom === undefined
      ? []
      : checkJobRights(goal, live, around.rights)),
    ...reviewBackup(goal, live, around),
    ...checkImage(goal, live, String(values.image ?? defaults.image), lastRun),
    ...checkQuota(
      goal,
      declaredQuota(values) ?? (shrinks ? quotaFor(volume) : bytesOf(defaults.quota)),
      volume,
      `extraFlags["${QUOTA_FLAG}"]`,
    ),
  ];
}
