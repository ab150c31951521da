// What etcd answers, and the calls that change something, as steps for the loop.
// Its JSON gateway writes 64-bit ids as decimal text, and they must stay text.

import type { Write } from "../../core/step";
import { PODS } from "../../kube/objects";
import type { JsonObject } from "../../util/json";
import type { Accounts } from "./accounts";
import type { CallName } from "./grpc";
import { type Contact, requestTo, TIMEOUT_MS } from "./request";

/** What a member says about itself. */
export interface MemberStatus extends Contact {
  id: string;
  clusterId: string;
  /** The member that it follows, if it has a leader. */
  leader?: string;
  version: string;
  revision: string;
  dbSize: bigint;
  /** What a defragmentation would keep. etcd 3.3 does not tell it. */
  dbSizeInUse?: bigint;
  /** The ids of the peers that it is connected to. Undefined if it was not asked, or does not say, as on 3.3. */
  reaches?: string[];
}

/** An entry of etcd's member list. */
export interface Peer {
  id: string;
  /** The first label of its peer URL. A member that has not started has no name of its own yet. */
  name: string;
  url: string;
  isLearner: boolean;
  hasStarted: boolean;
}

export interface Alarm {
  memberId: string;
  /** "NOSPACE" or "CORRUPT". */
  type: string;
}

/** What etcd itself says. */
export interface EtcdView {
  /** The status of each member that answers. */
  statuses: MemberStatus[];
  /** The leader, if it could commit a request just now. So there is a quorum exactly when this is set. */
  leader?: MemberStatus;
  peers?: Peer[];
  alarms: Alarm[];
  /** Read only for a lockserver that has users, or has had them. */
  accounts?: Accounts;
  /** etcd's own words, if it answers but does not accept our requests, as with its authentication on. */
  refusal?: string;
}

export function call(member: Contact, name: CallName, body: JsonObject, timeoutMs = TIMEOUT_MS.ready): Write {
  return { verb: "post", type: PODS, live: member.pod, ...requestTo(member, name, body, timeoutMs) };
}

export function addingMember(leader: MemberStatus, url: string, asLearner: boolean): Write {
  return call(leader, "/cluster/member/add", { peerURLs: [url], ...(asLearner && { isLearner: true }) });
}

export function promotingMember(leader: MemberStatus, { id }: Peer): Write {
  return call(leader, "/cluster/member/promote", { ID: id });
}

export function updatingMember(leader: MemberStatus, { id }: Peer, url: string): Write {
  return call(leader, "/cluster/member/update", { ID: id, peerURLs: [url] });
}

export function removingMember(leader: MemberStatus, { id }: Peer): Write {
  return call(leader, "/cluster/member/remove", { ID: id });
}

export function movingLeadership(leader: MemberStatus, to: MemberStatus): Write {
  return call(leader, "/maintenance/transfer-leadership", { targetID: to.id });
}

/** The timeout for compaction and defragmentation, which answer only after rewriting the whole database. */
const REWRITE_MS = 15 * 60_000;

export function compacting(leader: MemberStatus): Write {
  return call(leader, "/kv/compaction", { revision: leader.revision, physical: true }, REWRITE_MS);
}

export function defragmenting(member: MemberStatus): Write {
  return call(member, "/maintenance/defragment", {}, REWRITE_MS);
}

export function disarming(leader: MemberStatus, { memberId, type }: Alarm): Write {
  return call(leader, "/maintenance/alarm", { action: "DEACTIVATE", memberID: memberId, alarm: type });
}
