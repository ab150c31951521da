// The snapshot that is taken before a change which cannot be undone.

import type { Goal } from "../../core/goal";
import { isMark, tokenOn } from "../../core/ownership";
import { type Finding, refusal, warning } from "../../core/plan";
import { firstOf, type Next, patching, type Write, wait } from "../../core/step";
import { CLAIMS, type Claim, isStanding, type Pod, type PodTemplate, type StatefulSet } from "../../kube/objects";
import { filterEntries } from "../../util/json";
import { quoted } from "../../util/wording";
import { writingCompanions } from "../backends/statefulset/companions";
import { hostOf } from "../backends/statefulset/fields";
import type { Decisions } from "../model/backend";
import { isReady, isRunning, type Live, podsOf } from "../model/live";
import { replacementOn } from "../model/marks";
import { mayHaveData } from "../model/roster";
import { runningImages } from "../model/settings";
import { versionOf } from "../model/versions";
import { tlsOf } from "../tls/mounted";
import { tlsAnnotations } from "../tls/pod";
import { claimIn, savingPod, writingBackupClaim } from "./backup";
import { askedBackup, askedSnapshot, backupClaimName } from "./fields";
import { NAMING_SCRIPT } from "./files";
import { hasRun, running } from "./jobs";
import { SAVED_MARK, savedFileOf } from "./restore-marks";

/**
 * A discard marks the claims once it has saved its snapshot, and only then deletes the StatefulSet. A failed run takes
 * the replacement's mark back, so the snapshot has a mark of its own.
 */
function isBeingDiscarded(claim: Claim): boolean {
  return Boolean(savedFileOf([claim]) ?? replacementOn(claim) ?? claim.metadata.deletionTimestamp);
}

/** A discard that fails before it has deleted the StatefulSet leaves members that go on taking writes. */
export function unmarkingSaved({ owner }: Goal, live: Live): Write[] {
  if (!isStanding(live.primary)) return [];
  return live.claims
    .filter((claim) => tokenOn(claim) === owner.token && savedFileOf([claim]))
    .flatMap((claim) => patching(CLAIMS, claim, { metadata: { annotations: { [SAVED_MARK]: null } } }));
}

/**
 * The name of the file without its ending, if a snapshot is due. None is due once the change has begun. The name
 * includes a claim's UID, so that a later move or other data gets a file of its own.
 */
export function dueSnapshot(goal: Goal, live: Live<StatefulSet>, decided: Decisions): string | undefined {
  const { values, target } = goal;
  const { claims, roster } = live;
  const hasBegun = !isStanding(live.primary) && (!decided.discards || claims.some(isBeingDiscarded));
  if (!askedBackup(values) || hasBegun || !mayHaveData(live)) return undefined;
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

const WITHOUT = "To go on without a snapshot, remove backup for this update.";

/** After a kill, nothing shows whether the discard or somebody else deleted the StatefulSet, so the user has to judge. */
export function reviewEarlierSnapshot({ label, values }: Goal, live: Live, { discards }: Decisions): Finding[] {
  const file = savedFileOf(live.claims.filter(isStanding));
  if (!discards || !askedBackup(values) || !file) return [];
  const relies = `${label} saves no new snapshot, because an interrupted update saved ${quoted(file)}`;
  const anew = "undo the edit, run `pulumi up --refresh`, and make the edit again";
  const name = backupClaimName(values);
  return isStanding(claimIn(live, name))
    ? [warning(`${relies}. That file lacks any later writes. To save those too, ${anew}.`)]
    : [refusal(`${relies}, but the claim ${name} is gone. To save the data again, ${anew}. ${WITHOUT}`)];
}

export function reviewDueSnapshot(goal: Goal, live: Live<StatefulSet>, name: string): Finding[] {
  const { label, values } = goal;
  if (!sourceOf(live))
    return [refusal(`${label} takes a snapshot before this change, but no member answers. ${WITHOUT}`)];
  return [warning(`${label} first saves the snapshot ${name}.db to the claim ${backupClaimName(values)}.`)];
}

/**
 * Takes the image and the certificates from the running pod, because the template may be newer. Other annotations come
 * from the template, because the cluster adds its own to a pod.
 */
function templateOf(pod: Pod, { primary }: Live<StatefulSet>): PodTemplate {
  const annotations = {
    ...filterEntries(primary?.spec.template.metadata?.annotations, (key) => !isMark(key)),
    ...tlsAnnotations(tlsOf(pod)),
  };
  return { metadata: { annotations }, spec: pod.spec };
}

export function saveDueSnapshot(goal: Goal, live: Live<StatefulSet>, name: string | undefined): Next | undefined {
  // The file's name can be too long for a Job.
  const job = `${goal.target.name}-before-change`;
  if (!name || hasRun(goal, job)) return undefined;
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
