import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { Kube } from "../kube";
import { hasLabels, NODE_NAME, type Pod } from "./cluster";

const NODE_PORT = 10255;
const BLOCKS = 200;
const OWN_HOSTS = ["0.0.0.0", "127.0.0.1", "localhost", "[::]", "[::1]"];
/** The host of a URL, or of a bare `host:port`. */
const HOST = /(?<=:\/\/)(\[[^\]]*\]|[^:/,]+)|(?<=^|[=,])[\w.-]+(?=:\d+(,|$))/g;

/** Gives each pod name an address in a block 127.N.0.0/16 that no other sandbox on this machine uses. */
export class Network {
  private readonly addresses = new Map<string, string>();
  /** The host name that each `address:port` was last written as. */
  private readonly names = new Map<string, string>();

  private constructor(
    private readonly kube: Kube,
    private readonly prefix: string,
  ) {}

  /** Listening on a block's first address reserves the block. The listener also answers `podAddress`. */
  static async reserve(kube: Kube): Promise<Network> {
    const first = randomInt(BLOCKS);
    for (let step = 0; step < BLOCKS; step++) {
      const network = new Network(kube, `127.${20 + ((first + step) % BLOCKS)}.`);
      const server = createServer((request, response) => response.end(network.allocate(request.url ?? "")));
      try {
        await once(server.listen(NODE_PORT, network.nodeAddress), "listening");
        return network;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") break;
      }
    }
    throw new Error("Cannot listen on an address in 127.0.0.0/8 besides 127.0.0.1. The stand-in node needs Linux.");
  }

  get nodeAddress(): string {
    return `${this.prefix}0.1`;
  }

  addressOf(pod: Pod): string {
    return this.allocate(`/${pod.metadata?.namespace}/${hostnameOf(pod)}`);
  }

  /** Replaces each host in `text` by its address as `pod` sees it. Throws for a host that the cluster does not have. */
  async mapHosts(text: string, pod: Pod): Promise<string> {
    const resolved = new Map<string, string>();
    for (const { 0: host, index } of text.matchAll(HOST)) {
      const address = await this.resolve(host, pod);
      resolved.set(host, address);
      const port = /^:\d+/.exec(text.slice(index + host.length));
      if (port && host !== address && !OWN_HOSTS.includes(host)) this.names.set(address + port[0], host);
    }
    return text.replace(HOST, (host) => resolved.get(host) ?? host);
  }

  /** Undoes `mapHosts` for the URLs in `text`. */
  restoreHosts(text: string): string {
    return text.replace(/(?<=:\/\/)([\d.]+)(:\d+)/g, (both, address, port) => (this.names.get(both) ?? address) + port);
  }

  private async resolve(host: string, pod: Pod): Promise<string> {
    if (OWN_HOSTS.includes(host) || host === hostnameOf(pod)) return this.addressOf(pod);
    if ([...this.addresses.values()].includes(host)) return host;
    const own = pod.metadata?.namespace;
    const labels = host.replace(/\.svc(\.cluster\.local\.?)?$/, "").split(".");
    const [first = "", second, third] = labels;
    if (second && labels.length <= 3) {
      const namespace = third ?? own;
      const spec = (await this.kube.find("Service", second, namespace))?.spec;
      const isSelf = first === hostnameOf(pod) && namespace === own;
      const isPublished =
        !isSelf || (pod.spec?.subdomain === second && hasLabels(pod.metadata?.labels, spec?.selector));
      if (spec?.clusterIP === "None" && isPublished) return this.allocate(`/${namespace}/${first}`);
    }
    if (labels.length <= 2 && (await this.kube.find("Service", first, second ?? own))) {
      return this.allocate(`/${second ?? own}/services/${first}`);
    }
    throw new Error(`lookup ${host}: no such host`);
  }

  private allocate(key: string): string {
    const next = this.addresses.size;
    const address = this.addresses.get(key) ?? `${this.prefix}${1 + Math.floor(next / 250)}.${1 + (next % 250)}`;
    this.addresses.set(key, address);
    return address;
  }
}

function hostnameOf(pod: Pod): string {
  return pod.spec?.hostname ?? pod.metadata?.name ?? "";
}

/** Asks the running node which address a pod of this name has, or will have once it exists. */
export async function podAddress(kube: Kube, name: string, namespace: string): Promise<string> {
  const node = await kube.get("Node", NODE_NAME);
  const response = await fetch(`http://${node.status?.addresses?.[0]?.address}:${NODE_PORT}/${namespace}/${name}`);
  return response.text();
}
