// Checks of etcd's own settings: its version, flags and quota.

import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import { MARK_PREFIX } from "../../core/ownership";
import { type Finding, warning } from "../../core/plan";
import { isReady } from "../../kube/pods";
import { type Json, member, UNKNOWN } from "../../util/json";
import { bytesOf, formatBytes } from "../../util/quantity";
import { etcdContainerOf } from "../client/pod";
import { askedSize, variableOf } from "./fields";
import { type Live, podsOf } from "./live";

export const MODE_FLAG = "auto-compaction-mode";
export const RETENTION_FLAG = "auto-compaction-retention";
export const QUOTA_FLAG = "quota-backend-bytes";

/** The default quota, as it was chosen when the etcd was created. */
export const QUOTA_RECORD = `${MARK_PREFIX}${QUOTA_FLAG}`;

const MIB = 1024n ** 2n;
/**
 * The space for etcd's write-ahead logs and snapshots. The rest is halved, because defragmenting copies the database.
 */
const OVERHEAD = 512n * MIB;
const LARGEST_QUOTA = 8192n * MIB;

/**
 * The images of the members that run. One that never started, as with a bad image, says nothing about etcd's version.
 */
export function runningImages(live: Live): string[] {
  const ready = podsOf(live).filter(isReady);
  const started = podsOf(live).filter((pod) => pod.status?.containerStatuses?.some(({ state }) => state?.running));
  return (ready.length > 0 ? ready : started).flatMap((pod) => etcdContainerOf(pod)?.image ?? []);
}

/** Whether a compaction retention is a time, such as "1h30m", and not a plain number. */
export function isDuration(retention: Json | undefined): boolean {
  return typeof retention === "string" && /^([\d.]+(ns|us|µs|ms|s|m|h))+$/.test(retention);
}

/** What the write-ahead log and the file system take of a volume. */
export function roomForLog(volume: bigint): bigint {
  return volume >= 2n * OVERHEAD ? OVERHEAD : volume / 2n;
}

/** The largest quota that a volume has room for. */
export function quotaFor(volume: bigint): bigint {
  const room = (volume - roomForLog(volume)) / 2n;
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
export function checkQuota({ label, values }: Goal, defaultQuota: bigint, howToSet: string): Finding[] {
  const [quota, volume] = [declaredQuota(values) ?? defaultQuota, askedSize(values)];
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
