// Checks of etcd's own settings: its version, flags and quota.

import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import { type Finding, refusal, warning } from "../../core/plan";
import type { Container, PodSpec } from "../../kube/objects";
import { type Json, keysOf, member, UNKNOWN } from "../../util/json";
import { bytesOf, formatBytes } from "../../util/quantity";
import { listed } from "../../util/wording";
import { variableOf } from "../fields";
import { isReady, type Live, podsOf } from "./live";
import { droppedFlags, upgradeProblem, versionOf } from "./versions";

export const MODE_FLAG = "auto-compaction-mode";
export const RETENTION_FLAG = "auto-compaction-retention";
export const QUOTA_FLAG = "quota-backend-bytes";

const MIB = 1024n ** 2n;
/**
 * The space for etcd's write-ahead logs and snapshots. The rest is halved, because defragmenting copies the database.
 */
const OVERHEAD = 512n * MIB;
const LARGEST_QUOTA = 8192n * MIB;

export function etcdContainerOf({ spec }: { spec: PodSpec }): Container | undefined {
  return spec.containers.find(({ name }) => name === "etcd");
}

/**
 * The images of the members that run. One that never started, as with a bad image, says nothing about etcd's version.
 */
export function runningImages(live: Live): string[] {
  const ready = podsOf(live).filter(isReady);
  const started = podsOf(live).filter((pod) => pod.status?.containerStatuses?.some(({ state }) => state?.running));
  return (ready.length > 0 ? ready : started).flatMap((pod) => etcdContainerOf(pod)?.image ?? []);
}

/** `current` holds the images that last ran on the data. */
export function checkImage({ label, values }: Goal, image: string, current: readonly string[]): Finding[] {
  if (image === UNKNOWN) return [];
  const wanted = versionOf(image);
  const dropped = wanted ? droppedFlags(keysOf(values.extraFlags), wanted) : [];
  if (dropped.length > 0) {
    return [refusal(`extraFlags: etcd 3.${wanted?.minor} does not start with ${listed(dropped)}. Remove that first.`)];
  }
  if (current.length > 0 && current.every((other) => other === image)) return [];
  const running = current.flatMap((other) => versionOf(other) ?? []);
  if (!wanted || running.length < current.length) {
    const whose = wanted ? "the image that it runs" : "its image";
    return [
      warning(
        `${label}: etcd's version cannot be read from ${whose}, so upgrades are not checked. Use a tag such as v3.6.14.`,
      ),
    ];
  }
  const problem = upgradeProblem(running, wanted);
  if (problem) return [refusal(`image: ${problem}`)];
  if (wanted.minor !== 7 || !running.some(({ minor }) => minor === 6)) return [];
  return [
    warning(
      `${label}: etcd 3.7 crashes on log entries that 3.5 wrote. If this etcd has ever run 3.5, first apply extraFlags["snapshot-count"] = "10" on 3.6 and make some writes, so that each member takes a snapshot.`,
    ),
  ];
}

/** Whether a compaction retention is a time, such as "1h30m", and not a plain number. */
export function isDuration(retention: Json | undefined): boolean {
  return typeof retention === "string" && /^([\d.]+(ns|us|µs|ms|s|m|h))+$/.test(retention);
}

/** The largest quota that a volume has room for. */
export function quotaFor(volume: bigint): bigint {
  const room = volume >= 2n * OVERHEAD ? (volume - OVERHEAD) / 2n : volume / 4n;
  return room > LARGEST_QUOTA ? LARGEST_QUOTA : room;
}

/**
 * The value that the program gives a flag, in `extraFlags` or `extraEnv`. It is unknown if it comes from `valueFrom`.
 */
export function declaredSetting(values: Values, flag: string): Json | undefined {
  if (values.extraFlags === UNKNOWN || values.extraEnv === UNKNOWN) return UNKNOWN;
  const variables = Array.isArray(values.extraEnv) ? values.extraEnv : [];
  const variable = variables.findLast((entry) => member(entry, "name") === variableOf(flag));
  return member(values.extraFlags, flag) ?? (variable && (member(variable, "value") ?? UNKNOWN));
}

/** Warns of a quota that does not suit the volume. `howToSet` names the argument, and is followed by a number. */
export function checkQuota({ label }: Goal, quota: bigint, volume: bigint, howToSet: string): Finding[] {
  if (quota === 0n || volume === 0n) return [];
  const fits = quotaFor(volume);
  const fix = `Set ${howToSet} to ${fits}`;
  const sizes = `etcd's quota is ${formatBytes(quota)} on a volume of ${formatBytes(volume)}`;
  const texts: string[] = [];
  if (quota > fits && 2n * quota + OVERHEAD > volume) {
    texts.push(`${sizes}, which can fill up before the quota stops writes. ${fix}, or use a larger volume.`);
  } else if (quota < fits && quota * 3n <= fits * 2n) {
    texts.push(
      `${sizes}, so writes stop long before the volume is full. ${fix} to use more of it, which restarts the members one at a time.`,
    );
  }
  if (volume < OVERHEAD)
    texts.push(`etcd's write-ahead log alone can outgrow ${formatBytes(volume)}. Use 1Gi or more.`);
  return texts.map((text) => warning(`${label}: ${text}`));
}

/** The quota that the program sets, in bytes. Zero where it cannot be read. */
export function declaredQuota(values: Values): bigint | undefined {
  const setting = declaredSetting(values, QUOTA_FLAG);
  return setting === undefined ? undefined : bytesOf(setting);
}
