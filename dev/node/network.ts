import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { Kinds, Kube } from "../kube";
import { type ClusterView, hasLabels, type Pod } from "../view";
import { NODE_NAME } from "./identity";

export type Host = [name: string, address: string];
type Service = Kinds["Service"];

const NODE_PORT = 10255;
const BLOCKS = 200;
const ORDINALS = 10;
const OWN_HOSTS = ["0.0.0.0", "127.0.0.1", "localhost", "[::]", "[::1]"];
/** The host of a URL, or of a bare `host:port`. */
const HOST = /(?<=:\/\/)(\[[^\]]*\]|[^:/,]+)|(?<=^|[=,])[\w.-]+(?=:\d+(,|$))/g;

/** Gives each pod name an address in a block 127.N.0.0/16 that no other sandbox on this machine uses. */
export class Network {
  private readonly addresses = new Map<string, string>();

  private constructor(
    private readonly cluster: ClusterView,
    private readonly prefix: string,
  ) {}

  /** Listening on a block's first address reserves the block. The listener also answers the functions below. */
  static async reserve(cluster: ClusterView): Promise<Network> {
    const first = randomInt(BLOCKS);
    for (let step = 0; step < BLOCKS; step++) {
      const network = new Network(cluster, `127.${20 + ((first + step) % BLOCKS)}.`);
      const server = createServer((request, response) => response.end(network.answer(request.url ?? "")));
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

  /** Points `text`'s loopback and wildcard hosts at the pod's own address. */
  localise(text: string, pod: Pod): string {
    return text.replace(HOST, (host) => (OWN_HOSTS.includes(host) ? this.addressOf(pod) : host));
  }

  /** The address of each host name in `text`, as `pod` sees it. Throws for a host that the cluster does not have. */
  async hostsIn(text: string, pod: Pod): Promise<Host[]> {
    const known = [...this.addresses.values()];
    const names = [...text.matchAll(HOST)].map(([host]) => host).filter((host) => !known.includes(host));
    return Promise.all(names.map(async (name): Promise<Host> => [name, await this.resolve(name, pod)]));
  }

  /** Every name that the Services of the namespace give. */
  hostsAround(namespace: string | undefined): Host[] {
    const spellings = (name: string, address: string): Host[] =>
      ["", `.${namespace}`, `.${namespace}.svc`, `.${namespace}.svc.cluster.local`].map((end) => [name + end, address]);
    const services = this.cluster.services.all().filter(({ metadata }) => metadata?.namespace === namespace);
    return services.flatMap((service) => {
      const subdomain = service.metadata?.name ?? "";
      const members = this.podsOf(service).filter(({ spec }) => spec?.subdomain === subdomain);
      const hostnames = new Set(
        service.spec?.clusterIP === "None" ? members.map(hostnameOf).flatMap(withSiblings) : [],
      );
      return [
        ...spellings(subdomain, this.addressBehind(service)),
        ...[...hostnames].flatMap((host) => spellings(`${host}.${subdomain}`, this.allocate(`/${namespace}/${host}`))),
      ];
    });
  }

  /** `/NAMESPACE/POD` asks for an address, and `/NAMESPACE` for the names there. */
  private answer(path: string): string {
    const [, namespace, pod] = path.split("/");
    return pod ? this.allocate(path) : JSON.stringify(this.hostsAround(namespace));
  }

  private async resolve(host: string, pod: Pod): Promise<string> {
    const isAlias = pod.spec?.hostAliases?.some(
      ({ ip, hostnames }) => OWN_HOSTS.includes(ip) && hostnames?.includes(host),
    );
    if (isAlias || host === hostnameOf(pod)) return this.addressOf(pod);
    const { kube } = this.cluster;
    const own = pod.metadata?.namespace;
    const labels = host.replace(/\.svc(\.cluster\.local\.?)?$/, "").split(".");
    const [first = "", second, third] = labels;
    if (second && labels.length <= 3) {
      const namespace = third ?? own;
      const spec = (await kube.find("Service", second, namespace))?.spec;
      const isSelf = first === hostnameOf(pod) && namespace === own;
      const isPublished =
        !isSelf || (pod.spec?.subdomain === second && hasLabels(pod.metadata?.labels, spec?.selector));
      if (spec?.clusterIP === "None" && isPublished) return this.allocate(`/${namespace}/${first}`);
    }
    const service = labels.length <= 2 && (await kube.find("Service", first, second ?? own));
    if (service) return this.addressBehind(service);
    throw new Error(`lookup ${host}: no such host`);
  }

  private podsOf({ metadata, spec }: Service): Pod[] {
    if (!spec?.selector) return [];
    return this.cluster.pods
      .all()
      .filter(
        (pod) => pod.metadata?.namespace === metadata?.namespace && hasLabels(pod.metadata?.labels, spec.selector),
      );
  }

  /** One Ready pod of the Service, or else an address where nothing listens. */
  private addressBehind(service: Service): string {
    const ready = this.podsOf(service).find(
      ({ metadata, status }) =>
        !metadata?.deletionTimestamp &&
        status?.conditions?.some((one) => one.type === "Ready" && one.status === "True"),
    );
    return ready ? this.addressOf(ready) : this.allocate("/nowhere");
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

/** A member is added before its pod exists, and Go reads the hosts file again only after five seconds. */
function withSiblings(hostname: string): string[] {
  return [hostname, ...Array.from({ length: ORDINALS }, (_, ordinal) => hostname.replace(/-\d+$/, `-${ordinal}`))];
}

async function askNode(kube: Kube, path: string): Promise<string> {
  const node = await kube.get("Node", NODE_NAME);
  return (await fetch(`http://${node.status?.addresses?.[0]?.address}:${NODE_PORT}${path}`)).text();
}

/** Asks the running node which address a pod of this name has, or will have once it exists. */
export function podAddress(kube: Kube, name: string, namespace: string): Promise<string> {
  return askNode(kube, `/${namespace}/${name}`);
}

/** Asks the running node which names a pod of this namespace resolves. */
export async function namespaceHosts(kube: Kube, namespace: string): Promise<Host[]> {
  return JSON.parse(await askNode(kube, `/${namespace}`));
}
