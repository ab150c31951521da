// What a restore proves before it deletes anything: that etcd serves the snapshot, and that it can get onto a new volume.

import { idOf } from "../../../core/common-fields";
import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { named } from "../../../core/objects";
import { doing, fail, type Next, type Write, wait } from "../../../core/step";
import { CLAIMS, type Claim, type Job, type Pod, type PodTemplate } from "../../../kube/objects";
import { claimAt, hasVolumeConflict, schedulerMessage } from "../../../kube/pods";
import type { StringMap } from "../../../util/json";
import { formatBytes } from "../../../util/quantity";
import { quoted } from "../../../util/wording";
import { hasEnded, podsOfJob, resultOf, runJob, whyFailed } from "../../../volumes/helper-job";
import type { EtcdView } from "../../client/calls";
import { askedSize } from "../../shared/fields";
import { roughly } from "../../shared/health";
import { askedClaim } from "../../shared/live";
import { declaredQuota, QUOTA_FLAG, quotaFor, roomForLog } from "../../shared/settings";
import type { Restore } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { snapshotLabels, VOLUME } from "../model/names";
import { whyLockedOut } from "../users/restore-check";
import { sourceBucket } from "./fields";
import { checkingPod, checkName, seedingPod } from "./restore-pods";
import { FETCH } from "./store";
import { runStoreJob, withoutPrefix } from "./store-job";
import { describeSnapshot } from "./stores";

/** A provisioner makes a claim's volume where this node can reach it, whatever the class's binding mode. */
const SELECTED_NODE = "volume.kubernetes.io/selected-node";
const FULL_PERCENT = 98n;

const trialName = ({ target }: Goal): string => `${target.name}-trial`;

/** Why an etcd that is declared so could take no writes with a database of this size, and what to do about it. */
export function whyTooLarge(values: Values, size: bigint): string | undefined {
  const volume = askedSize(values);
  const declared = declaredQuota(values);
  const quota = declared || quotaFor(volume);
  const database = `its database has ${roughly(size)}`;
  if (size + roomForLog(volume) > volume)
    return `${database}, which leaves no room for etcd's log on volumes of ${formatBytes(volume)}. Declare larger volumes`;
  if (size * 100n < quota * FULL_PERCENT) return undefined;
  const raise = `extraFlags["${QUOTA_FLAG}"]`;
  const fix = declared ? `Raise ${raise}` : `Declare larger volumes, or set ${raise}`;
  return `${database}, and etcd would take no writes under its quota of ${formatBytes(quota)}. ${fix}`;
}

/** A NOSPACE alarm is no obstacle, because the update clears it once the restored members have room. */
function whyUnfit(values: Values, { alarms }: EtcdView, size: bigint): string | undefined {
  return alarms.some(({ type }) => type === "CORRUPT")
    ? "it was saved under a CORRUPT alarm, so its data may be wrong and etcd would never be Ready. Name an earlier file in restoreFrom"
    : whyTooLarge(values, size);
}

function cannotRestore({ label, values }: Goal, why: string): string {
  return `${label} cannot restore ${describeSnapshot(values)}${why}. Nothing was deleted.`;
}

export function checkSnapshot(goal: Goal, live: Lockserver, { image }: Restore): Next | undefined {
  const status = `checking ${describeSnapshot(goal.values)} before anything is deleted`;
  const refuse = (why: string): Next => fail(cannotRestore(goal, `: ${why}`));
  const explain = (cause: string): string =>
    `${cannotRestore(goal, `, which is missing, truncated or corrupt: ${cause}`)} Name another file in restoreFrom.`;
  const explainFetch = (cause: string): string =>
    `${cannotRestore(goal, `: ${withoutPrefix(cause)}`)} Name another file in restoreFrom, or fix the bucket's settings. \`kube-storage snapshots ${idOf(goal.target)}\` lists the files.`;
  const judge = (job: Job): Next | StringMap => {
    const pods = podsOfJob(live.helpers, job);
    const [pod] = pods;
    const view = live.checked;
    // A bucket can fail for other reasons than the file, and it says which file a name stands for.
    const fetch = sourceBucket(goal.values) && pod?.status?.initContainerStatuses?.find(({ name }) => name === FETCH);
    const fetched = fetch?.state?.terminated;
    if (fetched?.exitCode) return fail(explainFetch(whyFailed(live.helpers, job)));
    if (pods.some(({ status }) => status?.initContainerStatuses?.some(({ state }) => state?.terminated?.exitCode)))
      return fail(
        explain(`${whyFailed(live.helpers, job)}${fetched?.message ? `, in ${quoted(fetched.message)}` : ""}`),
      );
    if (pod?.status?.containerStatuses?.some(({ state }) => state?.terminated?.exitCode && state.terminated.message)) {
      return refuse(
        `the etcd of ${image} exits on it, and says: ${whyFailed(live.helpers, job)}. If a newer etcd saved it, set image to that version`,
      );
    }
    if (hasEnded(job, "Failed"))
      return refuse(`its check was stopped: ${whyFailed(live.helpers, job)}. Fix that, and run again`);
    const conflict = zoneConflictOf(pod);
    if (conflict) {
      return refuse(
        `no node on which the members may run can mount that claim (${conflict}). Put the snapshot on a new claim with \`kube-storage upload\`, which places it as the members are`,
      );
    }
    const lockedOut = view && whyLockedOut(goal, view);
    if (lockedOut) return refuse(lockedOut);
    const { leader } = view ?? {};
    if (!view || !leader || leader.pod.metadata.uid !== pod?.metadata.uid) return wait(status);
    const unfit = whyUnfit(goal.values, view, leader.dbSize);
    if (unfit) return refuse(unfit);
    const replaced = (live.etcd?.statuses ?? []).reduce(
      (a, { revision }) => (a > BigInt(revision) ? a : BigInt(revision)),
      0n,
    );
    const shown = { node: leader.pod.spec.nodeName ?? "", revision: leader.revision, replaced: String(replaced) };
    if (!sourceBucket(goal.values)) return shown;
    return fetched?.message
      ? { ...shown, file: fetched.message }
      : refuse("its check did not say which file it read. Run again");
  };
  const template = (): PodTemplate => checkingPod(goal, live, image);
  const explainStuck = (cause: string): string => `${cannotRestore(goal, `: ${cause}`)} Fix that, and run again.`;
  return runStoreJob(goal, live.helpers, { name: checkName(goal), status, template, explain, judge }, explainStuck);
}

