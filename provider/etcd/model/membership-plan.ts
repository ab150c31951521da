// Whether a change of members may start.

import { labelOf } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import { tokenOn, whyNotWritable } from "../../core/ownership";
import { type Finding, info, refusal, warning } from "../../core/plan";
import { type Claim, type ClaimSpec, CONFIG_MAPS, namesOf } from "../../kube/objects";
import { formatBytes } from "../../util/quantity";
import { listed, quoted } from "../../util/wording";
import { isBound, requestOf } from "../../volumes/claims";
import { withExposedDisks } from "../../volumes/disks";
import type { EtcdView } from "../admin/calls";
import type { Backend, Decisions, Rights } from "./backend";
import { isHealthy, roughly } from "./health";
import { hasConsent } from "./impact";
import { keepsVolume } from "./joining";
import { isReady, type Live, podsOf } from "./live";
import { explainLostQuorum, isRejoining } from "./loss";
import { whyMembersAreStuck } from "./membership";
import { explainLackedRight } from "./retention";
import { brokenMembers, type MemberManager, ordinalOf, slotAt, strayMembers } from "./roster";
import { quotaFor } from "./settings";

export interface Work {
  /** The claims that move to new volumes. */
  moved: Claim[];
  asked: ClaimSpec;
}

/** Whether the members have to change, which needs more rights than any other operation. */
function changesMembers(memberManager: MemberManager, goal: Goal, live: Live, moved: readonly Claim[]): boolean {
  const isBusy = Boolean(live.roster?.joining || live.roster?.moving);
  // If the user is re-adding a member by hand, the provider does not repair it.
  const broken = isRejoining(goal.values) ? [] : brokenMembers(goal, live);
  return isBusy || moved.length + broken.length > 0 || live.members.length !== memberManager.wantedSize(goal.values);
}

export function planMembers(
  { memberManager }: Backend,
  goal: Goal,
  live: Live,
  work: Work,
  rights: Rights | undefined,
): Pick<Decisions, "seals" | "membership"> & { findings: Finding[] } {
  if (!memberManager || !rights) return { findings: [] };
  const { label, owner, intent } = goal;
  const { configMap } = live;
  const taken = configMap && whyNotWritable(labelOf(CONFIG_MAPS, configMap.metadata), configMap, owner);
  if (changesMembers(memberManager, goal, live, work.moved)) {
    const repaired = intent === "create" ? [] : brokenMembers(goal, live).map(({ member }) => member.name);
    const membership = { moved: work.moved.map(({ metadata }) => metadata.uid ?? ""), repaired };
    const findings = [...(taken ? [refusal(taken)] : []), ...reviewMembership(memberManager, goal, live, work, rights)];
    return { seals: "forced", membership, findings };
  }
  if (rights.keepsConfigMaps && !taken)
    return { seals: isRejoining(goal.values) ? undefined : "allowed", findings: [] };
  const why = taken
    ? `the ConfigMap ${configMap.metadata.name} is somebody else's`
    : "the credentials may not write configmaps";
  const unsealed = warning(
    `${label} is not sealed, because ${why}. If most of its members lose their volumes, they form a second, empty etcd.`,
  );
  return { findings: rights.writes && !live.primary && live.claims.length === 0 ? [unsealed] : [] };
}

export function checkStrays({ label }: Goal, live: Live): Finding[] {
  const strays = strayMembers(live);
  if (strays.length === 0) return [];
  return [
    refusal(
      `${label}: ${listed(strays)} answers for a second etcd, with another cluster id, and clients of the Service may reach either. Save what you need from it, delete its claim and its pod, and run \`pulumi up --refresh\`.`,
    ),
  ];
}

