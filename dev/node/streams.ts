// The kubelet's endpoints that the API server calls for `pods/portforward`, `pods/attach` and a shell's `pods/log`.
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import { type AddressInfo, connect } from "node:net";
import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { createAuthority } from "../sandbox/certificates";
import { acceptChannels, refuseUpgrade, Tunnel } from "../tunnel";
import type { ClusterView, Container } from "../view";
import type { Kubelet } from "./kubelet";
import type { Network } from "./network";

const [STDIN, STDOUT, STDERR, STATUS] = [0, 1, 2, 3];

/** Listens on the node's address, and gives the port. */
export async function serveStreams(cluster: ClusterView, network: Network, kubelet: Kubelet): Promise<number> {
  // A kubelet signs its own certificate by default, and by default the API server does not check it.
  const server = createServer(await createAuthority(), ({ url = "" }, response) => {
    const [, verb, namespace, name, container = ""] = new URL(url, "https://node").pathname.split("/");
    const pod = verb === "containerLogs" ? cluster.pods.get(name, namespace) : undefined;
    const log = pod && kubelet.containerOf(pod, container)?.log;
    response.writeHead(log === undefined ? 404 : 200).end(log);
  });
  server.on("upgrade", (incoming: IncomingMessage, socket: Duplex) => {
    socket.on("error", () => {});
    const { pathname, searchParams } = new URL(incoming.url ?? "", "https://node");
    const [, verb, namespace, name, containerName = ""] = pathname.split("/");
    const pod = cluster.pods.get(name, namespace);
    if (!pod) return refuseUpgrade(socket, 404, {}, "pod does not exist");
    if (verb === "attach") {
      const { container, process } = kubelet.containerOf(pod, containerName) ?? {};
      if (!container || !process) return refuseUpgrade(socket, 500, {}, `container not found ("${containerName}")`);
      return void acceptChannels(incoming, socket, (client) => attach(client, container, process, searchParams));
    }
    if (verb !== "portForward") return refuseUpgrade(socket, 404, {}, "the stand-in node has no such endpoint");
    const port = Number(searchParams.get("port"));
    void Tunnel.accept(incoming, socket, port).then((tunnel) =>
      forward(tunnel, network.addressOf(pod), port).catch((error: Error) =>
        tunnel.fail(`error forwarding port ${port} to pod ${name}, uid ${pod.metadata?.uid}: ${error.message}`),
      ),
    );
  });
  await once(server.listen(0, network.nodeAddress), "listening");
  return (server.address() as AddressInfo).port;
}

async function forward(tunnel: Tunnel, host: string, port: number): Promise<void> {
  const target = connect({ host, port, noDelay: true });
  await once(target, "connect");
  target.on("error", () => tunnel.end());
  if (tunnel.destroyed) return void target.destroy();
  tunnel.on("close", () => target.destroySoon());
  tunnel.pipe(target).pipe(tunnel);
}

function attach(client: WebSocket, { stdinOnce }: Container, child: ChildProcess, query: URLSearchParams): void {
  const send = (channel: number, data: Buffer | string): void =>
    client.send(Buffer.concat([Buffer.of(channel), Buffer.from(data)]));
  const outputs = [
    { channel: STDOUT, stream: child.stdout, key: "output" },
    { channel: STDERR, stream: child.stderr, key: "error" },
  ].filter(({ key }) => query.get(key) === "1");
  // A kubelet greets with an empty message on the first channel that it writes to.
  send(outputs[0]?.channel ?? STATUS, "");
  for (const { channel, stream } of outputs) stream?.on("data", (chunk: Buffer) => send(channel, chunk));

  const stdin = query.get("input") === "1" ? child.stdin : null;
  stdin?.on("drain", () => client.resume());
  client.on("message", (message: Buffer) => {
    if (message[0] === STDIN && stdin?.writable && !stdin.write(message.subarray(1))) client.pause();
  });
  client.on("error", () => {}).on("close", () => stdinOnce && stdin?.end());
  child.on("close", () => {
    send(STATUS, JSON.stringify({ metadata: {}, status: "Success" }));
    client.resume();
    client.close();
  });
}
