// The snapshot that is taken before a change which cannot be undone.

import type { Goal } from "../../core/goal";
import { isMark, MARK_PREFIX } from "../../core/ownership";
import { type Finding, refusal, warning } from "../../core/plan";
import { fail, firstOf, metadataPatch, type Next, patching, wait } from "../../core/step";
import { CLAIMS, isStanding, type Pod, type PodTemplate, type StatefulSet } from "../../kube/objects";
import { filterEntries } from "../../util/json";
import { quoted } from "../../util/wording";
import { explainRefusal } from "../admin/observe";
import { writingCompanions } from "../backends/statefulset/companions";
import { hostOf } from "../backends/statefulset/fields";
import type { Decisions } from "../model/backend";
import { isReady, isRunning, type Live, podsOf } from "../model/live";
import { mayHaveData } from "../model/roster";
import { runningImages } from "../model/settings";
import { versionOf } from "../model/versions";
import { tlsOf } from "../tls/mounted";
import { tlsAnnotations } from "../tls/pod";
import { claimIn, savingPod, writingBackupClaim } from "./backup";
import { askedBackup, askedSnapshot, backupClaimName } from "./fields";
import { NAMING_SCRIPT } from "./files";
import { hasRun, running } from "./jobs";
import { currentSnapshot, stopMembers } from "./stop-members";

/**
 * The name of the file without its ending, if a snapshot is due. None is due once the change has begun. The name
 * includes a claim's UID, so that a later move or other data gets a file of its own.
 */
export function dueSnapshot(goal: Goal, live: Live<StatefulSet>, decided: Decisions): string | undefined {
  const { values, target } = goal;
  const { claims, roster } = live;
  const hasBegun = !isStanding(live.primary) && (!decided.discards || !claims.some(isStanding));
  if (!askedBackup(values) || hasBegun || !(decided.restore?.replacesData ?? mayHaveData(live))) return undefined;
  const before = (what: string, uid = claims[0]?.metadata.uid ?? ""): string =>
    `${target.name}-before-${what}${uid.slice(0, 8)}`;
  if (decided.discards) {
    const name = before("");
    return askedSnapshot(values)?.file === `${name}.db` ? `${name}b` : name;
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
  const [moved] = decided.membership?.moved ?? [];
  return moved && !roster?.moving ? before("move-", moved) : undefined;
}

/** Prefers the leader, which has every write. Without a quorum, it picks the member with the highest revision. */
function sourceOf(live: Live<StatefulSet>): Pod | undefined {
  const answering = live.etcd?.statuses.toSorted((a, b) => Number(b.revision) - Number(a.revision))[0];
  return live.etcd
    ? (live.etcd.leader ?? answering)?.pod
    : (podsOf(live).find(isReady) ?? podsOf(live).find(isRunning));
}

/** The last file that a discard has saved on this claim. */
const HOLDS_MARK = `${MARK_PREFIX}last-discard`;
const ANEW = "undo the edit, run `pulumi up --refresh`, and make the edit again";
const WITHOUT = "To go on without a snapshot, remove backup for this update.";

/** The file of an interrupted discard, which this one goes on from. */
export function earlierSnapshot(
  { values }: Goal,
  live: Live<StatefulSet>,
  { discards }: Decisions,
): string | undefined {
  return discards && askedBackup(values) && live.claims.some(isStanding) ? currentSnapshot(live) : undefined;
}

export function reviewEarlierSnapshot({ label, values }: Goal, live: Live, file: string): Finding[] {
  const relies = `${label} saves no new snapshot, because an interrupted update saved ${quoted(file)} and stopped the members`;
  const name = backupClaimName(values);
  const claim = claimIn(live, name);
  // A claim that was made again, or that the program names only now, lacks the file.
  const holdsIt = isStanding(claim) && claim?.metadata.annotations?.[HOLDS_MARK] === file;
  return holdsIt
    ? [warning(`${relies}.`)]
    : [
        refusal(
          `${relies}, but the claim ${name} is gone, or is another one now. To save the data again, ${ANEW}. ${WITHOUT}`,
        ),
      ];
}

export function reviewDueSnapshot(goal: Goal, live: Live<StatefulSet>, name: string): Finding[] {
  const { label, values } = goal;
  if (live.etcd?.refusal) return [refusal(`${explainRefusal(label, live.etcd.refusal)} ${WITHOUT}`)];
  if (!sourceOf(live))
    return [
      refusal(
        `${label} takes a snapshot before this change, but no member answers. To start the members, ${ANEW}. ${WITHOUT}`,
      ),
    ];
  return [warning(`${label} first saves the snapshot ${name}.db to the claim ${backupClaimName(values)}.`)];
}

/**
 * Takes the image and the certificates from the running pod, because the template may be newer. Labels and other annotations come
 * from the template, because the cluster adds its own to a pod.
 */
function templateOf(pod: Pod, { primary }: Live<StatefulSet>): PodTemplate {
  const annotations = {
    ...filterEntries(primary?.spec.template.metadata?.annotations, (key) => !isMark(key)),
    ...tlsAnnotations(tlsOf(pod)),
  };
  return { metadata: { labels: primary?.spec.template.metadata?.labels, annotations }, spec: pod.spec };
}

export function saveDueSnapshot(goal: Goal, live: Live<StatefulSet>, name: string | undefined): Next | undefined {
  // The file's name can be too long for a Job.
  const job = `${goal.target.name}-before-change`;
  if (!name || hasRun(goal, job) || currentSnapshot(live) === `${name}.db`) return undefined;
  const source = sourceOf(live);
  if (!source) return wait("waiting for a member to take a snapshot from");
  const template = (): PodTemplate =>
    savingPod(goal, templateOf(source, live), hostOf(goal.values, source.metadata.name), NAMING_SCRIPT, [`${name}.db`]);
  const policy = writingCompanions(goal, live).filter(
    ({ type, verb }) => type.kind === "NetworkPolicy" && verb === "patch",
  );
  return (
    firstOf([...writingBackupClaim(goal, live), ...policy]) ??
    running(goal, live, {
      name: job,
      status: `saving the snapshot ${name}.db`,
      template,
      explain: (cause) => `${goal.label} could not take a snapshot, so nothing was changed: ${cause}. ${WITHOUT}`,
    })
  );
}

/** The steps between a discard's snapshot and the marks on the members' claims. */
export function sealSnapshot(goal: Goal, live: Live<StatefulSet>, name: string): Next | undefined {
  const file = `${name}.db`;
  const claim = claimIn(live, backupClaimName(goal.values));
  if (!claim || !isStanding(claim))
    return fail(
      `${goal.label} saved ${quoted(file)}, but its claim was deleted meanwhile. Run again once that is gone.`,
    );
  const annotations = { ...claim.metadata.annotations, [HOLDS_MARK]: file };
  return firstOf(patching(CLAIMS, claim, metadataPatch(claim, { annotations }))) ?? stopMembers(goal, live, file);
}
