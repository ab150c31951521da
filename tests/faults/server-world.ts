// The sandbox's real API server, with faults from a loopback proxy.
import { FaultProxy, type ProxiedRequest } from "../../dev/proxy";
import { Connection, RequestTimeout } from "../../provider/kube/connection";
import { PodUnreachable } from "../../provider/kube/errors";
import { type Clock, systemClock } from "../../provider/util/clock";
import { eventually, kube, sandbox } from "../support/cluster";
import { Driver } from "../support/driver";
import { Etcd } from "../support/etcd";
import { Lockserver } from "../support/lockserver";
import { startOperators } from "../support/operators";
import { through } from "../support/relay";
import { credentialsIn, ctl } from "../support/tls";
import type { Judge, Keys, Line, World } from "../support/world";

const connectTo = (KUBECONFIG: string) => Connection.open({}, { KUBECONFIG });

// TLS handshakes would cost more than all else in a case, so connections and proxies are used again.
let direct: Promise<Connection>;
const idle: { proxy: FaultProxy; connection: Connection }[] = [];

export const server: World = {
  kube,
  eventually,
  startOperators,
  keysOf,
  openLine,
  stack(from, env) {
    // Time must not go back after a run whose pauses were skipped.
    const clock = { ...systemClock, now: from?.platform?.clock.now ?? systemClock.now };
    const platform = { clock, connect: () => (direct ??= connectTo(sandbox.kubeconfig)) };
    return new Driver({ sandbox, platform, env, project: from?.project, entries: from?.entries });
  },
};

export async function stopProxies() {
  await Promise.all(idle.splice(0).map(({ proxy }) => proxy.stop()));
}

async function keysOf(pods: any[]): Promise<Keys> {
  const { namespace } = pods[0].metadata;
  if (!(await kube.find("Secret", "topo-client-tls", namespace)))
    return new Etcd(pods.map((pod) => `${pod.status.podIP}:2379`));
  const lockserver = new Lockserver(namespace, {});
  const run = (...args: string[]) => eventually(async () => ctl(lockserver, await credentialsIn(lockserver), ...args));
  return { put: (key, value) => run("put", key, value), get: (key) => run("get", "--print-value-only", key) };
}

async function startProxy() {
  const proxy = await FaultProxy.start(sandbox);
  return { proxy, connection: await connectTo(proxy.kubeconfig) };
}

/** Whether a request at the proxy is the provider's one for `path`, or opens the tunnel for it. */
function isSentAs(path: string, { path: seen, query }: ProxiedRequest) {
  if (query.has("ports")) return path.startsWith(seen.slice(seen.indexOf("/pods/")));
  return path === (query.size > 0 ? `${seen}?${query}` : seen);
}

async function openLine(judge: Judge): Promise<Line> {
  const { proxy, connection } = idle.pop() ?? (await startProxy());
  const underWay = new Map<Promise<unknown>, { path: string; expire(): void }>();
  let [isFaulty, hasHeld, aheadMs] = [false, false, 0];

  proxy.reset();
  proxy.intercept = async (request) => {
    const verdict = await judge(request);
    isFaulty = verdict !== "forward";
    if (verdict !== "hold") return verdict;
    // Only a held request runs out of time. A short timeout for all would also strike those that a busy machine delays.
    hasHeld = true;
    const held = [...underWay.values()].find(({ path }) => isSentAs(path, request));
    held?.expire();
    // A real timeout closes the socket or the tunnel, of which there are too few for all later tries.
    return held || request.query.has("ports") ? "drop" : verdict;
  };

  const transport = through(connection, (request, send) => {
    const sent = send();
    return new Promise((resolve, reject) => {
      const Timeout = request.path.startsWith("/pods/") ? PodUnreachable : RequestTimeout;
      const expire = () => {
        underWay.delete(sent);
        reject(new Timeout("no answer within its time"));
      };
      underWay.set(sent, { path: request.path, expire });
      sent
        .then((response) => {
          isFaulty ||= response.status === 409;
          resolve(response);
        }, reject)
        .finally(() => underWay.delete(sent));
    });
  });

  // A pause after a fault or a conflict passes at once. A wait for a real controller has to be a real one.
  const clock: Clock = {
    now: () => Date.now() + aheadMs,
    async sleep(milliseconds) {
      if (isFaulty) aheadMs += milliseconds;
      else await systemClock.sleep(milliseconds);
    },
  };

  async function close() {
    await Promise.allSettled(underWay.keys());
    // Held requests still take up the connection's sockets.
    if (hasHeld || proxy.tunnels > 0) await proxy.stop();
    else idle.push({ proxy, connection });
  }
  return { transport, clock, close };
}