function reviewMembership(memberManager: MemberManager, goal: Goal, live: Live, work: Work, rights: Rights): Finding[] {
  const { label, values } = goal;
  const wanted = memberManager.wantedSize(values);
  const size = live.members.length;
  const stuck = whyMembersAreStuck(memberManager, goal, live);
  if (stuck) return [refusal(stuck)];
  const broken = brokenMembers(goal, live);
  if (broken.length > size / 2 && broken.some(({ cause }) => cause === "lost its volume")) {
    return [
      refusal(
        explainLostQuorum(
          label,
          broken.map(({ member }) => member.name),
        ),
      ),
    ];
  }
  const target = wanted === 1 && work.moved.length > 0 ? 2 : wanted;
  const repairs = broken.filter(({ member }) => ordinalOf(member.name) < target);
  const newSlots = Array.from({ length: Math.max(target - size, 0) }, (_, i) =>
    slotAt(memberManager, goal, live, size + i),
  );
  const leftOver = newSlots.flatMap(({ claim }) => claim ?? []);
  const replaced = [...repairs.flatMap(({ member }) => member.claim ?? []), ...leftOver.filter(tokenOn)];
  const kept = [...new Set([...work.moved, ...replaced])].filter((claim) => keepsVolume(goal, claim));
  const joins = repairs.length + newSlots.length + work.moved.length > 0;
  const outlook =
    goal.intent === "create"
      ? "A create cannot repair it, so `pulumi up` fails. Then run `pulumi up --refresh`, which can."
      : "It joins again on an empty claim, and gets the data from the others.";
  return [
    ...checkRecorded(
      goal,
      repairs.map(({ member, cause }) => ({ ...member, cause })),
      leftOver,
    ),
    ...checkRights(goal, rights),
    ...(rights.writes ? checkKeeping(goal, live, kept) : []),
    ...(joins ? checkEmptyVolumes(goal, work.asked) : []),
    ...(live.primary ? checkHealth(goal, live, target, rights) : []),
    ...checkRoom(goal, live, work),
    ...(size > wanted && goal.applied?.values.replicas === wanted && !goal.applied.incomplete
      ? [
          warning(
            `${label} has ${size} members, left by a run that did not finish. This update takes it back to ${wanted}.`,
          ),
        ]
      : []),
    ...(size === 1 && target > 1 && live.etcd?.leader?.version.startsWith("3.3.")
      ? [
          warning(
            `${label}: etcd 3.3 has no learners, so writes pause from when the second member is added until it has started.`,
          ),
        ]
      : []),
    ...repairs.map(({ member, cause }) => warning(`${label}: ${member.name} ${cause}. ${outlook}`)),
    ...(work.moved.length > 0 ? [explainMove(goal, work.moved)] : []),
    ...kept
      .filter((claim) => !work.moved.includes(claim) && !live.roster?.moving)
      .map(({ metadata, spec }) =>
        warning(
          `${label}: the claim ${metadata.name} holds a removed member's data, and is replaced. Its volume ${spec.volumeName} is set to Retain first, and stays until you delete it.`,
        ),
      ),
  ];
}

function explainMove(goal: Goal, claims: readonly Claim[]): Finding {
  const replaced = claims.length === 1 ? `claim ${namesOf(claims)} is` : `claims ${listed(namesOf(claims))} are`;
  const disks = hasConsent(goal.applied, goal.values)
    ? ""
    : " The old disks stay, and `kube-storage doctor` says how to free them.";
  return info(
    `${goal.label} moves to new volumes, one member at a time. The ${replaced} replaced, and no data is lost.${disks}`,
  );
}

function checkKeeping({ label }: Goal, { disks }: Live, kept: readonly Claim[]): Finding[] {
  const exposed = namesOf(withExposedDisks(disks, kept));
  if (!disks?.lacks.length || exposed.length === 0) return [];
  return [
    refusal(
      `${label} cannot change its members: ${explainLackedRight(disks)}, which it needs to keep the volume of ${listed(exposed)}. Add that to their role, or apply volumeRetention: "Delete" first.`,
    ),
  ];
}

