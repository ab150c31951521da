import type { Agent } from "node:http";
import { BlockList, isIP, type Socket } from "node:net";
import type { ConnectionOptions } from "node:tls";
import type { JsonObject } from "../util/json";
import { Unreachable } from "./errors";

const SCHEMES = /^(https?|socks(4a?|5h?)?):$/;
const NEVER_PROXIED = ["127.0.0.0/8", "::1"];

/** The proxy that kubectl would use for a kubeconfig's cluster: its `proxy-url`, or else the environment's. */
export function proxyFor(cluster: JsonObject, env: NodeJS.ProcessEnv): URL | undefined {
  if (cluster["proxy-url"]) return parseProxy(String(cluster["proxy-url"]), "The kubeconfig's proxy-url");
  const server = new URL(String(cluster.server));
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const address = env[variable] || env[variable.toLowerCase()];
  if (!address || isExempt(server, env.NO_PROXY || env.no_proxy || "")) return undefined;
  return parseProxy(address.includes("://") ? address : `http://${address}`, variable);
}

function parseProxy(address: string, source: string): URL {
  if (URL.canParse(address) && SCHEMES.test(new URL(address).protocol)) return new URL(address);
  // The address may hold a password, so the message does not repeat it.
  throw new Unreachable(`${source} is not a proxy's URL. Give one that starts with http://, https:// or socks5://.`);
}

/** Go's rules for NO_PROXY. The npm packages that read it know neither CIDR ranges nor that loopback is exempt. */
function isExempt(server: URL, noProxy: string): boolean {
  const host = hostOf(server);
  const port = server.port || (server.protocol === "https:" ? "443" : "80");
  if (host === "localhost") return true;
  return [...NEVER_PROXIED, ...noProxy.toLowerCase().split(",")].some((text) => {
    const entry = text.trim();
    if (entry === "*") return true;
    const [, name = entry, onlyPort = port] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
    return name !== "" && onlyPort === port && (isIP(host) ? isInRange(host, name) : isInDomain(host, name));
  });
}

function isInRange(ip: string, range: string): boolean {
  const [, network = range, bits] = /^(.+)\/(\d+)$/.exec(range) ?? [];
  const [family, width] = isIP(ip) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  if (isIP(network) !== isIP(ip) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits ?? width), family);
  return list.check(ip, family);
}

/** `example.com` covers itself and its subdomains. `.example.com` and `*.example.com` cover only the subdomains. */
function isInDomain(host: string, domain: string): boolean {
  return host === domain || host.endsWith(`.${domain.replace(/^\*?\./, "")}`);
}

/** The host name, or the IP address without the brackets that a URL puts around IPv6. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

/** An agent that reaches `server` through `proxy`. `proxyTls` is for the connection to an https:// proxy itself. */
export async function proxyAgent(
  proxy: URL,
  server: URL,
  proxyTls: ConnectionOptions,
  timeoutMs: number,
): Promise<Agent> {
  if (proxy.protocol.startsWith("socks")) {
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // With socks5://, Go lets the proxy resolve the server's name. The library calls that socks5h://.
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"), { keepAlive: true });
  }
  const options = { ...proxyTls, keepAlive: true };
  if (server.protocol === "http:") return new (await import("http-proxy-agent")).HttpProxyAgent(proxy.href, options);
  const { HttpsProxyAgent } = await import("https-proxy-agent");
  // The library waits for ever for the answer to CONNECT, and the open socket would keep the process from ending.
  class TunnelAgent extends HttpsProxyAgent<string> {
    override connect(...args: Parameters<InstanceType<typeof HttpsProxyAgent>["connect"]>): Promise<Socket> {
      const giveUp = new AbortController();
      const timer = setTimeout(() => giveUp.abort(), timeoutMs);
      Object.assign(this.connectOpts, { signal: giveUp.signal });
      return super.connect(...args).finally(() => clearTimeout(timer));
    }
  }
  return new TunnelAgent(proxy.href, options);
}
