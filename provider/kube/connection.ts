import { createHash } from "node:crypto";
import http from "node:http";
import https, { type RequestOptions } from "node:https";
import { type ClusterChoice, isInlineKubeconfig } from "../core/cluster-choice";
import { type Credentials, fileOrData, logIn, proxyAgent } from "./credentials";
import { Unreachable } from "./errors";
import { findContext, type KubeContext } from "./kubeconfig";
import type { Login, Request, Response, Transport } from "./transport";

export class RequestTimeout extends Error {}

const MAX_SOCKETS = 16;
const LOGIN_TIMEOUT_MS = 120_000;
export const FIELD_MANAGER = "pulumi-kube-storage";

/** One cluster: its identity, a login, and kept-alive sockets. It sends single requests and retries nothing. */
export class Connection implements Transport {
  /** One for each certificate of the CA bundle, so that a rotation in progress still matches. */
  readonly fingerprints: readonly string[];
  readonly requestTimeoutMs: number;
  private readonly server: URL;
  private readonly ca: Buffer | undefined;
  private currentLogin?: Login;

  private constructor(
    private readonly context: KubeContext,
    /** The kubeconfig came as text or an object, so refresh and destroy use the copy in state. */
    readonly isInline: boolean,
    env: NodeJS.ProcessEnv,
  ) {
    this.server = new URL(String(context.cluster.server));
    this.ca = fileOrData(context.cluster, "certificate-authority");
    this.requestTimeoutMs = 1000 * (Number(env.KUBE_STORAGE_REQUEST_TIMEOUT) || 30);
    const certificates = String(this.ca ?? "").match(/(?<=BEGIN CERTIFICATE-----)[^-]+/g) ?? [this.server.origin];
    // Gateways serve many clusters under one CA and tell them apart by path.
    this.fingerprints = certificates.map((text) =>
      createHash("sha256")
        .update(text.replace(/\s/g, "") + this.basePath)
        .digest("hex")
        .slice(0, 16),
    );
  }

  /** Reads the kubeconfig. Makes no request. */
  static async open(choice: ClusterChoice, env: NodeJS.ProcessEnv): Promise<Connection> {
    return new Connection(await findContext(choice, env), isInlineKubeconfig(choice.kubeconfig), env);
  }

  get fingerprint(): string {
    return this.fingerprints[0] ?? "";
  }

  get route(): string {
    const { name, cluster } = this.context;
    const parts = [this.address, cluster["tls-server-name"], name];
    return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 16);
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

  /** The shared login. Requests that pass the same `refused` one renew it once between them. */
  login(refused?: Login): Login {
    if (!this.currentLogin || this.currentLogin === refused) this.currentLogin = this.newLogin();
    return this.currentLogin;
  }

  private async newLogin(): Login {
    const { cluster } = this.context;
    const { headers, cert, key } = await withinLoginTime(logIn(this.context));
    const tls: RequestOptions = {
      ca: this.ca,
      cert,
      key,
      rejectUnauthorized: cluster["insecure-skip-tls-verify"] !== true,
      ...(cluster["tls-server-name"] ? { servername: String(cluster["tls-server-name"]) } : {}),
    };
    if (cluster["proxy-url"]) return { ...tls, headers, agent: await proxyAgent(cluster, tls) };
    const pool = { keepAlive: true, maxSockets: MAX_SOCKETS };
    // As with kubectl, credentials never travel over plain HTTP.
    if (this.server.protocol === "http:") return { agent: new http.Agent(pool) };
    return { headers, agent: new https.Agent({ ...tls, ...pool } as https.AgentOptions) };
  }

  send({ method, path, body }: Request, login: RequestOptions, timeoutMs: number): Promise<Response> {
    const payload = body && JSON.stringify(body);
    const headers = {
      ...login.headers,
      Accept: "application/json",
      "User-Agent": FIELD_MANAGER,
      ...(payload && {
        "Content-Type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
        "Content-Length": Buffer.byteLength(payload),
      }),
    };
    const transport = this.server.protocol === "http:" ? http : https;
    return new Promise((resolve, reject) => {
      const request = transport.request(this.address + path, { ...login, method, headers }, (response) => {
        const chunks: Buffer[] = [];
        response.on("data", (chunk: Buffer) => chunks.push(chunk));
        response.on("error", reject);
        response.on("end", () =>
          resolve({
            status: response.statusCode ?? 0,
            text: Buffer.concat(chunks).toString(),
            retryAfterSeconds: Number(response.headers["retry-after"]) || undefined,
            warnings: (response.headersDistinct.warning ?? []).map(warningText),
          }),
        );
      });
      const startClock = (): void => {
        const timer = setTimeout(() => {
          reject(new RequestTimeout(`no answer within ${Math.round(timeoutMs / 1000)} s`));
          request.destroy();
        }, timeoutMs);
        request.once("close", () => clearTimeout(timer));
      };
      // Waiting for a free socket is not the server's delay. A proxy's agent has no queue, and may hang before it has a socket.
      if (this.context.cluster["proxy-url"]) startClock();
      else request.once("socket", startClock);
      request.on("error", reject);
      request.end(payload);
    });
  }
}

function warningText(header: string): string {
  return /^\d{3} \S+ "(.*)"$/.exec(header)?.[1]?.replace(/\\(.)/g, "$1") ?? header;
}

function withinLoginTime(login: Promise<Credentials>): Promise<Credentials> {
  return new Promise((resolve, reject) => {
    const stalled = new Unreachable(
      "The kubeconfig's credential plugin gave no answer. Check that kubectl can log in.",
    );
    const timer = setTimeout(reject, LOGIN_TIMEOUT_MS, stalled);
    login.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
