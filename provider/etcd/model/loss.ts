// A claim that was deleted comes back empty under the same name, so only its UID tells that the data is gone.

import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import { MARK_PREFIX } from "../../core/ownership";
import type { Claim } from "../../kube/objects";
import { type StringMap, member as valueAt } from "../../util/json";
import { listed } from "../../util/wording";
import { isBound } from "../../volumes/claims";
import { isHealthy } from "./health";
import { isReady, isSteadilyReady, type Live, type Member } from "./live";
import { etcdContainerOf } from "./settings";

export const JOIN_FLAG = "initial-cluster-state";

/** Set on a claim once its member has served in the cluster. A claim that is re-created empty does not have it. */
export const HOLDS_DATA_MARK = `${MARK_PREFIX}holds-data`;

export function holdsData({ metadata }: Claim): boolean {
  return metadata.annotations?.[HOLDS_DATA_MARK] !== undefined;
}

/** Whether the user is re-adding a member by hand, in which case it makes sense to wait for that member. */
export function isRejoining(values: Values): boolean {
  return valueAt(values.extraFlags, JOIN_FLAG) === "existing";
}

/**
 * Whether a claim has the volume of the claim that state recorded. A provisioner names a volume after the UID of its
 * first claim, which identifies a retained one that was bound again. Other names prove nothing, since they are reused.
 */
export function hasStoredVolume({ metadata, spec }: Claim, stored: StringMap = {}): boolean {
  const uid = stored[metadata.name];
  return Boolean(uid) && (metadata.uid === uid || Boolean(spec.volumeName?.endsWith(`-${uid}`)));
}

/** Whether its mark or the record in state shows that a member has kept its data on this claim. */
export function hasMemberData(claim: Claim, stored?: StringMap): boolean {
  return holdsData(claim) || hasStoredVolume(claim, stored);
}

export interface Loss {
  /** Members that lost their volume and have not rejoined. */
  members: string[];
  /** Every volume is lost. Empty members may form a new cluster and turn Ready, but that does not count as a repair. */
  total: boolean;
  /**
   * The claim UIDs to store in state. A lost claim keeps its old UID, so that the loss is still seen in the next run.
   */
  claims: StringMap;
}

export function findLoss(live: Live, stored: StringMap = {}): Loss {
  const { members } = live;
  const storedUid = ({ claimName }: Member): string | undefined => stored[claimName ?? ""];
  const known = members.filter((member) => storedUid(member) !== undefined);
  const intact = members.filter(({ claim }) => claim && hasMemberData(claim, stored));
  // An empty member that serves has only rejoined if intact members hold the quorum. Otherwise it is in a second etcd.
  const hasRejoined = (member: Member): boolean =>
    member.claim !== undefined &&
    serves(live, member) &&
    intact.filter((other) => isReady(other.pod)).length > members.length / 2;
  const lost = known.filter((member) => !intact.includes(member) && !hasRejoined(member));
  const entries = members.flatMap((member) => {
    const liveUid = member.claim && isBound(member.claim) ? member.claim.metadata.uid : undefined;
    const keepsUid = lost.includes(member) || (member.claim && hasStoredVolume(member.claim, stored));
    const uid = keepsUid ? storedUid(member) : (liveUid ?? storedUid(member));
    return member.claimName && uid ? [[member.claimName, uid] as const] : [];
  });
  return {
    members: lost.map(({ name }) => name),
    total: known.length > 0 && intact.length === 0,
    claims: Object.fromEntries(entries),
  };
}

/** Without a probe, an empty member is Ready from each start until its crash. etcd's word counts then, or else time. */
function serves({ etcd, at }: Live, { name, pod }: Member): boolean {
  if (!pod || !isReady(pod)) return false;
  if (etcdContainerOf(pod)?.readinessProbe) return true;
  return etcd?.leader ? isHealthy(etcd, name) : isSteadilyReady(pod, at);
}

export function summariseLoss({ members, total }: Loss): string | undefined {
  if (total) return "lost all of its volumes";
  if (members.length === 0) return undefined;
  return `${listed(members)} lost ${members.length === 1 ? "its volume" : "their volumes"}`;
}

const RECOVERY = 'See "Recovering from a disaster", docs/disaster-recovery.md.';
const REBIND =
  'First look for its disks with `kube-storage doctor`: retained ones can be bound again, as "Binding a Released volume again" in docs/doctor.md describes.';
const RESTORE_HERE = `restore a snapshot with restoreFrom. ${RECOVERY}`;
const RESTORE_ELSEWHERE = `restore a snapshot into a new EtcdLockserver and point the clients at that, since the operator cannot restore one. ${RECOVERY}`;

export function explainLostQuorum(label: string, members: readonly string[], restore = RESTORE_HERE): string {
  return `${label}: ${listed(members)} have lost their data, and the other members are no quorum, so nothing was changed. Bring those volumes back if you can. Otherwise save what a running member has with \`kube-storage snapshot\`, ${restore === RESTORE_HERE ? "delete the remaining claims and pods, " : ""}and ${restore}`;
}

/** `size` is the number of members, and `runbook` says how one of them comes back. */
export function explainLoss({ table, label, values }: Goal, loss: Loss, size: number, runbook: string): string {
  const restore = table.fields.some(({ effect }) => effect === "restore") ? RESTORE_HERE : RESTORE_ELSEWHERE;
  if (loss.total && values.restoreFrom !== undefined) {
    return `${label} ${summariseLoss(loss)}. ${REBIND} Its restoreFrom has applied already, and may name an old snapshot. To restore another one, name that. To restore the same one, run \`pulumi up --replace\` with this resource's URN. For an empty etcd, remove restoreFrom first.`;
  }
  if (loss.total) {
    return `${label} ${summariseLoss(loss)}, and any member that runs now is empty. ${REBIND} If the disks are gone too, accept an empty etcd with \`pulumi up --replace\` and this resource's URN, or ${restore}`;
  }
  if (loss.members.length > size / 2) return explainLostQuorum(label, loss.members, restore);
  return `${label}: ${summariseLoss(loss)}, and cannot rejoin unaided. ${runbook}`;
}