/** Refuses to replace a claim that state does not know of, because the report could not have announced that. */
function checkRecorded(
  { label, applied, intent }: Goal,
  repairs: readonly { name: string; claimName?: string; cause: string }[],
  leftOver: readonly Claim[],
): Finding[] {
  const refresh =
    intent === "create" ? "Declare the number of members that it has first." : "Run `pulumi up --refresh`.";
  const known = [...(applied?.surplusClaims ?? []), ...(applied?.repairs ?? [])];
  return [
    // A create cannot repair a member. It is allowed to start and fail, so that the following update can do the repair.
    ...repairs
      .filter(({ claimName = "" }) => intent !== "create" && !known.includes(claimName) && !applied?.moving)
      .map(({ name, cause }) => refusal(`${label}: ${name} ${cause}. Run \`pulumi up --refresh\`, which repairs it.`)),
    ...leftOver
      .filter((claim) => tokenOn(claim) && !known.includes(claim.metadata.name))
      .map(({ metadata }) =>
        refusal(
          `${label} has to replace the claim ${metadata.name} of a removed member, which state does not know of. ${refresh}`,
        ),
      ),
    ...leftOver
      .filter((claim) => !tokenOn(claim) && isBound(claim))
      .map(({ metadata }) =>
        refusal(
          `${label} needs the name of the claim ${metadata.name} for a new member, but did not make that claim. Save what you need from it, and delete it.`,
        ),
      ),
  ];
}

function checkRights({ label, target }: Goal, rights: Rights): Finding[] {
  if (!rights.writes)
    return [
      warning(
        `${label}: the health of its members was not checked, because these credentials are read-only. The update checks it before it changes anything.`,
      ),
    ];
  const cannot = `${label} cannot change its members: the credentials lack`;
  const where = `in the namespace ${quoted(target.namespace ?? "")}. Add that to their role.`;
  const findings: Finding[] = [];
  if (!rights.forwardsPorts) findings.push(refusal(`${cannot} "get" and "create" on "pods/portforward" ${where}`));
  if (!rights.labelsPods) findings.push(refusal(`${cannot} "patch" on "pods" ${where}`));
  if (!rights.keepsConfigMaps)
    findings.push(refusal(`${cannot} "get", "create", "patch" and "delete" on "configmaps" ${where}`));
  return findings;
}

function checkEmptyVolumes({ label }: Goal, asked: ClaimSpec): Finding[] {
  const filling = (["dataSource", "dataSourceRef", "volumeName"] as const).filter((key) => asked[key] !== undefined);
  if (filling.length === 0) return [];
  return [
    refusal(
      `${label}: a member joins on an empty volume of its own, which ${listed(filling)} rules out. Remove that from dataVolumeClaimTemplate. The claims that exist keep their data.`,
    ),
  ];
}

/** Work that has begun is not refused, because finishing it is what makes the cluster healthy. */
function checkHealth(goal: Goal, live: Live, target: number, rights: Rights): Finding[] {
  const { etcd, roster } = live;
  if (!etcd || !rights.forwardsPorts || roster?.joining || roster?.moving) return [];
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
      `${cannot} while ${listed(unhealthy.map(({ name }) => name))} is unhealthy. Run \`kube-storage doctor\`, and mend that first.`,
    ),
  ];
}

function whyNoLeader({ statuses, peers = [] }: EtcdView): string {
  if (statuses.length === 0) return "no member answers through the API server's port-forward";
  const followed = peers.find(({ id }) => statuses.every((status) => status.leader === id && status.id !== id));
  return followed ? `its leader, ${followed.name}, does not answer` : "etcd has no quorum";
}

/** A new member gets the whole database file, and a defragmentation later needs room for a second copy. */
function checkRoom({ label, target }: Goal, { etcd }: Live, { moved, asked }: Work): Finding[] {
  const volume = requestOf(asked);
  const largest = BigInt(Math.max(0, ...(etcd?.statuses ?? []).map(({ dbSize }) => Number(dbSize))));
  if (!moved.some(({ spec }) => requestOf(spec) > volume) || volume === 0n || largest < quotaFor(volume)) return [];
  return [
    refusal(
      `${label} cannot move to volumes of ${formatBytes(volume)}: its database has ${roughly(largest)}, and they have room for ${roughly(quotaFor(volume))}, with the write-ahead log and a defragmentation. Choose a larger size, or run \`kube-storage defrag ${target.namespace}/${target.name}\` first.`,
    ),
  ];
}
