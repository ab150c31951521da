// The StatefulSet, which is the lockserver's primary object.

import { secretPathsMark } from "../../../core/declaration";
import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { isStanding, namesOf } from "../../../core/objects";
import { tokenOn, withMarks } from "../../../core/ownership";
import { type Finding, refusal, warning } from "../../../core/plan";
import { annotating, firstOf, metadataPatch, type Next, patching } from "../../../core/step";
import { STATEFUL_SETS, type StatefulSet } from "../../../kube/objects";
import { isReady } from "../../../kube/pods";
import { member } from "../../../util/json";
import { getAt } from "../../../util/path";
import { bytesOf } from "../../../util/quantity";
import { awaitDriver, openChanges } from "../../../volumes/driver";
import {
  awaitController,
  explainFinalizers,
  observeCopies,
  orphanPods,
  RECREATING,
  recreationDryRuns,
  removingCopies,
} from "../../../volumes/recreate";
import { askedSize } from "../../shared/fields";
import { checkImage } from "../../shared/image-upgrade";
import { askedClaim, podsOf, type Status } from "../../shared/live";
import { JOIN_FLAG } from "../../shared/loss";
import { deletingAbandonedPods } from "../../shared/phases";
import { awaited } from "../../shared/progress";
import { checkQuota, QUOTA_FLAG, quotaFor, runningImages } from "../../shared/settings";
import { EARLIER_PODS } from "../../shared/stored";
import { stayingClaims } from "../members/order";
import type { Decisions } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { hasClaimTemplate, hasEarlierPods, hasUnchangedFixedFields, patchBetween } from "../pods/manifest";
import { defaultsOf, recordedImage } from "../pods/records";
import { hasWantedTls, isAdmitted, wantedStatefulSet } from "../pods/wanted";
import type { Component } from "./component";

export const statefulSet: Component = {
  observe: ({ api }, { target }) => observeCopies(api, target),
  permissions: (goal, live) => (live.copies.length > 0 || needsRecreating(goal, live) ? [RECREATING] : []),
  review: reviewStatefulSet,
  sync(goal, live, decided) {
    const { primary, members } = live;
    const object = wantedStatefulSet(goal, live, decided);
    if (!primary) return [{ writes: [{ verb: "create", type: STATEFUL_SETS, object, isPrimary: true }] }];
    const isScaled = primary.spec.replicas !== members.length;
    const recreates = needsRecreating(goal, live);
    const writes = patching(STATEFUL_SETS, primary, patchBetween(primary, object)).map((write) => ({
      ...write,
      isPrimary: true,
    }));
    const copies = recreates ? [] : removingCopies(live);
    return [
      {
        drift: isScaled && `its StatefulSet is scaled to ${primary.spec.replicas}`,
        writes: isScaled ? patching(STATEFUL_SETS, primary, { spec: { replicas: members.length } }) : [],
        dryRuns: [],
      },
      {
        drift: templateDrift(goal, live, primary),
        writes: recreates || isWritten(goal, live) ? [] : writes,
        dryRuns: writes,
      },
      {
        drift: recreates && "its StatefulSet has another claim template",
        writes: [],
        dryRuns: recreates ? recreationDryRuns(goal, live, primary, object) : [],
      },
      { drift: copies.length > 0 && "a copy of its StatefulSet is still there", writes: copies },
      { writes: deletingAbandonedPods(live), dryRuns: [] },
    ];
  },
  remove: (_goal, live) => removingCopies(live),
};

/** It is written only once for each stage of TLS. If it then differs, the read-back names the field. */
function isWritten(goal: Goal, live: Lockserver): boolean {
  return goal.written !== undefined && hasWantedTls(goal, live, goal.written.sent as StatefulSet);
}

function templateDrift(goal: Goal, live: Lockserver, primary: StatefulSet): string | false {
  if (hasEarlierPods(primary)) return EARLIER_PODS;
  const isAsMade = hasUnchangedFixedFields(goal, defaultsOf(goal, live), primary) || isAdmitted(goal, live, primary);
  return !(isAsMade && primary.spec.updateStrategy?.type === "OnDelete") && "its StatefulSet was edited";
}

/** Records on the StatefulSet which values are secret, before those values reach the Services and the claims. */
export function recordSecretPaths(goal: Goal, { primary }: Lockserver): Next | undefined {
  const elsewhere = goal.secrets.filter((path) => /^(clientService|peerService|claimAnnotations)\b/.test(path));
  const annotations = primary && !goal.written && secretPathsMark(primary, goal, elsewhere);
  return annotations ? firstOf(annotating(STATEFUL_SETS, primary, annotations)) : undefined;
}

/** Deletes a StatefulSet that has another claim template, without its pods. `sync` then creates it from its copy. */
export function recreateStatefulSet(goal: Goal, live: Lockserver, decided: Decisions): Next | undefined {
  const { primary } = live;
  if (!primary || !needsRecreating(goal, live) || isWritten(goal, live)) return undefined;
  // A volume that no pod has mounted cannot finish growing, and that pod may be waiting for this very update.
  const mounted = live.members.flatMap(({ pod, claim }) => (isReady(pod) ? claim : []));
  const staying = stayingClaims(live, decided).filter((claim) => mounted.includes(claim));
  const waiting = awaitDriver(goal, awaited(goal, openChanges(staying, askedClaim(goal, live))));
  if (!waiting) return orphanPods(goal, live, primary);
  // A timeout must not leave the claims with one owner and the StatefulSet with another.
  const annotations = withMarks(primary.metadata.annotations, goal.owner);
  const marks = patching(STATEFUL_SETS, primary, metadataPatch(primary, { annotations }));
  return firstOf(tokenOn(primary) === goal.owner.token ? [] : marks) ?? waiting;
}

export function rolloutStatus(live: Lockserver): Status {
  if (!live.primary || awaitController(live.primary)) return { waitingFor: "the StatefulSet controller" };
  if (live.surplusPods.length > 0) return { waitingFor: `${namesOf(live.surplusPods).join(", ")} to stop` };
  const wanted = live.primary.status?.updateRevision;
  return { outdated: podsOf(live).filter((pod) => pod.metadata.labels?.["controller-revision-hash"] !== wanted) };
}

/** The claim template is immutable. */
function needsRecreating(goal: Goal, live: Lockserver): boolean {
  return live.primary !== undefined && !hasClaimTemplate(live.primary, askedClaim(goal, live));
}

function hasResources(values: Values): boolean {
  return getAt(values, "resources.requests") !== undefined || getAt(values, "resources.limits") !== undefined;
}

function reviewStatefulSet(goal: Goal, live: Lockserver): Finding[] {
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
  // Said once, so that it does not come with every later change.
  if (!hasResources(values) && (!goal.applied || hasResources(goal.applied.values))) {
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
  const [quota, fits] = [bytesOf(defaults.quota), quotaFor(askedSize(values))];
  // A move to smaller volumes lowers the default quota.
  const shrinks = values.allowVolumeMigration === true && quota > fits;
  return [
    ...findings,
    ...checkImage(goal, live, String(values.image ?? defaults.image), lastRun),
    ...checkQuota(goal, shrinks ? fits : quota, `extraFlags["${QUOTA_FLAG}"]`),
  ];
}
