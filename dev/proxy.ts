// A loopback proxy in front of the sandbox's API server, which records requests and injects faults.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { Agent, createServer, type Server, request as send } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { SandboxInfo } from "./sandbox";
import { kubeconfigFor } from "./sandbox/kubeconfig";

export interface ProxiedRequest {
  method: string;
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

  private constructor(private readonly sandbox: SandboxInfo) {
    this.agent = new Agent({ keepAlive: true, ca: sandbox.ca.cert });
    this.listener = createServer({ ...sandbox.serving, keepAliveTimeout: 0 }, (incoming, response) => {
      this.handle(incoming, response).catch(() => response.destroy());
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

  /** Forgets what was recorded, and forwards everything again. */
  reset(): void {
    this.intercept = () => "forward";
    this.requests = [];
    this.connections = 0;
  }

  /** Closes every connection, held ones included. */
  hangUp(): void {
    this.listener.closeAllConnections();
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
    this.requests.push(request);

    const verdict = (await this.decide(request)) ?? "forward";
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

  private async decide(request: ProxiedRequest): Promise<Verdict | undefined> {
    try {
      return await this.intercept(request);
    } catch (error) {
      console.error("The proxy's interceptor failed:", error);
      return "drop";
    }
  }
}

function answer(response: ServerResponse, { status, headers, body = "" }: Answer): void {
  const isJson = typeof body === "object";
  response.writeHead(status, { "content-type": isJson ? "application/json" : "text/html", ...headers });
  response.end(isJson ? JSON.stringify(body) : body);
}
