// The real operators, each confined to one namespace of the sandbox as its stand-in is. See docs/contributing/stand-ins.md.
// Each has the administrator's rights, and logs to a folder named `guest-NAMESPACE-…` in the sandbox's folder.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Agent, createServer, request } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { ignoreStatus, type Kind, type Kube, pathOf } from "../kube";
import type { SandboxInfo } from "../sandbox";
import { Guest, type GuestCommand } from "../sandbox/guest";
import { kubeconfigFor } from "../sandbox/kubeconfig";

export interface RealOperator {
  log(): string;
  stop(): Promise<void>;
}

export interface Placement {
  sandbox: SandboxInfo;
  kube: Kube;
  namespace: string;
}

/** It needs all of its CRDs. Outside a pod it elects no leader, and its only listener is for metrics. */
export async function startRealVitessOperator(
  program: string,
  place: Placement,
  args: string[] = [],
): Promise<RealOperator> {
  // Its pods name this class, which its own manifests bring.
  await place.kube.create("PriorityClass", { metadata: { name: "vitess" }, value: 1000 }).catch(ignoreStatus(409));
  const env = { KUBECONFIG: place.sandbox.kubeconfig, WATCH_NAMESPACE: place.namespace, OSDK_FORCE_RUN_MODE: "local" };
  return run({ program, args, env, listensEverywhere: true }, place, /Starting workers.*etcdlockserver-controller/);
}

/** Its metrics and its leader election are off by default, and it registers no webhook. */
export async function startRealEtcdOperator(program: string, place: Placement): Promise<RealOperator> {
  const view = await narrowView(place, "EtcdCluster");
  try {
    const command = { program, args: ["--health-probe-bind-address=0"], env: { KUBECONFIG: view.kubeconfig } };
    const operator = await run(command, place, /Starting workers/);
    return { ...operator, stop: () => operator.stop().finally(view.close) };
  } catch (error) {
    view.close();
    throw error;
  }
}

async function run(command: GuestCommand, place: Placement, started: RegExp): Promise<RealOperator> {
  const guest = await Guest.enter(place.sandbox, place.kube, place.namespace);
  try {
    const daemon = guest.start(command);
    await daemon.waitUntil(() => started.test(daemon.log()));
    return { log: () => daemon.log(), stop: () => guest.stop() };
  } catch (error) {
    await guest.stop();
    throw error;
  }
}

/** The etcd-io operator always watches every namespace. Through this proxy, it finds the kind in only one. */
async function narrowView(
  { sandbox, namespace }: Placement,
  kind: Kind,
): Promise<{ kubeconfig: string; close(): void }> {
  const agent = new Agent({ keepAlive: true, ca: sandbox.ca.cert });
  const proxy = createServer(sandbox.serving, (incoming, response) => {
    const { method, headers, url = "/" } = incoming;
    const path = url.replace(pathOf(kind), pathOf(kind, undefined, namespace));
    const upstream = request(sandbox.server, { method, path, headers, agent }, (answer) => {
      response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      answer.on("error", () => response.destroy()).pipe(response);
    });
    incoming.pipe(upstream.on("error", () => response.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const { port } = proxy.address() as AddressInfo;
  const kubeconfig = join(sandbox.dir, `operator-${port}.kubeconfig`);
  const config = kubeconfigFor({ server: `https://127.0.0.1:${port}`, ca: sandbox.ca }, { token: sandbox.token });
  writeFileSync(kubeconfig, JSON.stringify(config), { mode: 0o600 });
  return {
    kubeconfig,
    close() {
      proxy.close().closeAllConnections();
      agent.destroy();
    },
  };
}
