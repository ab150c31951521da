// The steps of a restore. One Job checks the snapshot before anything is deleted, and another unpacks it on the first
// member's claim. That member starts alone, and the others join it like any new member. The pod template never mentions
// the snapshot, so a restart cannot restore it a second time.

import type { Goal } from "../../core/goal";
import { withMarks } from "../../core/ownership";
import { doing, fail, type Next, patching, wait } from "../../core/step";
import {
  CLAIMS,
  type Claim,
  type Container,
  type PodSpec,
  type PodTemplate,
  type StatefulSet,
} from "../../kube/objects";
import { quoted } from "../../util/wording";
import { DATA_DIR, hostOf, MOUNT_PATH, memberAt, peerUrlOf, VOLUME } from "../backends/statefulset/fields";
import { literalArgument } from "../backends/statefulset/pod-flags";
import { renderPodTemplate } from "../backends/statefulset/pod-template";
import { creatingClaim, defaultsOf, firstMemberRecords } from "../backends/statefulset/records";
import type { Live } from "../model/live";
import { HOLDS_DATA_MARK } from "../model/loss";
import { hasFeature, type Version, versionOf } from "../model/versions";
import { advertisesTls } from "../tls/pod";
import { currentTls } from "../tls/stages";
import { askedSnapshot, type SnapshotFile } from "./fields";
import {
  containerLike,
  creatingJob,
  hasEnded,
  jobIn,
  podLike,
  running,
  SNAPSHOTS,
  SNAPSHOTS_MOUNT,
  whyFailed,
} from "./jobs";
import { isRestoring, RESTORED_MARK, RESTORING_MARK, restoreJobName, sourceDigest } from "./restore-marks";

/** What the plan has decided about a restore. */
export interface Restore {
  /** The image that unpacks the snapshot, and that the members then run. */
  image: string;
  /** An earlier run has already checked the snapshot and created the claim. */
  resumes: boolean;
}

const BUMP_EPOCH = Date.UTC(2026, 0, 1);

export function bumpsRevision(version: Version | undefined): boolean {
  return hasFeature(version, { 3: Infinity, 4: 27, 5: 10 });
}

/** How far to raise the revision. It grows with time, so that restoring the same snapshot again gives a higher one. */
function bumpAt(now: number): number {
  return 1e9 + Math.max(0, Math.floor(now - BUMP_EPOCH));
}

export function describeSnapshot({ claimName, file }: SnapshotFile): string {
  return `the snapshot ${quoted(file)} of the claim ${quoted(claimName)}`;
}

/** Unpacks the snapshot into `data`, which checks its hash. */
function unpackingPod(
  goal: Goal,
  live: Live<StatefulSet>,
  image: string,
  data: NonNullable<PodSpec["volumes"]>[number],
  flags: string[],
): PodTemplate {
  const { claimName = "", file = "" } = askedSnapshot(goal.values) ?? {};
  const member = renderPodTemplate(goal.values, { ...defaultsOf(goal, live), readsRoster: true });
  const tool = (versionOf(image)?.minor ?? 5) < 5 ? "etcdctl" : "etcdutl";
  const container: Container = containerLike(member, {
    name: "restore",
    image,
    command: [`/usr/local/bin/${tool}`],
    args: ["snapshot", "restore", `${SNAPSHOTS}/${literalArgument(file)}`, `--data-dir=${DATA_DIR}`, ...flags],
    env: [{ name: "ETCDCTL_API", value: "3" }],
    volumeMounts: [
      { ...SNAPSHOTS_MOUNT, readOnly: true },
      { name: VOLUME, mountPath: MOUNT_PATH },
    ],
  });
  return podLike(goal, member, claimName, { containers: [container], volumes: [data] });
}

export function tryingPod(goal: Goal, live: Live<StatefulSet>, { image }: Restore): PodTemplate {
  return unpackingPod(goal, live, image, { name: VOLUME, emptyDir: {} }, []);
}

export function trySnapshot(goal: Goal, live: Live<StatefulSet>, restore: Restore | undefined): Next | undefined {
  const source = askedSnapshot(goal.values);
  if (!restore || restore.resumes || !source) return undefined;
  return running(goal, live, {
    name: `${goal.target.name}-check`,
    status: `checking ${describeSnapshot(source)}`,
    template: () => tryingPod(goal, live, restore),
    explain: (cause) =>
      `${goal.label} cannot restore ${describeSnapshot(source)}, which is missing, truncated or corrupt: ${cause}. Nothing was deleted. Name another file in restoreFrom.`,
  });
}

function seedingPod(goal: Goal, live: Live<StatefulSet>, { image }: Restore, claim: Claim): PodTemplate {
  const { values } = goal;
  const { pod } = memberAt(values, 0);
  const url = peerUrlOf(values, pod, advertisesTls(currentTls(live)));
  const bump = bumpsRevision(versionOf(image)) ? [`--bump-revision=${bumpAt(live.at)}`, "--mark-compacted"] : [];
  const { metadata, spec } = unpackingPod(
    goal,
    live,
    image,
    { name: VOLUME, persistentVolumeClaim: { claimName: claim.metadata.name } },
    [
      `--name=${pod}`,
      `--initial-cluster=${pod}=${url}`,
      `--initial-advertise-peer-urls=${url}`,
      // The new token gives a new cluster id, so that a returning member of the old etcd cannot join this one.
      `--initial-cluster-token=${claim.metadata.uid}`,
      ...bump,
    ],
  );
  // Older releases of etcd resolve the member's host name, which has no DNS record yet.
  return { metadata, spec: { ...spec, hostAliases: [{ ip: "127.0.0.1", hostnames: [hostOf(values, pod)] }] } };
}

/** Undefined once the first member's claim holds the snapshot's data. */
export function seed(goal: Goal, live: Live<StatefulSet>, restore: Restore | undefined): Next | undefined {
  const { label, values, target } = goal;
  const source = askedSnapshot(values);
  if (!restore || !source || live.primary) return undefined;
  const status = `restoring ${describeSnapshot(source)}`;
  const claim = live.members[0]?.claim;
  if (!claim) {
    const records = { ...firstMemberRecords(restore.image), [RESTORING_MARK]: sourceDigest(values) };
    return doing(status, [creatingClaim(goal, live, memberAt(values, 0).claim, records)]);
  }
  if (!isRestoring(claim)) return undefined;
  const job = jobIn(live, restoreJobName(target.name));
  if (!job)
    return doing(status, [creatingJob(goal, restoreJobName(target.name), seedingPod(goal, live, restore, claim))]);
  if (hasEnded(job, "Failed")) {
    return fail(
      `${label} could not restore ${describeSnapshot(source)}: ${whyFailed(live, job)}. Mend that, and \`pulumi up\` starts the restore again.`,
    );
  }
  if (!hasEnded(job, "Complete")) return wait(status);
  const annotations = {
    ...withMarks({}, goal.owner),
    [RESTORING_MARK]: null,
    [RESTORED_MARK]: sourceDigest(values),
    [HOLDS_DATA_MARK]: "true",
  };
  return doing(status, patching(CLAIMS, claim, { metadata: { annotations } }));
}
