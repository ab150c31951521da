// A loopback proxy in front of the sandbox's API server, which records requests and injects faults.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { Agent, createServer, type Server, request as send } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { WebSocket } from "ws";
import type { SandboxInfo } from "./sandbox";
import { kubeconfigFor } from "./sandbox/kubeconfig";
import { PROTOCOL, refuseUpgrade, relayHttp, Tunnel } from "./tunnel";

export interface ProxiedRequest {
  method: string;
  /** Inside a tunnel, the pod's path follows the tunnel's: `…/pods/NAME/portforward/v3/cluster/member/add`. */
  path: string;
  query: URLSearchParams;
  headers: IncomingMessage["headers"];
  body: string;
  /** It would change something: neither a read nor a dry run. */
  isWrite: boolean;
  /** The status that the real server gave, if the request got that far. */
  status?: number;
}

export interface Answer {
  status: number;
  headers?: OutgoingHttpHeaders;
  /** An object is sent as JSON. */
  body?: string | object;
}

/** "drop" closes the connection and "hold" never answers; with "-after", the server has acted first. */
export type Verdict = "forward" | "drop" | "drop-after" | "hold" | "hold-after" | Answer;

/** The request waits while this runs, so it can do something else first. No verdict means "forward". */
export type Interceptor = (request: ProxiedRequest) => Verdict | undefined | Promise<Verdict | undefined>;

/** An error in the API server's own format. */
export function statusAnswer(status: number, reason: string, headers?: OutgoingHttpHeaders): Answer {
  const body = { apiVersion: "v1", kind: "Status", status: "Failure", code: status, reason, message: "injected fault" };
  return { status, headers, body };
}

export class FaultProxy {
  intercept: Interceptor = () => "forward";
  requests: ProxiedRequest[] = [];
  connections = 0;
  private readonly listener: Server;
  private readonly agent: Agent;
  /** The listener no longer closes a connection that has asked for an upgrade. */
  private readonly upgraded = new Set<Duplex>();

  private constructor(private readonly sandbox: SandboxInfo) {
    this.agent = new Agent({ keepAlive: true, ca: sandbox.ca.cert });
    this.listener = createServer({ ...sandbox.serving, keepAliveTimeout: 0 }, (incoming, response) => {
      this.handle(incoming, response).catch(() => response.destroy());
    });
    this.listener.on("upgrade", (incoming: IncomingMessage, socket: Duplex) => {
      this.upgraded.add(socket);
      socket.on("error", () => {}).on("close", () => this.upgraded.delete(socket));
      this.handleUpgrade(incoming, socket).catch(() => socket.destroy());
    });
    this.listener.on("secureConnection", () => this.connections++);
  }

  /** It serves with the API server's own certificate, so clients take it for the same cluster. */
  static async start(sandbox: SandboxInfo): Promise<FaultProxy> {
    const proxy = new FaultProxy(sandbox);
    await once(proxy.listener.listen(0, "127.0.0.1"), "listening");
    const config = kubeconfigFor({ server: proxy.server, ca: sandbox.ca }, { token: sandbox.token });
    writeFileSync(proxy.kubeconfig, JSON.stringify(config), { mode: 0o600 });
    return proxy;
  }

  get server(): string {
    return `https://127.0.0.1:${this.port}`;
  }

  /** The path of an administrator's kubeconfig that leads through the proxy. Any other token passes through too. */
  get kubeconfig(): string {
    return join(this.sandbox.dir, `proxy-${this.port}.kubeconfig`);
  }

  get writes(): ProxiedRequest[] {
    return this.requests.filter((request) => request.isWrite);
  }

  /** How many tunnels are open now. */
  get tunnels(): number {
    return this.upgraded.size;
  }

  /** Forgets what was recorded, and forwards everything again. */
  reset(): void {
    this.intercept = () => "forward";
    this.requests = [];
    this.connections = 0;
  }

  /** Closes every connection, held ones included. */
  hangUp(): void {
    this.listener.closeAllConnections();
    for (const socket of this.upgraded) socket.destroy();
  }

  async stop(): Promise<void> {
    const closed = once(this.listener.close(), "close");
    this.hangUp();
    this.agent.destroy();
    await closed;
  }

  private get port(): number {
    return (this.listener.address() as AddressInfo).port;
  }

  private async handle(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "GET", url = "/", headers } = incoming;
    const { pathname: path, searchParams: query } = new URL(url, this.sandbox.server);
    const body = await text(incoming);
    const isDryRun = query.has("dryRun") || (method === "DELETE" && body.includes('"dryRun"'));
    const request: ProxiedRequest = { method, path, query, headers, body, isWrite: method !== "GET" && !isDryRun };

