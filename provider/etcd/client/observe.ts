// Asks the members about themselves, through the API server's port-forward.

import type { Permission } from "../../core/plan";
import type { PodCall, ReadApi } from "../../core/reader";
import { Forbidden, PodFailed, PodRefused, PodUnreachable } from "../../kube/errors";
import { PODS, type Pod } from "../../kube/objects";
import { isReady } from "../../kube/pods";
import { itemsOf, type Json, type JsonObject, member } from "../../util/json";
import { getAt } from "../../util/path";
import type { Alarm, EtcdView, MemberStatus, Peer } from "./calls";
import { type Contact, contactsOf } from "./identity";
import { CLIENT_PORT, hasJustStarted, isRunning } from "./pod";

/** A Ready member is expected to answer, so it gets the time that a slow route or an election takes. */
const TIMEOUT_MS = { ready: 15_000, other: 3000 };

export const AUTH_ADVICE =
  "This package has no user of etcd's. If etcd's authentication is on, run `etcdctl auth disable` for as long as the operation takes.";

/** Twice the time for which DNS usually keeps a pod's old address. */
const DNS_CACHE_MS = 60_000;
const ACTIVE_PEER = /^etcd_network_active_peers\{.*Remote="([\da-f]+)".*\} (\S+)$/gm;

/** A read that returns no key, and does not go through Raft. */
const NOTHING = { key: btoa("\0"), count_only: true, serializable: true };

/**
 * Undefined if the credentials may not forward ports, or may not read the Secret that TLS needs. A member that does
 * not answer just has no status.
 */
export async function observeEtcd(api: ReadApi, pods: readonly Pod[]): Promise<EtcdView | undefined> {
  try {
    const contacts = await contactsOf(api, pods.filter(isRunning));
    const view = await look(api, contacts);
    // Reading the alarms goes through Raft, so it waits for a running election. If it succeeds, ask again for the
    // leader.
    const witness = view.leader ? undefined : view.statuses.find(({ pod }) => isReady(pod));
    return witness && (await alarmsOf(api, witness)) ? await look(api, contacts) : view;
  } catch (error) {
    if (error instanceof Forbidden) return undefined;
    if (error instanceof PodRefused) return { statuses: [], alarms: [], refusal: error.message };
    throw error;
  }
}

/** Like `observeEtcd`, and it also asks each member which of its peers it reaches. Only its metrics tell that. */
export async function observeWithLinks(
  api: ReadApi,
  pods: readonly Pod[],
  now = Date.now(),
): Promise<EtcdView | undefined> {
  const view = await observeEtcd(api, pods);
  if (!view?.leader || view.peers?.length === 1) return view;
  const told = await Promise.all(
    view.statuses.map(async (status) => ({ ...status, reaches: await peersOf(api, status) })),
  );
  // A late failure to dial a peer's old address marks that peer inactive for good, although they are connected. So once
  // DNS has caught up with a peer, its own word for the link counts too.
  const settled = told.filter(({ pod }) => !hasJustStarted(pod, now, DNS_CACHE_MS));
  const statuses = told.map((status) => {
    const callers = settled.filter(({ reaches }) => reaches?.includes(status.id)).map(({ id }) => id);
    return { ...status, reaches: status.reaches?.concat(callers) };
  });
  return { ...view, statuses, leader: statuses.find(({ pod }) => pod === view.leader?.pod) };
}

async function peersOf(api: ReadApi, contact: Contact): Promise<string[] | undefined> {
  const page = await unlessUnreachable(api.askPod(contact.pod, requestTo(contact, "/metrics")));
  if (!page) return [];
  const series = [...page.text.matchAll(ACTIVE_PEER)];
  if (series.length === 0) return undefined;
  return series.flatMap(([, id, active]) => (Number(active) > 0 ? BigInt(`0x${id}`).toString() : []));
}

export function explainRefusal(label: string, words: string): string {
  return `${label} runs, but refuses our requests. ${words.replace(/\.?$/, ".")} ${AUTH_ADVICE}`;
}

