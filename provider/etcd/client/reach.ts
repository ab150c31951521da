// Finds out which of its peers each member reaches. No call tells that, only the metrics and the log.

import type { ReadApi } from "../../core/reader";
import type { Pod } from "../../kube/objects";
import type { EtcdView, MemberStatus } from "./calls";
import type { Login } from "./login";
import { observeEtcd } from "./observe";
import { hasJustStarted } from "./pod";
import { pageOf, unlessUnreachable } from "./request";

/** Twice the time for which DNS usually keeps a pod's old address. */
const DNS_CACHE_MS = 60_000;
const ACTIVE_PEER = /^etcd_network_active_peers\{.*Remote="([\da-f]+)".*\} (\S+)$/gm;
/** The stream that a member has dialled itself, in the log's plain format and in JSON. */
const STREAM_EVENTS = [
  /(established|lost) \w+ TCP streaming connection with peer ([\da-f]+) \(stream Message reader\)/,
  /"(established|lost) TCP streaming .*"stream-reader-type":"stream Message".*"remote-peer-id":"([\da-f]+)"/,
];
const LOG_LINES = "5000";

/** Like `observeEtcd`, with `reaches` for each member. */
export async function observeWithLinks(
  api: ReadApi,
  pods: readonly Pod[],
  login?: Login,
  now = Date.now(),
): Promise<EtcdView | undefined> {
  const view = await observeEtcd(api, pods, login);
  if (!view?.leader || view.peers?.length === 1) return view;
  const told = await Promise.all(
    view.statuses.map(async (status) => ({ ...status, reaches: await activePeersOf(api, status) })),
  );
  // A late failure to dial a peer's old address marks that peer inactive for good, although they are connected. So once
  // DNS has caught up with a peer, its own word for the link counts too, and failing that the member's log.
  const settled = told.filter(({ pod }) => !hasJustStarted(pod, now, DNS_CACHE_MS));
  const corrected = async (status: MemberStatus): Promise<MemberStatus> => {
    if (!status.reaches) return status;
    const callers = settled.filter(({ reaches }) => reaches?.includes(status.id));
    const reaches = [...status.reaches, ...callers.map(({ id }) => id)];
    const missed = settled.filter(({ id }) => id !== status.id && !reaches.includes(id));
    const streams = missed.length > 0 ? await openStreamsOf(api, status.pod) : [];
    return { ...status, reaches: [...reaches, ...missed.map(({ id }) => id).filter((id) => streams.includes(id))] };
  };
  const statuses = await Promise.all(told.map(corrected));
  return { ...view, statuses, leader: statuses.find(({ pod }) => pod === view.leader?.pod) };
}

const fromHex = (id = "0"): string => BigInt(`0x${id}`).toString();

async function activePeersOf(api: ReadApi, status: MemberStatus): Promise<string[] | undefined> {
  const page = await unlessUnreachable(api.askPod(status.pod, pageOf(status, "/metrics")));
  if (!page) return [];
  const series = [...page.text.matchAll(ACTIVE_PEER)];
  if (series.length === 0) return undefined;
  return series.flatMap(([, id, active]) => (Number(active) > 0 ? fromHex(id) : []));
}

/** A stream has heartbeats, so etcd logs its loss within seconds. */
async function openStreamsOf(api: ReadApi, pod: Pod): Promise<string[]> {
  const log = await api.readLog(pod, { container: "etcd", tailLines: LOG_LINES });
  const lines = typeof log === "object" ? log.text.split("\n") : [];
  const events = lines.flatMap((line) => STREAM_EVENTS.map((event) => event.exec(line))).filter((one) => one !== null);
  const last = new Map(events.map(([, event, id]) => [fromHex(id), event]));
  return [...last].flatMap(([id, event]) => (event === "established" ? id : []));
}