/**
 * The annotation that puts a new volume where a pod can mount it beside the snapshots. A class that waits for the first
 * consumer does that itself. Where the class is unknown or limited to some zones, only the trial shows a node that works.
 */
export function placement(goal: Goal, live: Lockserver, { binding }: Restore): StringMap {
  // Any node can read a bucket.
  if (sourceBucket(goal.values)) return {};
  const node =
    resultOf(goal, live.helpers, trialName(goal))?.node ??
    (binding === "anywhere" && resultOf(goal, live.helpers, checkName(goal))?.node);
  return node && binding !== "with its pod" ? { [SELECTED_NODE]: node } : {};
}

/** The Job owns the claim, so that it goes with the Job however the run ends. */
function creatingTrialClaim(goal: Goal, live: Lockserver, restore: Restore, { metadata: job, spec }: Job): Write[] {
  const { target } = goal;
  const name = claimAt(spec.template.spec, VOLUME) ?? "";
  const ownerReferences = [{ apiVersion: "batch/v1", kind: "Job", name: job.name, uid: job.uid ?? "" }];
  const object: Claim = {
    metadata: {
      ...target,
      name,
      labels: snapshotLabels(target.name),
      annotations: placement(goal, live, restore),
      ownerReferences,
    },
    spec: askedClaim(goal, live),
  };
  const advice =
    "A restore first tries a new volume beside the old ones, so it needs room for one more. Nothing was deleted.";
  return named(live.helpers.claims, name) ? [] : [{ verb: "create", type: CLAIMS, object, advice }];
}

/** The scheduler's words, if the pod's volumes are where it may not run. Nodes that lack only room may yet get some. */
function zoneConflictOf(pod: Pod | undefined): string | undefined {
  const message = schedulerMessage(pod) ?? "";
  return hasVolumeConflict(pod) && !/Insufficient|Too many/.test(message) ? message : undefined;
}

/** Runs the restore's own pod with a claim like the first member's, which cannot be made while the old one exists. */
export function tryVolume(goal: Goal, live: Lockserver, restore: Restore): Next | undefined {
  const name = trialName(goal);
  const status = `trying ${describeSnapshot(goal.values)} on a new volume before anything is deleted`;
  const explain = (cause: string): string => cannotRestore(goal, ` on a new volume: ${cause}. Fix that, and run again`);
  const judge = (job: Job): Next | StringMap => {
    const [pod] = podsOfJob(live.helpers, job);
    if (hasEnded(job, "Complete")) return pod?.spec.nodeName ? { node: pod.spec.nodeName } : {};
    if (hasEnded(job, "Failed")) return fail(explain(whyFailed(live.helpers, job)));
    const conflict = zoneConflictOf(pod);
    if (!conflict) return doing(status, creatingTrialClaim(goal, live, restore, job)) ?? wait(status);
    return fail(
      cannotRestore(
        goal,
        `: no node can mount both that claim and a new volume of the members' class (${conflict}). Declare a class with volumeBindingMode WaitForFirstConsumer that serves the claim's zone, or \`kube-storage upload\` the snapshot to a claim of the members' class`,
      ),
    );
  };
  const claimName = `${name}-${Math.floor(live.at).toString(36)}`;
  const template = (): PodTemplate => seedingPod(goal, live, restore.image, claimName, name);
  return runJob(goal, live.helpers, { name, status, template, explain, judge });
}
