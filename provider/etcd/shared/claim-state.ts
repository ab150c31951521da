// The life of a member's claim. Its annotations record how far it has got, and `stateOf` names that.
//
//   unbound -> unproven -> serving -> saved        A restore: unbound -> restoring -> serving
//                 `-> empty                        Any claim that state knows can turn out lost.

import { MARK_PREFIX } from "../../core/ownership";
import type { Claim, Pod } from "../../kube/objects";
import { isReady } from "../../kube/pods";
import type { StringMap } from "../../util/json";
import { etcdStatusOf, hasJustStarted, isRunning } from "../client/pod";
import type { Live, Member } from "./live";

export type ClaimState =
  /** There is no volume, and no data on its way to one. */
  | "unbound"
  /** It may have data, but no member has served from it that we know of. */
  | "unproven"
  /** etcd has exited on it for lack of data. */
  | "empty"
  /** A restore has it, and no member may start on it. */
  | "restoring"
  /** Its member has served from it, whether or not it runs now. */
  | "serving"
  /** A discard has saved its data in a snapshot and has stopped the members. */
  | "saved"
  /** State knows another volume under its name. */
  | "lost";

/** Set on a claim once its member has served in the cluster. A claim that is re-created empty does not have it. */
export const HOLDS_DATA_MARK = `${MARK_PREFIX}holds-data`;

/** The snapshot is being unpacked on this claim, which holds no other data. No member may start on it. */
export const RESTORING_MARK = `${MARK_PREFIX}restoring`;

/** That mark's value on a claim that was found empty, and is to be deleted before the restore. */
export const FOUND_EMPTY = "empty";

/** The data has come from that snapshot, so a run that follows a killed one does not restore it again. */
export const RESTORED_MARK = `${MARK_PREFIX}restored`;

/**
 * A discard has saved this claim's data in the snapshot that the mark names and has stopped the members, and no etcd has
 * started on it since. The mark `saved` of earlier releases was set while they still served, so it proves nothing.
 */
export const SAVED_MARK = `${MARK_PREFIX}saved-and-stopped`;

/** `stored` holds the claims' UIDs in state. Without it, no claim counts as lost. */
export function stateOf({ claim, claimName = "", pod }: Partial<Member>, stored: StringMap = {}): ClaimState {
  const marks = claim?.metadata.annotations ?? {};
  if (claim && (HOLDS_DATA_MARK in marks || hasStoredVolume(claim, stored)))
    return SAVED_MARK in marks ? "saved" : "serving";
  if (stored[claimName] !== undefined) return "lost";
  if (RESTORING_MARK in marks) return "restoring";
  // A claim that is being brought back from a volume snapshot has no volume yet either.
  if (!claim?.spec.volumeName) return (claim?.spec.dataSource ?? claim?.spec.dataSourceRef) ? "unproven" : "unbound";
  return !isReady(pod) && startsEmpty(pod) ? "empty" : "unproven";
}

/**
 * Whether a claim has the volume of the claim that state recorded. A provisioner names a volume after the UID of its
 * first claim, which identifies a retained one that was bound again. Other names prove nothing, since they are reused.
 */
export function hasStoredVolume({ metadata, spec }: Claim, stored: StringMap = {}): boolean {
  const uid = stored[metadata.name];
  return Boolean(uid) && (metadata.uid === uid || Boolean(spec.volumeName?.endsWith(`-${uid}`)));
}

/** What etcd prints when it has no data and is not allowed to bootstrap a cluster. */
const STARTED_EMPTY = /couldn't find local name|has already been bootstrapped/;

export function startsEmpty(pod: Pod | undefined): boolean {
  const container = etcdStatusOf(pod);
  // Ignore the last exit of a running member, which may date from before it was allowed to join or got its data back.
  const ended = container?.state?.waiting ? container.lastState?.terminated : container?.state?.terminated;
  return STARTED_EMPTY.test(ended?.message ?? "");
}

/** Whether a member has kept its data on this claim. */
export function holdsData(claim: Claim, stored?: StringMap): boolean {
  return ["serving", "saved"].includes(stateOf({ claim }, stored));
}

export function isRestoring(claim: Claim): boolean {
  return stateOf({ claim }) === "restoring";
}

/** Whether the cluster has been bootstrapped. The claims record this, so it holds until all of them are lost. */
export function isBootstrapped({ claims }: Live): boolean {
  return claims.some((claim) => holdsData(claim));
}

export function mayHaveData({ members }: Pick<Live, "members">): boolean {
  return members.some((member) => ["unproven", "serving", "saved"].includes(stateOf(member)));
}

/**
 * An empty member crashes in a loop, and during each short run it looks like one that has got its data back. So this
 * judges a member that has only just started by its last exit.
 */
export function seemsToHaveData({ members, at }: Pick<Live, "members" | "at">): boolean {
  const asLastExited = ({ pod, claim, name }: Member): Member => {
    if (!pod || !isRunning(pod) || isReady(pod) || !hasJustStarted(pod, at)) return { name, pod, claim };
    const containerStatuses = pod.status?.containerStatuses?.map((one) => ({ ...one, state: { waiting: {} } }));
    return { name, claim, pod: { ...pod, status: { ...pod.status, containerStatuses } } };
  };
  return mayHaveData({ members: members.map(asLastExited) });
}
