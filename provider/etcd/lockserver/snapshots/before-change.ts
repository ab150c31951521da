// The snapshot that is taken before a change which cannot be undone.

import type { Goal } from "../../../core/goal";
import { annotationOn, isStanding, named } from "../../../core/objects";
import { isMark, MARK_PREFIX } from "../../../core/ownership";
import { type Finding, refusal, warning } from "../../../core/plan";
import { annotating, fail, firstOf, type Next, patching, type Write, wait } from "../../../core/step";
import { CLAIMS, PODS, type Pod, type PodTemplate } from "../../../kube/objects";
import { isReady } from "../../../kube/pods";
import { digestOf } from "../../../util/digest";
import { filterEntries } from "../../../util/json";
import { quoted } from "../../../util/wording";
import { resultOf } from "../../../volumes/helper-job";
import { tlsOf } from "../../client/mounted-tls";
import { explainRefusal } from "../../client/observe";
import { isRunning } from "../../client/pod";
import { snapshotSource } from "../../client/snapshot";
import { mayHaveData } from "../../shared/claim-state";
import { podsOf } from "../../shared/live";
import { runningImages } from "../../shared/settings";
import { versionOf } from "../../shared/versions";
import type { Decisions } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { hostOf, selectorOf } from "../model/names";
import { tlsAnnotations } from "../tls/pod";
import { type Bucket, locationOf } from "./bucket-fields";
import { confirmSnapshot } from "./bucket-jobs";
import { writingBackupClaim } from "./claim";
import { savingPod } from "./cron-job";
import { askedBackup, askedSnapshot, backupClaimName } from "./fields";
import { currentSnapshot, stopMembers } from "./stop-members";
import { runStoreJob } from "./store-job";

export function planSnapshot(
  goal: Goal,
  live: Lockserver,
  decided: Decisions,
): { snapshotFirst?: string; findings: Finding[] } {
  const earlier = earlierSnapshot(goal, live, decided);
  if (earlier) return { snapshotFirst: earlier, findings: reviewEarlierSnapshot(goal, live, earlier) };
  const snapshotFirst = dueSnapshot(goal, live, decided);
  return { snapshotFirst, findings: snapshotFirst ? reviewDueSnapshot(goal, live, snapshotFirst) : [] };
}

/**
 * The name of the file, if a snapshot is due. None is due once the change has begun. The name
 * includes a claim's UID, so that a later move or other data gets a file of its own.
 */
function dueSnapshot(goal: Goal, live: Lockserver, decided: Decisions): string | undefined {
  const { values, target } = goal;
  const { claims, roster } = live;
  const hasBegun = !isStanding(live.primary) && (!decided.discards || !claims.some(isStanding));
  if (!askedBackup(values) || hasBegun || !(decided.restore?.replacesData ?? mayHaveData(live))) return undefined;
  const before = (what: string, uid = claims[0]?.metadata.uid ?? ""): string =>
    `${target.name}-before-${what}${uid.slice(0, 8)}.db`;
  if (decided.discards) {
    const file = before("");
    return askedSnapshot(values)?.file === file ? file.replace(/\.db$/, "b.db") : file;
  }
  // Once a member serves with the new version, the upgrade has begun.
  const served = runningImages(live);
  const wanted = versionOf(values.image as string | undefined);
  const isOlder = (image: string): boolean => (versionOf(image)?.minor ?? 0) < (wanted?.minor ?? Infinity);
  if (
    values.image !== undefined &&
    served.length > 0 &&
    served.every((image) => image !== values.image && isOlder(image))
  ) {
    return before(wanted ? `3-${wanted.minor}-` : "upgrade-");
  }
  // Finishing a move or taking it back restores the members, which a store that is down must not prevent.
  const [moved] = decided.membership?.moved ?? [];
  return moved && !roster?.moving ? before("move-", moved) : undefined;
}

function sourceOf(live: Lockserver): Pod | undefined {
  return live.etcd ? snapshotSource(live.etcd)?.pod : (podsOf(live).find(isReady) ?? podsOf(live).find(isRunning));
}

/**
 * The last file that a discard has saved on this claim. A bucket takes no annotation, so for one the members' claims have
 * it, with the bucket's digest.
 */
const HOLDS_MARK = `${MARK_PREFIX}last-discard`;
const ANEW = "undo the edit, run `pulumi up --refresh`, and make the edit again";
const WITHOUT = "To go on without a snapshot, remove backup for this update.";

function inBucket(bucket: Bucket, file: string): string {
  return `${file} ${digestOf(locationOf(bucket))}`;
}

