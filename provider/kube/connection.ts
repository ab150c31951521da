import { createHash } from "node:crypto";
import http from "node:http";
import https, { type RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import { type ClusterChoice, isInlineKubeconfig } from "../core/cluster-choice";
import { digestOf } from "../util/digest";
import { Attachment } from "./attach";
import { impersonation, logIn } from "./credentials";
import { Unreachable } from "./errors";
import { GrpcCaller } from "./grpc";
import { fileOrData, findContext, type KubeContext } from "./kubeconfig";
import { PortForwarder } from "./port-forward";
import { hostOf, proxyAgent, proxyFor } from "./proxy";
import type { Login, PodRequest, Request, Response, Transport } from "./transport";
import { authorities, systemAuthorities, tlsOptions } from "./trust";

export class RequestTimeout extends Error {}

const MAX_SOCKETS = 16;
export const FIELD_MANAGER = "pulumi-kube-storage";

/** The connection to one cluster. It keeps a login and open sockets, sends single requests and retries nothing. */
export class Connection implements Transport {
  readonly fingerprints: readonly string[];
  readonly requestTimeoutMs: number;
  readonly userAgent = FIELD_MANAGER;
  private readonly server: URL;
  private readonly ca: Buffer | undefined;
  private readonly proxy: URL | undefined;
  private readonly forwarder = new PortForwarder(this);
  private readonly grpc = new GrpcCaller(this);
  private currentLogin?: Login;
  private loginExpiresAt = Infinity;

  private constructor(
    private readonly context: KubeContext,
    readonly isInline: boolean,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    this.server = new URL(String(context.cluster.server));
    this.ca = fileOrData(context.cluster, "certificate-authority");
    this.proxy = proxyFor(context.cluster, env);
    this.requestTimeoutMs = 1000 * (Number(env.KUBE_STORAGE_REQUEST_TIMEOUT) || 30);
    const certificates = String(this.ca ?? "").match(/(?<=BEGIN CERTIFICATE-----)[^-]+/g) ?? [this.server.origin];
    // Gateways serve many clusters under one CA and tell them apart by path.
    this.fingerprints = certificates.map((certificate) =>
      createHash("sha256")
        .update(certificate.replace(/\s/g, "") + this.basePath)
        .digest("hex")
        .slice(0, 16),
    );
  }

  /** Reads the kubeconfig, and makes no request. */
  static async open(choice: ClusterChoice, env: NodeJS.ProcessEnv): Promise<Connection> {
    return new Connection(await findContext(choice, env), isInlineKubeconfig(choice.kubeconfig), env);
  }

  get route(): string {
    const { name, cluster } = this.context;
    return digestOf([this.address, cluster["tls-server-name"] ?? null, name ?? null]);
  }

  get namespace(): string | undefined {
    return this.context.namespace;
  }

  get address(): string {
    return this.server.origin + this.basePath;
  }

  private get basePath(): string {
    return this.server.pathname.replace(/\/+$/, "");
  }

  /** All requests share one login. It is renewed when it expires, when its renewal failed, or when the server refuses it. */
  login(refused?: Login): Login {
    if (!this.currentLogin || this.currentLogin === refused || Date.now() > this.loginExpiresAt) {
      const isRenewal = this.currentLogin !== undefined;
      this.loginExpiresAt = Infinity;
      this.currentLogin = this.newLogin().catch((error: unknown) => {
        // A first login that fails stays failed, so that a broken plugin is not run for every resource.
        if (isRenewal) this.loginExpiresAt = -Infinity;
        throw error;
      });
    }
    return this.currentLogin;
  }

  private async newLogin(): Login {
    const { cluster, user } = this.context;
    const headers = impersonation(user);
    // As with kubectl, a plain HTTP server gets no credentials, and no plugin is run for it.
    if (this.server.protocol === "http:") return { headers, agent: await this.newAgent() };
    if (this.ca && this.isInsecure) {
      throw new Unreachable(
        "The kubeconfig's cluster has both a certificate authority and insecure-skip-tls-verify, which would trust any server. Remove insecure-skip-tls-verify.",
      );
    }
    const { authorization, cert, key, expiresAt = Infinity } = await logIn(this.context);
    if (authorization) headers.Authorization = authorization;
    const name = String(cluster["tls-server-name"] || hostOf(this.server));
    const ca = this.isInsecure ? undefined : await authorities(this.ca, this.env);
    const options = { ...tlsOptions(name, { ca, cert, key }, this.isInsecure), headers, agent: await this.newAgent() };
    this.loginExpiresAt = expiresAt;
    return options;
  }

  private get isInsecure(): boolean {
    return this.context.cluster["insecure-skip-tls-verify"] === true;
  }

  private async newAgent(): Promise<http.Agent> {
    const { proxy, server } = this;
    if (!proxy)
      return new (server.protocol === "http:" ? http : https).Agent({ keepAlive: true, maxSockets: MAX_SOCKETS });
    if (proxy.protocol !== "https:") return proxyAgent(proxy, server, {}, this.requestTimeoutMs);
    // kubectl checks an https:// proxy against the cluster's CA. A proxy with a public certificate is accepted too.
    const ca = [...(this.ca ? [this.ca] : []), ...(await systemAuthorities(this.env))];
    return proxyAgent(proxy, server, tlsOptions(hostOf(proxy), { ca }, this.isInsecure), this.requestTimeoutMs);
  }

  postToPod(request: PodRequest): Promise<{ status: number; text: string }> {
    return request.grpc ? this.grpc.post(request, request.grpc) : this.forwarder.post(request);
  }

  tellPod(pod: PodRequest["pod"], container: string, line: string): Promise<void> {
    return new Attachment(this, pod, container).ask(`${line}\n`);
  }

  /** Like `postToPod`, for an answer that is too large to hold. */
  streamFromPod(request: PodRequest): AsyncIterable<Buffer> {
    return request.grpc ? this.grpc.stream(request, request.grpc) : this.forwarder.stream(request);
  }

  send({ method, path, body }: Request, login: RequestOptions, timeoutMs: number): Promise<Response> {
    const payload = body && JSON.stringify(body);
    const headers = {
      ...login.headers,
      Accept: "application/json",
      "User-Agent": this.userAgent,
      ...(payload && {
        "Content-Type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
        "Content-Length": Buffer.byteLength(payload),
      }),
    };
    const transport = this.server.protocol === "http:" ? http : https;
    return new Promise((resolve, fail) => {
      const reject = (error: Error): void => {
        if (this.proxy) error.message += ` (through the proxy ${this.proxy.protocol}//${this.proxy.host})`;
        fail(error);
      };
      const request = transport.request(this.address + path, { ...login, method, headers }, (response) => {
        const head = {
          status: response.statusCode ?? 0,
          retryAfterSeconds: Number(response.headers["retry-after"]) || undefined,
          warnings: (response.headersDistinct.warning ?? []).map(warningText),
        };
        text(response).then((body) => resolve({ ...head, text: body }), reject);
      });
      const startClock = (): void => {
        const timer = setTimeout(() => {
          reject(new RequestTimeout(`no answer within ${Math.round(timeoutMs / 1000)} s`));
          request.destroy();
        }, timeoutMs);
        request.once("close", () => clearTimeout(timer));
      };
      // The timeout normally starts once the request has a socket, so that queueing does not count. Through a proxy it
      // starts now, because that agent has no queue and the proxy may hang before there is a socket.
      if (this.proxy) startClock();
      else request.once("socket", startClock);
      // The agent would hand on a proxy's refusal as if it were the server's answer. A gateway's 5xx is still retried.
      request.on("proxyConnect", ({ statusCode }: { statusCode: number }) => {
        if (statusCode !== 200 && statusCode < 500) reject(new Error(`the tunnel was refused with HTTP ${statusCode}`));
      });
      request.on("error", reject);
      request.end(payload);
    });
  }
}

function warningText(header: string): string {
  return /^\d{3} \S+ "(.*)"$/.exec(header)?.[1]?.replace(/\\(.)/g, "$1") ?? header;
}
