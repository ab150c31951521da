// Interprets etcd's status: which members vote, and whether it accepts writes.

import { type Goal, hasTried } from "../../core/goal";
import { doing, type Next } from "../../core/step";
import type { Pod } from "../../kube/objects";
import { bytesOf, formatBytes } from "../../util/quantity";
import { listed } from "../../util/wording";
import { disarming, type EtcdView, type MemberStatus, movingLeadership } from "../client/calls";
import { etcdContainerOf } from "../client/pod";
import { variableOf } from "./fields";
import type { Live } from "./live";
import type { Notice } from "./notice";
import { QUOTA_FLAG } from "./settings";

const ETCDS_OWN_QUOTA = bytesOf("2Gi");
const NEARLY_FULL_PERCENT = 80n;
const MIB = bytesOf("1Mi");

export function quorumOf(voters: number): number {
  return Math.floor(voters / 2) + 1;
}

/** The voters that answer and follow the leader. There are none without a quorum. */
export function healthyVoters({ statuses, leader, peers = [] }: EtcdView): MemberStatus[] {
  const votes = ({ id }: MemberStatus): boolean => peers.some((peer) => peer.id === id && !peer.isLearner);
  return statuses.filter(
    (status) => leader && status.leader === leader.id && status.clusterId === leader.clusterId && votes(status),
  );
}

export function isHealthy(etcd: EtcdView | undefined, name: string): boolean {
  return etcd !== undefined && healthyVoters(etcd).some(({ pod }) => pod.metadata.name === name);
}

/** The quota that a pod runs with, or zero if it comes from `valueFrom` and cannot be read. */
export function quotaOf(pod: Pod): bigint {
  const { args = [], env = [] } = etcdContainerOf(pod) ?? {};
  const flag = args.findLast((argument) => argument.startsWith(`--${QUOTA_FLAG}=`))?.split("=")[1];
  const variable = env.findLast(({ name }) => name === variableOf(QUOTA_FLAG));
  return flag === undefined && !variable ? ETCDS_OWN_QUOTA : bytesOf(flag ?? variable?.value);
}

/** Rounded up to whole mebibytes, unless it is smaller than one. */
export function roughly(bytes: bigint): string {
  return formatBytes(bytes < MIB ? bytes : ((bytes + MIB - 1n) / MIB) * MIB);
}

/** Alarms, and a database near its quota. `id` is `namespace/name`. */
export function troublesOf({ statuses, alarms }: EtcdView, id: string): Notice[] {
  const raisedBy = (type: string): string[] =>
    alarms
      .filter((alarm) => alarm.type === type)
      .map(
        ({ memberId }) =>
          statuses.find((status) => status.id === memberId)?.pod.metadata.name ?? "a member that does not answer",
      );
  const makeRoom = `Run \`kube-storage defrag ${id}\`, or raise the quota.`;
  const troubles: Notice[] = [];
  const corrupt = raisedBy("CORRUPT");
  if (corrupt.length > 0) {
    const fix =
      "Save a snapshot from a sound member, replace the corrupt member's volume, and then run `etcdctl alarm disarm`.";
    troubles.push({
      severity: "error",
      code: "corrupt",
      problem: `has a CORRUPT alarm on ${listed(corrupt)}, and takes no writes`,
      fix,
    });
  }
  if (raisedBy("NOSPACE").length > 0) {
    return [
      ...troubles,
      { severity: "error", code: "no-space", problem: "has a NOSPACE alarm, and takes no writes", fix: makeRoom },
    ];
  }
  const full = statuses.find(
    ({ pod, dbSize }) => quotaOf(pod) > 0n && dbSize * 100n >= quotaOf(pod) * NEARLY_FULL_PERCENT,
  );
  if (!full) return troubles;
  const problem = `has a database of ${roughly(full.dbSize)}, near its quota of ${roughly(quotaOf(full.pod))}, at which it stops taking writes`;
  return [...troubles, { severity: "warning", code: "nearly-full", problem, fix: makeRoom }];
}

/** A larger quota does not clear a NOSPACE alarm by itself. So it is cleared once every member has room. */
export function clearSpaceAlarm(_goal: Goal, { etcd, members }: Live): Next | undefined {
  const leader = etcd?.leader;
  if (!leader || etcd.statuses.length < members.length) return undefined;
  if (etcd.statuses.some(({ pod, dbSize }) => dbSize >= quotaOf(pod))) return undefined;
  const writes = etcd.alarms.filter(({ type }) => type === "NOSPACE").map((alarm) => disarming(leader, alarm));
  return doing("clearing its NOSPACE alarm", writes);
}

/**
 * Transfers the leadership before the leader's pod restarts, which spares clients an election. It is tried only once,
 * because the rolling restart must not depend on it. The new leader is a member that has already restarted, or else the
 * one that restarts last.
 */
export function handOver(goal: Goal, { etcd }: Live, pod: Pod, outdated: readonly Pod[]): Next | undefined {
  const once = `hand-over ${pod.metadata.uid}`;
  if (!etcd?.leader || etcd.leader.pod.metadata.uid !== pod.metadata.uid || hasTried(goal, once)) return undefined;
  const others = healthyVoters(etcd).filter((status) => status !== etcd.leader);
  const heir = others.find((status) => !outdated.includes(status.pod)) ?? others[0];
  return heir && passLeadership(etcd.leader, heir, once);
}

export function passLeadership(leader: MemberStatus, heir: MemberStatus, once?: string): Next {
  const status = `moving the leadership to ${heir.pod.metadata.name}`;
  return { action: "write", write: { ...movingLeadership(leader, heir), once }, status };
}
