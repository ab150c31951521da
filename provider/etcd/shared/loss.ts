// A claim that was deleted comes back empty under the same name, so only its UID tells that the data is gone.

import type { Goal } from "../../core/goal";
import { annotationOn, namesOf } from "../../core/objects";
import { isReady } from "../../kube/pods";
import type { StringMap } from "../../util/json";
import { listed, quoted } from "../../util/wording";
import { isBound } from "../../volumes/claims";
import { etcdContainerOf, isSteadilyReady } from "../client/pod";
import { hasStoredVolume, holdsData, SAVED_MARK, stateOf } from "./claim-state";
import { isHealthy } from "./health";
import { type Live, type Member, podsOf } from "./live";
import { retentionOfReplace } from "./marks";
import { factsOf } from "./stored";

export const JOIN_FLAG = "initial-cluster-state";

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

export function lossOf({ applied }: Goal, live: Live): Loss {
  const stored = factsOf(applied).claims ?? {};
  const { members } = live;
  const storedUid = ({ claimName }: Member): string | undefined => stored[claimName ?? ""];
  const known = members.filter((member) => storedUid(member) !== undefined);
  const intact = members.filter(({ claim }) => claim && holdsData(claim, stored));
  // An empty member that serves has only rejoined if intact members hold the quorum. Otherwise it is in a second etcd.
  const hasRejoined = (member: Member): boolean =>
    member.claim !== undefined &&
    serves(live, member) &&
    intact.filter((other) => isReady(other.pod)).length > members.length / 2;
  const lost = members.filter((member) => stateOf(member, stored) === "lost" && !hasRejoined(member));
  const total = known.length > 0 && intact.length === 0;
  const entries = members.flatMap((member) => {
    // A claim that enters state passes for a survivor, so after a total loss its member has to serve.
    const counts = !total || serves(live, member);
    const liveUid = counts && member.claim && isBound(member.claim) ? member.claim.metadata.uid : undefined;
    const keepsUid = lost.includes(member) || (member.claim && hasStoredVolume(member.claim, stored));
    const uid = keepsUid ? storedUid(member) : (liveUid ?? storedUid(member));
    return member.claimName && uid ? [[member.claimName, uid] as const] : [];
  });
  return {
    members: lost.map(({ name }) => name),
    total,
    claims: Object.fromEntries(entries),
  };
}

/** Without a probe, an empty member is Ready until it crashes. So ask etcd, and without a leader require 5 s of uptime. */
function serves({ etcd, at }: Live, { name, pod }: Member): boolean {
  if (!pod || !isReady(pod)) return false;
  if (etcdContainerOf(pod)?.readinessProbe) return true;
  return etcd?.leader ? isHealthy(etcd, name) : isSteadilyReady(pod, at);
}

/** While members join or leave there can be an even number, and only etcd can say whether half of them are a quorum. */
export function costsQuorum({ members, etcd }: Live, lost: number): boolean {
  return lost > members.length / 2 || (lost === members.length / 2 && etcd !== undefined && !etcd.leader);
}

export function summariseLoss({ members, total }: Loss): string | undefined {
  if (total) return "lost all of its volumes";
  if (members.length === 0) return undefined;
  return `${listed(members)} lost ${members.length === 1 ? "its volume" : "their volumes"}`;
}

const RECOVERY = 'See "Recovering from a disaster", docs/guides/disaster-recovery.md.';
const REBIND =
  'First look for its disks with `kube-storage doctor`: retained ones can be bound again, as "Binding a Released volume again" in docs/reference/doctor.md describes.';
const RESTORE_HERE = `restore a snapshot with restoreFrom. ${RECOVERY}`;
const RESTORE_ELSEWHERE = `restore a snapshot into a new EtcdLockserver and point the clients at that, since the operator cannot restore one. ${RECOVERY}`;

/** A killed erase leaves nothing in state, and the last scheduled snapshot would lack the writes since. */
const IF_INTERRUPTED =
  ' If an erase or a restore was interrupted, its last data is in the newest file whose name holds "-before-".';

export function explainLoss(goal: Goal, live: Live, loss: Loss): string {
  const [{ table, label, values }, { kind }] = [goal, live];
  const restore = table.fields.some(({ effect }) => effect === "restore") ? RESTORE_HERE : RESTORE_ELSEWHERE;
  const ifInterrupted = values.backup === undefined ? "" : IF_INTERRUPTED;
  if (loss.total && values.restoreFrom !== undefined) {
    return `${label} ${summariseLoss(loss)}. ${REBIND} Its restoreFrom has applied already, and may name an old snapshot. To restore another one, name that. To restore the same one, run \`pulumi up --replace\` with this resource's URN. For an empty etcd, remove restoreFrom first.${ifInterrupted}`;
  }
  if (loss.total) {
    return `${label} ${summariseLoss(loss)}, and any member that runs now is empty. ${REBIND} If the disks are gone too, accept an empty etcd with \`pulumi up --replace\` and this resource's URN, or ${restore}${ifInterrupted}`;
  }
  if (costsQuorum(live, loss.members.length)) {
    const save =
      podsOf(live).length > 0
        ? "save what a running member has with `kube-storage snapshot`"
        : "copy the data out of a remaining claim, since no member runs";
    return (
      explainInterruptedErase(goal, live, loss) ??
      `${label}: ${listed(loss.members)} ${loss.members.length === 1 ? "has lost its" : "have lost their"} data, and the other members are no quorum, so nothing was changed. Bring those volumes back if you can. Otherwise ${save}, ${restore === RESTORE_HERE ? "delete the remaining claims and pods, " : ""}and ${restore}`
    );
  }
  return `${label}: ${summariseLoss(loss)}, and cannot rejoin unaided. ${kind.runbook}`;
}

/** The claims of a replace that was killed while it deleted them still have its marks. */
function explainInterruptedErase({ label }: Goal, { primary, claims }: Live, loss: Loss): string | undefined {
  const saved = annotationOn(claims, SAVED_MARK);
  if (!saved && (primary || !claims.some((claim) => retentionOfReplace(claim) === "Delete"))) return undefined;
  const back = saved
    ? `It first saved the data as ${quoted(saved)}, which \`kube-storage snapshots\` lists. To go back, name that file in restoreFrom.`
    : `The last copy is in ${listed(namesOf(claims))}, which a destroy would delete. To go back, copy it out as for a survivor that has stopped, and restore it. ${RECOVERY}`;
  return `${label}: an update that was interrupted has deleted the data of ${listed(loss.members)}, and undoing the edit does not bring that back. ${back} To finish the update, make the edit again.`;
}