async function look(api: ReadApi, contacts: readonly Contact[]): Promise<EtcdView> {
  const answers = await Promise.all(contacts.map((contact) => statusOf(api, contact)));
  const statuses = answers.filter((status) => status !== undefined);
  const followers = ({ id }: MemberStatus): number => statuses.filter(({ leader }) => leader === id).length;
  const [claimant] = statuses.filter(({ id, leader }) => id === leader).sort((a, b) => followers(b) - followers(a));
  // Alarms are read through Raft, so an answer proves that there is a quorum. It also brings the member list up to
  // date.
  const alarms = claimant && (await alarmsOf(api, claimant));
  const source = claimant ?? statuses[0];
  const [list] = await Promise.all([
    source && ask(api, source, `${source.prefix}/cluster/member/list`),
    // Older releases tell anybody their status, so only this shows that they would refuse a change.
    claimant && ask(api, claimant, `${claimant.prefix}/kv/range`, NOTHING),
  ]);
  return {
    statuses,
    leader: alarms && list ? claimant : undefined,
    peers: list && itemsOf(list.members).map(peerOf),
    alarms: itemsOf(alarms?.alarms).map(alarmOf),
  };
}

function alarmsOf(api: ReadApi, status: MemberStatus): Promise<JsonObject | undefined> {
  return ask(api, status, `${status.prefix}/maintenance/alarm`, { action: "GET" });
}

function requestTo({ pod, tls }: Contact, path: string, body: JsonObject = {}): PodCall {
  return { port: CLIENT_PORT, path, body, tls, timeoutMs: isReady(pod) ? TIMEOUT_MS.ready : TIMEOUT_MS.other };
}

function unlessUnreachable<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: unknown) => {
    if (error instanceof PodUnreachable) return undefined;
    throw error;
  });
}

function ask(api: ReadApi, contact: Contact, path: string, body?: JsonObject): Promise<JsonObject | undefined> {
  return unlessUnreachable(api.postToPod(contact.pod, requestTo(contact, path, body)));
}

function statusOf(api: ReadApi, contact: Contact): Promise<MemberStatus | undefined> {
  const isOld = contact.pod.spec.containers.some(({ name, image }) => name === "etcd" && /:v?3\.3\./.test(image ?? ""));
  const [likely, other] = isOld ? ["/v3beta", "/v3"] : ["/v3", "/v3beta"];
  const status = statusAt(api, contact, likely).catch((error: unknown) => {
    // 3.4 serves both, and an image's tag need not tell its version.
    if (error instanceof PodFailed) return statusAt(api, contact, other);
    // One lost answer must not refuse a change. The second try is short, because the member's node may be dead.
    if (error instanceof PodUnreachable && isReady(contact.pod))
      return statusAt(api, contact, likely, { timeoutMs: TIMEOUT_MS.other });
    throw error;
  });
  return unlessUnreachable(status);
}

async function statusAt(
  api: ReadApi,
  contact: Contact,
  prefix: string,
  call?: Partial<PodCall>,
): Promise<MemberStatus> {
  const status = await api.postToPod(contact.pod, { ...requestTo(contact, `${prefix}/maintenance/status`), ...call });
  return {
    ...contact,
    prefix,
    id: String(getAt(status, "header.member_id")),
    clusterId: String(getAt(status, "header.cluster_id")),
    leader: status.leader && status.leader !== "0" ? String(status.leader) : undefined,
    version: String(status.version),
    revision: String(getAt(status, "header.revision")),
    dbSize: BigInt(String(status.dbSize ?? 0)),
    dbSizeInUse: status.dbSizeInUse ? BigInt(String(status.dbSizeInUse)) : undefined,
  };
}

function peerOf(entry: Json): Peer {
  const url = String(itemsOf(member(entry, "peerURLs"))[0]);
  return {
    id: String(member(entry, "ID")),
    name: /\/\/([^.:]*)/.exec(url)?.[1] ?? url,
    url,
    isLearner: member(entry, "isLearner") === true,
    hasStarted: itemsOf(member(entry, "clientURLs")).length > 0,
  };
}

function alarmOf(entry: Json): Alarm {
  return { memberId: String(member(entry, "memberID") ?? "0"), type: String(member(entry, "alarm")) };
}

/** A WebSocket starts as a GET. Newer servers ask for "create" as well. */
export const ASKING_ETCD: Permission = { type: PODS, subresource: "portforward", verbs: ["get", "create"] };