/** The file of an interrupted discard, which this one goes on from. */
function earlierSnapshot({ values }: Goal, live: Lockserver, { discards }: Decisions): string | undefined {
  return discards && askedBackup(values) && live.claims.some(isStanding) ? currentSnapshot(live) : undefined;
}

function reviewEarlierSnapshot({ label, values }: Goal, live: Lockserver, file: string): Finding[] {
  const relies = `${label} saves no new snapshot, because an interrupted update saved ${quoted(file)} and stopped the members`;
  const [name, bucket] = [backupClaimName(values), askedBackup(values)?.bucket];
  const claim = named(live.backupClaims, name);
  const lastBucket = annotationOn(live.claims, HOLDS_MARK);
  // A claim that was made again, or a store that the program names only now, lacks the file.
  const holdsIt = bucket
    ? lastBucket === inBucket(bucket, file)
    : !lastBucket && isStanding(claim) && claim?.metadata.annotations?.[HOLDS_MARK] === file;
  if (holdsIt) return [warning(`${relies}.`)];
  const why = bucket
    ? `it did not save that to the bucket ${quoted(bucket.url)}`
    : `the claim ${name} is gone, or is another one now`;
  return [refusal(`${relies}, but ${why}. To save the data again, ${ANEW}. ${WITHOUT}`)];
}

function reviewDueSnapshot(goal: Goal, live: Lockserver, file: string): Finding[] {
  const { label, values } = goal;
  if (live.etcd?.refusal) return [refusal(`${explainRefusal(label, live.etcd.refusal)} ${WITHOUT}`)];
  if (!sourceOf(live))
    return [
      refusal(
        `${label} takes a snapshot before this change, but no member answers. To start the members, ${ANEW}. ${WITHOUT}`,
      ),
    ];
  const bucket = askedBackup(values)?.bucket;
  const where = bucket
    ? `TIME-${file} to the bucket ${quoted(bucket.url)}`
    : `${file} to the claim ${backupClaimName(values)}`;
  return [warning(`${label} first saves the snapshot ${where}.`)];
}

/**
 * Takes the image and the certificates from the running pod, because the template may be newer. Labels and other annotations come
 * from the template, because the cluster adds its own to a pod.
 */
function templateOf(pod: Pod, { primary }: Lockserver): PodTemplate {
  const annotations = {
    ...filterEntries(primary?.spec.template.metadata?.annotations, (key) => !isMark(key)),
    ...tlsAnnotations(tlsOf(pod)),
  };
  return { metadata: { labels: primary?.spec.template.metadata?.labels, annotations }, spec: pod.spec };
}

/** `admitting` lets the Job's pod through the NetworkPolicy. */
export function saveSnapshot(
  goal: Goal,
  live: Lockserver,
  file: string,
  admitting: readonly Write[],
): Next | undefined {
  // The file's name can be too long for a Job.
  const job = `${goal.target.name}-before-change`;
  if (resultOf(goal, live.helpers, job)) return undefined;
  if (currentSnapshot(live) === file) return confirmSnapshot(goal, live, job, file);
  const source = sourceOf(live);
  if (!source) return wait("waiting for a member to take a snapshot from");
  const template = (): PodTemplate =>
    savingPod(goal, live, templateOf(source, live), hostOf(goal.values, source.metadata.name), file);
  // A pod without its labels has no name in DNS.
  const { lostLabels } = live.members.find(({ pod }) => pod === source) ?? {};
  const naming = lostLabels ? patching(PODS, source, { metadata: { labels: selectorOf(goal.target.name) } }) : [];
  return (
    firstOf([...writingBackupClaim(goal, live), ...admitting, ...naming]) ??
    runStoreJob(goal, live.helpers, {
      name: job,
      status: `saving the snapshot ${file}`,
      template,
      explain: (cause) => `${goal.label} could not take a snapshot, so nothing was changed: ${cause}. ${WITHOUT}`,
    })
  );
}

/** The steps between a discard's snapshot and the marks on the members' claims. */
export function stopAfterSnapshot(goal: Goal, live: Lockserver, file: string): Next | undefined {
  const bucket = askedBackup(goal.values)?.bucket;
  const claim = named(live.backupClaims, backupClaimName(goal.values));
  if (!bucket && !isStanding(claim))
    return fail(
      `${goal.label} saved ${quoted(file)}, but its claim was deleted meanwhile. Run again once that is gone.`,
    );
  const onMembers = { [HOLDS_MARK]: bucket ? inBucket(bucket, file) : null };
  return (
    firstOf([
      ...(claim ? annotating(CLAIMS, claim, { [HOLDS_MARK]: file }) : []),
      ...live.claims.filter(isStanding).flatMap((one) => annotating(CLAIMS, one, onMembers)),
    ]) ?? stopMembers(goal, live, file)
  );
}
