// One member's way onto an empty volume and into etcd. The roster records how far it has got.

import { isStanding } from "../../../core/objects";
import { tokenOn } from "../../../core/ownership";
import { annotating, deleting, doing, firstOf, type Next, wait, waitUntilGone } from "../../../core/step";
import { CLAIMS, type Claim, PODS } from "../../../kube/objects";
import { lastExitOf } from "../../../kube/pods";
import { deletingClaims, keepingDisks } from "../../../volumes/disks";
import { addingMember, type Peer, promotingMember } from "../../client/calls";
import { etcdStatusOf, isRunning } from "../../client/pod";
import { HOLDS_DATA_MARK } from "../../shared/claim-state";
import { consents } from "../../shared/fields";
import { isHealthy } from "../../shared/health";
import type { Member } from "../../shared/live";
import type { Joining } from "../model/live";
import { ordinalOf, peerUrlOf } from "../model/names";
import { advertisesTls } from "../tls/pod";
import { currentTls } from "../tls/stages";
import { brokenMembers } from "./broken";
import {
  awaitOthers,
  isMoved,
  type MembershipChange,
  NO_QUORUM,
  peerOf,
  record,
  remove,
  slotOf,
  wantedSize,
} from "./change";
import { PUBLISHING_MS, wake } from "./hold";
import { podsToServe, returningToService, serving } from "./serving";

export function beginJoining(change: MembershipChange, ordinal: number): Next {
  const { etcd, roster } = change;
  const { name, claim } = slotOf(change, ordinal);
  if (!etcd.leader) return NO_QUORUM;
  const isMember = ordinal < roster.size;
  // An unused claim that somebody created for the new member can be used as it is.
  const former = claim && (isMember || tokenOn(claim)) ? claim : undefined;
  const joining: Joining = {
    name,
    formerId: peerOf(change, name)?.id,
    formerClaim: former?.metadata.uid,
  };
  return awaitOthers(change, name) ?? record(change, `preparing ${name} to join`, { joining });
}

export function continueJoining(change: MembershipChange, joining: Joining): Next {
  const { etcd, plan, roster, target } = change;
  const ordinal = ordinalOf(joining.name);
  const slot = slotOf(change, ordinal);
  const { name, claim } = slot;
  const peer = peerOf(change, name);
  const isNewVoter = peer && !peer.isLearner && peer.id !== joining.formerId;
  // A later edit can make the joining member unwanted. If it already votes, as on etcd 3.3, the quorum may need it, so
  // it finishes joining first.
  if (ordinal >= target && !isNewVoter)
    return peer ? remove(change, peer) : record(change, `giving up ${name}`, { joining: undefined });
  if (claim && isMoved(plan, claim) && claim.metadata.uid !== joining.formerClaim && etcd.leader)
    return beginJoining(change, ordinal);

  const former = claim?.metadata.uid === joining.formerClaim ? claim : undefined;
  if (peer && (peer.id === joining.formerId || former)) {
    // An interrupted move has yet to remove it, or somebody has added it again on its old claim. It stays unless it is
    // still to move and no repair needs its vote.
    const isDue = isMoved(plan, claim) && brokenMembers(change.goal, change.live).length === 0;
    if (isDue || !isStanding(former)) return remove(change, peer);
    return (
      firstOf(returningToService(podsToServe(change.live))) ?? record(change, `keeping ${name}`, { joining: undefined })
    );
  }
  if (!peer && !etcd.leader) return NO_QUORUM;
  // A new ordinal gets its pod only once no former claim is left for it to mount.
  const size = former ? roster.size : Math.max(roster.size, ordinal + 1);
  const isHelper = size > roster.size && size === 2 && wantedSize(change.goal) === 1;
  const grown = { size, hasHelper: roster.hasHelper || isHelper || undefined };
  if (!peer && (!joining.isHeld || size > roster.size))
    return record(change, `preparing ${name} to join`, {
      ...grown,
      joining: { ...joining, isHeld: true, invitation: undefined },
    });
  if (former) return etcd.leader ? dropClaim(change, slot, former) : NO_QUORUM;
  if (!peer) return add(change, slot);

  const invitation = (etcd.peers ?? [])
    .map((one) => `${one.name}=${one.url}`)
    .sort()
    .join(",");
  if (joining.isHeld || (joining.invitation !== invitation && !peer.hasStarted)) {
    const invited = {
      ...joining,
      isHeld: undefined,
      invitation,
      waitingPod: lastExitOf(etcdStatusOf(slot.pod)) ? slot.pod?.metadata.uid : undefined,
    };
    return record(change, `starting ${name}`, { ...grown, joining: invited });
  }
  return finishJoining(change, slot, peer, joining);
}

