// The kubelet's port-forward endpoint, which the API server calls for `pods/portforward`.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import { type AddressInfo, connect } from "node:net";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { createAuthority } from "../sandbox/certificates";
import { refuseUpgrade, relayHttp, Tunnel } from "../tunnel";
import type { Cluster, Pod } from "./cluster";
import type { Network } from "./network";

const MEMBER_CALL = /^\/v3(alpha|beta)?\/cluster\/member\//;

/** Listens on the node's address, and gives the port. */
export async function servePortForward(cluster: Cluster, network: Network): Promise<number> {
  // A kubelet signs its own certificate by default, and by default the API server does not check it.
  const server = createServer(await createAuthority(), (_request, response) => response.writeHead(404).end());
  server.on("upgrade", (incoming: IncomingMessage, socket: Duplex) => {
    socket.on("error", () => {});
    const { pathname, searchParams } = new URL(incoming.url ?? "", "https://node");
    const [, namespace, name] = /^\/portForward\/([^/]+)\/([^/]+)$/.exec(pathname) ?? [];
    const pod = cluster.pods.get(name, namespace);
    if (!pod) return refuseUpgrade(socket, 404, {}, "pod does not exist");
    const port = Number(searchParams.get("port"));
    void Tunnel.accept(incoming, socket, port).then((tunnel) =>
      forward(tunnel, network, pod, port).catch((error: Error) =>
        tunnel.fail(`error forwarding port ${port} to pod ${name}, uid ${pod.metadata?.uid}: ${error.message}`),
      ),
    );
  });
  await once(server.listen(0, network.nodeAddress), "listening");
  return (server.address() as AddressInfo).port;
}

async function forward(tunnel: Tunnel, network: Network, pod: Pod, port: number): Promise<void> {
  const target = connect({ host: network.addressOf(pod), port, noDelay: true });
  await once(target, "connect");
  target.on("error", () => {});
  relayHttp(tunnel, target, async (incoming, response, send) => {
    const written = await text(incoming);
    if (!MEMBER_CALL.test(incoming.url ?? "")) {
      const { status, headers, body } = await send(written);
      return void response.writeHead(status, headers).end(body);
    }
    // etcd knows its peers by address here, while its clients know them by name.
    const mapped = await network.mapHosts(written, pod).catch((error: Error) => error);
    if (mapped instanceof Error) return tunnel.fail(mapped.message);
    const { status, headers, body } = await send(mapped);
    response.writeHead(status, headers).end(network.restoreHosts(body.toString()));
  });
}
