// Whether an etcd's data can go from the version that last ran on it to the wanted image.

import type { Goal } from "../../core/goal";
import { annotationOn } from "../../core/objects";
import { MARK_PREFIX } from "../../core/ownership";
import { type Finding, obstacle, refusal, warning } from "../../core/plan";
import type { Pod } from "../../kube/objects";
import { keysOf, UNKNOWN } from "../../util/json";
import { listed } from "../../util/wording";
import { etcdContainerOf, isRunning } from "../client/pod";
import { variableOf } from "./fields";
import { type Live, podsOf } from "./live";
import { droppedFlags, upgradeProblem, type Version, versionOf } from "./versions";

/** On the claims of an etcd that has only ever run 3.6 or later, and so has no older entries in its log. */
export const MODERN_LOG_RECORD = `${MARK_PREFIX}log-since-3-6`;

const SNAPSHOT_FLAG = "snapshot-count";

/** `current` holds the images that last ran on the data. */
export function checkImage({ label, values }: Goal, live: Live, image: string, current: readonly string[]): Finding[] {
  if (image === UNKNOWN) return [];
  const wanted = versionOf(image);
  const dropped = wanted ? droppedFlags(keysOf(values.extraFlags), wanted) : [];
  if (dropped.length > 0) {
    return [refusal(`extraFlags: etcd 3.${wanted?.minor} does not start with ${listed(dropped)}. Remove that first.`)];
  }
  if (current.every((other) => other === image)) return [];
  if (!wanted) {
    // Going back to what some members still run ends an upgrade that has failed.
    if (current.includes(image)) return [];
    return [
      refusal(
        "image: has no version in its tag, so nothing shows that etcd can be upgraded to it. Use a tag such as v3.6.14, which may be followed by @ and a digest.",
      ),
    ];
  }
  const running = current.flatMap((other) => versionOf(other) ?? reportedBy(live, other) ?? []);
  if (running.length < current.length) {
    const unknown = `${label}: the image that it runs has no version in its tag, and no member has told its version`;
    return podsOf(live).some(isRunning)
      ? [obstacle(`${unknown}. Check that the credentials may forward ports, and that etcd has a quorum.`)]
      : [warning(`${unknown}, since none runs. Make sure that the new image is at most one minor version ahead.`)];
  }
  const problem = upgradeProblem(running, wanted) ?? replayProblem(live, running, wanted);
  return problem ? [refusal(`image: ${problem}`)] : [];
}

function reportedBy({ etcd }: Live, image: string): Version | undefined {
  const versions = (etcd?.statuses ?? [])
    .filter(({ pod }) => etcdContainerOf(pod)?.image === image)
    .flatMap(({ version }) => versionOf(`:${version}`) ?? []);
  // A tag that moves can leave the members on different versions.
  return versions.sort((a, b) => a.minor - b.minor || a.patch - b.patch)[0];
}

/** etcd 3.7 crashes when it replays log entries that 3.5 wrote. It replays only those after its last snapshot. */
function replayProblem(live: Live, running: readonly Version[], wanted: Version): string | undefined {
  if (wanted.minor !== 7 || running.some(({ minor }) => minor === 7) || annotationOn(live.claims, MODERN_LOG_RECORD))
    return undefined;
  const pods = podsOf(live);
  if (pods.length > 0 && pods.every(snapshotsAtOnce)) return undefined;
  return `etcd 3.7 crashes on log entries that 3.5 wrote, and this etcd may have some. First apply extraFlags["${SNAPSHOT_FLAG}"] = "1" on 3.6, which makes each member leave them behind. Then remove that flag in the update that upgrades.`;
}

function snapshotsAtOnce(pod: Pod): boolean {
  const { args = [], env = [] } = etcdContainerOf(pod) ?? {};
  const asVariable = env.some(({ name, value }) => name === variableOf(SNAPSHOT_FLAG) && value === "1");
  return isRunning(pod) && (args.includes(`--${SNAPSHOT_FLAG}=1`) || asVariable);
}
