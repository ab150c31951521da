// A claim that was deleted comes back empty under the same name, so only its UID tells that the data is gone.

import type { Values } from "../../core/field";
import { type StringMap, member as valueAt } from "../../util/json";
import { listed } from "../../util/wording";
import { isBound } from "../../volumes/claims";
import { isReady, type Member } from "./live";

export const JOIN_FLAG = "initial-cluster-state";

export const LOCKSERVER_RUNBOOK = `Run \`etcdctl member remove\` for it, set extraFlags: { "${JOIN_FLAG}": "existing" }, and run \`pulumi up\`. While that waits, delete its claim and pod once more, then run \`etcdctl member add\`. See "A member lost its volume" in docs/etcd-lockserver.md.`;

/** Whether the program is following the runbook, so that waiting for a member that lost its volume makes sense. */
export function isRejoining(values: Values): boolean {
  return valueAt(values.extraFlags, JOIN_FLAG) === "existing";
}

export interface Loss {
  /** Members that lost their volume and have not rejoined. */
  members: string[];
  /** No volume is left. Empty members form a new cluster and turn Ready, which is no repair. */
  total: boolean;
  /** The UIDs to store, which keep those of the lost claims. */
  claims: StringMap;
}

export function findLoss(members: readonly Member[], stored: StringMap = {}): Loss {
  const storedUid = ({ claimName }: Member): string | undefined => stored[claimName ?? ""];
  const known = members.filter((member) => storedUid(member) !== undefined);
  const intact = known.filter((member) => member.claim?.metadata.uid === storedUid(member));
  const hasRejoined = ({ claim, pod }: Member): boolean =>
    claim !== undefined && isReady(pod) && intact.some((other) => isReady(other.pod));
  const lost = known.filter((member) => !intact.includes(member) && !hasRejoined(member));
  const entries = members.flatMap((member) => {
    const liveUid = member.claim && isBound(member.claim) ? member.claim.metadata.uid : undefined;
    const uid = lost.includes(member) ? storedUid(member) : (liveUid ?? storedUid(member));
    return member.claimName && uid ? [[member.claimName, uid] as const] : [];
  });
  return {
    members: lost.map(({ name }) => name),
    total: known.length > 0 && intact.length === 0,
    claims: Object.fromEntries(entries),
  };
}

export function summariseLoss({ members, total }: Loss): string | undefined {
  if (total) return "lost all of its volumes";
  if (members.length === 0) return undefined;
  return `${listed(members)} lost ${members.length === 1 ? "its volume" : "their volumes"}`;
}

export function explainLoss(label: string, loss: Loss, runbook: string): string {
  if (!loss.total) return `${label}: ${summariseLoss(loss)}, and cannot rejoin unaided. ${runbook}`;
  return `${label} ${summariseLoss(loss)}, so its data is gone, and any member that runs now is empty. Restore the data, or accept the empty etcd, and then confirm that with \`pulumi up --replace\` and this resource's URN.`;
}
