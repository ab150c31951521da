// Asks the members about themselves, through the API server's port-forward.

import type { Permission } from "../../core/plan";
import type { ReadApi } from "../../core/reader";
import { Forbidden, PodFailed, PodRefused, PodUnreachable } from "../../kube/errors";
import { PODS, type Pod } from "../../kube/objects";
import { isReady } from "../../kube/pods";
import { itemsOf, type Json, type JsonObject, member } from "../../util/json";
import { getAt } from "../../util/path";
import type { Alarm, EtcdView, MemberStatus, Peer } from "./calls";
import { contactsOf } from "./identity";
import { type Login, logIn, ROOT, readPassword } from "./login";
import { isRunning } from "./pod";
import { ask, type Contact, NOTHING, requestTo, TIMEOUT_MS, unlessUnreachable } from "./request";

export const AUTH_ADVICE =
  "If etcd's authentication is on, an EtcdLockserver needs rootPassword or users, and `pulumi up --refresh` issues any certificate that is missing. For an operator's etcd, run `etcdctl auth disable` for as long as the operation takes.";

/**
 * Undefined if the credentials may not forward ports, or may not read the Secrets that it takes. A member that does
 * not answer just has no status.
 */
export function observeEtcd(api: ReadApi, pods: readonly Pod[], login: Login = {}): Promise<EtcdView | undefined> {
  return observeThrough(api, async () => {
    const contacts = await contactsOf(api, pods.filter(isRunning), login.hasCertificate);
    const needsPassword = login.password && contacts.some(({ user }) => !user) ? login.password : undefined;
    const password = needsPassword && (await readPassword(api, pods[0]?.metadata.namespace, needsPassword));
    return password ? withToken(api, contacts, ROOT, password) : contacts;
  });
}

/** Those who cannot log in for lack of a quorum are left out, because their refusal would mislead. */
export async function withToken(
  api: ReadApi,
  contacts: readonly Contact[],
  name: string,
  password: string,
): Promise<Contact[]> {
  const byReadiness = contacts.toSorted((a, b) => Number(isReady(b.pod)) - Number(isReady(a.pod)));
  const token = await logIn(api, byReadiness, name, password);
  return contacts.flatMap((contact) =>
    contact.user ? contact : token === undefined ? [] : { ...contact, user: { token } },
  );
}

export async function observeThrough(
  api: ReadApi,
  connect: () => Promise<readonly Contact[]>,
): Promise<EtcdView | undefined> {
  try {
    const contacts = await connect();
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
    source && unlessUnreachable(ask(api, source, "/cluster/member/list")),
    // Older releases tell anybody their status, so only this shows that they would refuse a change.
    claimant && unlessUnreachable(askAsRoot(api, claimant)),
  ]);
  return {
    statuses,
    leader: alarms && list ? claimant : undefined,
    peers: list && itemsOf(list.members).map(peerOf),
    alarms: itemsOf(alarms?.alarms).map(alarmOf),
  };
}

/** A read of keys would also fail for a token that is not from the present revision of etcd's users. */
function askAsRoot(api: ReadApi, contact: Contact): Promise<JsonObject> {
  return contact.user ? ask(api, contact, "/auth/role/list") : ask(api, contact, "/kv/range", NOTHING);
}

function alarmsOf(api: ReadApi, status: MemberStatus): Promise<JsonObject | undefined> {
  return unlessUnreachable(ask(api, status, "/maintenance/alarm", { action: "GET" }));
}

function statusOf(api: ReadApi, contact: Contact): Promise<MemberStatus | undefined> {
  const isOld = contact.pod.spec.containers.some(({ name, image }) => name === "etcd" && /:v?3\.3\./.test(image ?? ""));
  const [likely, other] = isOld ? ["/v3beta", "/v3"] : ["/v3", "/v3beta"];
  const status = statusAt(api, { ...contact, prefix: likely }).catch((error: unknown) => {
    // 3.4 serves both, and an image's tag need not tell its version.
    if (error instanceof PodFailed) return statusAt(api, { ...contact, prefix: other });
    // One lost answer must not refuse a change. The second try is short, because the member's node may be dead.
    if (error instanceof PodUnreachable && isReady(contact.pod))
      return statusAt(api, { ...contact, prefix: likely }, TIMEOUT_MS.other);
    throw error;
  });
  return unlessUnreachable(status);
}

async function statusAt(api: ReadApi, contact: Contact, timeoutMs?: number): Promise<MemberStatus> {
  const status = await api.postToPod(contact.pod, requestTo(contact, "/maintenance/status", {}, timeoutMs));
  return {
    ...contact,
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
