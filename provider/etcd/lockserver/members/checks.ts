// What has to hold before any member leaves or joins.

import type { Goal } from "../../../core/goal";
import { namesOf } from "../../../core/objects";
import { tokenOn } from "../../../core/ownership";
import { type Finding, refusal, warning } from "../../../core/plan";
import type { Claim, ClaimSpec } from "../../../kube/objects";
import { isReady } from "../../../kube/pods";
import { formatBytes } from "../../../util/quantity";
import { listed } from "../../../util/wording";
import { isBound, requestOf } from "../../../volumes/claims";
import type { EtcdView } from "../../client/calls";
import { isHealthy, roughly } from "../../shared/health";
import { askedClaim, podsOf } from "../../shared/live";
import { quotaFor } from "../../shared/settings";
import type { Lockserver } from "../model/live";
import { brokenMembers } from "./broken";

/** Refuses if members report a different cluster id from the recorded one. */
export function checkStrays({ label }: Goal, { etcd, roster }: Lockserver): Finding[] {
  const clusterId = roster?.bootstraps ? undefined : roster?.clusterId;
  const strays = clusterId ? (etcd?.statuses ?? []).filter((status) => status.clusterId !== clusterId) : [];
  if (strays.length === 0) return [];
  return [
    refusal(
      `${label}: ${listed(strays.map(({ pod }) => pod.metadata.name))} answers for a second etcd, with another cluster id, and clients of the Service may reach either. Save what you need from it, delete its claim and its pod, and run \`pulumi up --refresh\`.`,
    ),
  ];
}

/** Of the claims that others have made under the names of new members, only an unused one without an owner can serve. */
export function checkLeftOver({ label }: Goal, others: readonly Claim[]): Finding[] {
  return namesOf(others.filter((claim) => tokenOn(claim) || isBound(claim))).map((name) =>
    refusal(
      `${label} needs the name of the claim ${name} for a new member, but did not make that claim. Save what you need from it, and delete it.`,
    ),
  );
}

export function checkEmptyVolumes({ label }: Goal, asked: ClaimSpec): Finding[] {
  const filling = (["dataSource", "dataSourceRef", "volumeName"] as const).filter((key) => asked[key] !== undefined);
  if (filling.length === 0) return [];
  return [
    refusal(
      `${label}: a member joins on an empty volume of its own, which ${listed(filling)} rules out. Remove that from dataVolumeClaimTemplate. The claims that exist keep their data.`,
    ),
  ];
}

/** Work that has begun is not refused, because finishing it is what makes the cluster healthy. */
export function checkHealth(goal: Goal, live: Lockserver, target: number): Finding[] {
  const { etcd, roster } = live;
  if (roster?.joining || roster?.moving) return [];
  if (!etcd) {
    const unchecked = `${goal.label}: the health of its members was not checked, because these credentials are read-only. The update checks it before it changes anything.`;
    return goal.intent === "create" ? [] : [warning(unchecked)];
  }
  // After a restore the single member may not have started yet, and this update may be what fixes it.
  if (live.members.length === 1 && goal.values.restoreFrom !== undefined && !etcd.leader) return [];
  const cannot = `${goal.label} cannot change its members`;
  if (!etcd.leader) {
    // Ready members have a quorum, so then only the way to them is broken.
    const advice =
      podsOf(live).filter(isReady).length > live.members.length / 2
        ? "Most of its pods are Ready, so check that `kubectl port-forward` reaches each of them, and run again."
        : "Run `kube-storage doctor`, get a majority of the members running, and run again. If they cannot come back, restore a snapshot with restoreFrom.";
    return [refusal(`${cannot}, because ${whyNoLeader(etcd)}. Nothing was changed. ${advice}`)];
  }
  const broken = brokenMembers(goal, live).map(({ member }) => member);
  const unhealthy = live.members
    .slice(0, target)
    .filter((member) => !broken.includes(member) && !isHealthy(etcd, member.name));
  if (unhealthy.length === 0) return [];
  return [
    refusal(
      `${cannot} while ${listed(unhealthy.map(({ name }) => name))} is unhealthy. Run \`kube-storage doctor\`, and fix that first.`,
    ),
  ];
}

function whyNoLeader({ statuses, peers = [] }: EtcdView): string {
  if (statuses.length === 0) return "no member answers through the API server's port-forward";
  const followed = peers.find(({ id }) => statuses.every((status) => status.leader === id && status.id !== id));
  return followed ? `its leader, ${followed.name}, does not answer` : "etcd has no quorum";
}

/** A new member gets the whole database file, and a defragmentation later needs room for a second copy. */
export function checkRoom(goal: Goal, live: Lockserver, moved: readonly Claim[]): Finding[] {
  const [{ label, target }, { etcd }] = [goal, live];
  const volume = requestOf(askedClaim(goal, live));
  const largest = BigInt(Math.max(0, ...(etcd?.statuses ?? []).map(({ dbSize }) => Number(dbSize))));
  if (!moved.some(({ spec }) => requestOf(spec) > volume) || volume === 0n || largest < quotaFor(volume)) return [];
  return [
    refusal(
      `${label} cannot move to volumes of ${formatBytes(volume)}: its database has ${roughly(largest)}, and they have room for ${roughly(quotaFor(volume))}, with the write-ahead log and a defragmentation. Choose a larger size, or run \`kube-storage defrag ${target.namespace}/${target.name}\` first.`,
    ),
  ];
}