/** Adds the member once its pod has an address, and is out of the Service. */
function add(change: MembershipChange, { name, pod }: Member): Next {
  const { leader, statuses } = change.etcd;
  if (!leader) return NO_QUORUM;
  if (!pod?.status?.podIP || !isStanding(pod)) return wait(`waiting for ${name} to start`);
  const peerUrl = peerUrlOf(change.goal.values, name, advertisesTls(currentTls(change.live)));
  const hasLearners = statuses.every(({ version }) => !version.startsWith("3.3."));
  const status = `adding ${name} to etcd`;
  const hold = { milliseconds: PUBLISHING_MS, state: `${pod.metadata.uid} at ${pod.status.podIP}` };
  return (
    doing(status, serving(pod, false)) ??
    awaitOthers(change, name) ?? { action: "write", write: addingMember(leader, peerUrl, hasLearners), status, hold }
  );
}

/** Deletes the member's old claim. The member has left etcd and the others hold the quorum, so no data is lost. */
function dropClaim({ live, deletes }: MembershipChange, { pod }: Member, claim: Claim): Next {
  // An unscheduled pod does not block the claim's deletion, and will use the new claim.
  const writes = [...deletingClaims(deletes, live.disks, [claim]), ...(pod?.spec.nodeName ? deleting(PODS, pod) : [])];
  return doing(`replacing the claim ${claim.metadata.name}`, writes) ?? waitUntilGone(CLAIMS, claim);
}

function finishJoining(change: MembershipChange, { name, pod, claim }: Member, peer: Peer, joining: Joining): Next {
  const { etcd, goal, live } = change;
  const backsOff = pod && pod.metadata.uid === joining.waitingPod && !isRunning(pod) && !peer.hasStarted;
  const restart = backsOff ? doing(`starting ${name}`, deleting(PODS, pod)) : undefined;
  const keepingOut = pod && peer.isLearner ? firstOf(serving(pod, false)) : undefined;
  // Until the update that sets "Delete" has succeeded, the disk that takes over the data is kept like the others.
  const isKept = claim && goal.applied && !consents(goal.applied.values);
  const step = firstOf(isKept ? keepingDisks(live.disks, [claim]) : []) ?? restart ?? keepingOut ?? wake(pod);
  if (step) return step;
  if (!peer.hasStarted || !claim) return wait(`waiting for ${name} to start`);
  if (!etcd.leader) return NO_QUORUM;
  if (peer.isLearner) {
    // etcd refuses this until the learner has caught up. A learner that has stopped since must not get a vote.
    const answers = etcd.statuses.some(({ id, leader }) => id === peer.id && leader === etcd.leader?.id);
    const status = `waiting for ${name} to catch up`;
    return answers ? { action: "write", write: promotingMember(etcd.leader, peer), status } : wait(status);
  }
  if (!isHealthy(etcd, name)) return wait(`waiting for ${name} to be healthy`);
  const mark = annotating(CLAIMS, claim, { [HOLDS_DATA_MARK]: "true" });
  return (
    firstOf([...mark, ...(pod ? serving(pod, true) : [])]) ??
    record(change, `${name} has joined`, { joining: undefined })
  );
}