    const verdict = await this.decide(request);
    if (typeof verdict === "object") return answer(response, verdict);
    if (verdict === "forward" || verdict.endsWith("-after")) {
      const upstream = await new Promise<IncomingMessage>((resolve, reject) => {
        send(this.sandbox.server, { method, path: url, headers, agent: this.agent }, resolve)
          .on("error", reject)
          .end(body);
      });
      request.status = upstream.statusCode;
      if (verdict === "forward") return pipeline(upstream, response.writeHead(request.status ?? 502, upstream.headers));
      upstream.resume();
    }
    if (verdict.startsWith("drop")) response.destroy();
  }

  /** The only WebSockets that the sandbox serves are port-forwards. */
  private async handleUpgrade(incoming: IncomingMessage, socket: Duplex): Promise<void> {
    const { url = "/", headers } = incoming;
    const { pathname: path, searchParams: query } = new URL(url, this.sandbox.server);
    const request: ProxiedRequest = { method: "GET", path, query, headers, body: "", isWrite: false };

    const verdict = await this.decide(request);
    if (typeof verdict === "object") return refuseUpgrade(socket, verdict.status, ...encode(verdict));
    if (verdict === "forward" || verdict.endsWith("-after")) {
      if (socket.destroyed) return;
      const passed = Object.entries(headers).filter(([name]) => !/^(sec-websocket-|connection|upgrade)/.test(name));
      const options = { headers: Object.fromEntries(passed), ca: this.sandbox.ca.cert, perMessageDeflate: false };
      const upstream = new WebSocket(this.sandbox.server + url, PROTOCOL, options);
      const far = new Tunnel(upstream, 2);
      const failure = new Promise<string>((resolve) => far.once("failure", resolve));
      socket.on("close", () => far.destroy());
      const refusal = await new Promise<IncomingMessage | undefined>((resolve, reject) => {
        upstream.on("error", reject).on("open", () => resolve(undefined));
        upstream.on("unexpected-response", (_request, response) => resolve(response));
      });
      request.status = refusal?.statusCode ?? 101;
      if (verdict === "forward") {
        if (refusal) return refuseUpgrade(socket, request.status, {}, await text(refusal));
        const near = await Tunnel.accept(incoming, socket, Number(query.get("ports")));
        void failure.then((message) => near.fail(message));
        return this.relay(near, far, request);
      }
    }
    if (verdict.startsWith("drop")) socket.destroy();
    else socket.resume().on("end", () => socket.destroy());
  }

  private relay(near: Tunnel, far: Tunnel, upgrade: ProxiedRequest): void {
    relayHttp(near, far, async (incoming, response, forward) => {
      const { method = "GET", url = "/", headers } = incoming;
      const body = await text(incoming);
      const isWrite = !isEtcdRead(url, body);
      const request: ProxiedRequest = {
        method,
        path: upgrade.path + url,
        query: upgrade.query,
        headers,
        body,
        isWrite,
      };

      const verdict = await this.decide(request);
      if (typeof verdict === "object") return answer(response, verdict);
      if (verdict === "forward" || verdict.endsWith("-after")) {
        const reply = await forward(body);
        request.status = reply.status;
        if (verdict === "forward") response.writeHead(reply.status, reply.headers).end(reply.body);
      }
      if (verdict.startsWith("drop")) near.destroy();
      // A held request stays open even when its member exits, until the client or `hangUp` closes it.
      if (verdict.startsWith("hold") && !near.destroyed) await once(near, "close");
    });
  }

  /** Records the request, and asks the interceptor about it. */
  private async decide(request: ProxiedRequest): Promise<Verdict> {
    this.requests.push(request);
    try {
      return (await this.intercept(request)) ?? "forward";
    } catch (error) {
      console.error("The proxy's interceptor failed:", error);
      return "drop";
    }
  }
}

function isEtcdRead(path: string, body: string): boolean {
  if (path.endsWith("/maintenance/alarm")) return ["GET", 0].includes(JSON.parse(body).action ?? "GET");
  return /\/(metrics|maintenance\/status|range|cluster\/member\/list)$/.test(path);
}

function encode({ headers, body = "" }: Answer): [OutgoingHttpHeaders, string] {
  const isJson = typeof body === "object";
  const type = isJson ? "application/json" : "text/html";
  return [{ "content-type": type, ...headers }, isJson ? JSON.stringify(body) : body];
}

function answer(response: ServerResponse, given: Answer): void {
  const [headers, body] = encode(given);
  response.writeHead(given.status, headers).end(body);
}
