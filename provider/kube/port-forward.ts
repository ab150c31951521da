// HTTP to a pod's port, through the API server's port-forward. It uses the kubelet's WebSocket protocol, in which each
// message starts with the number of its channel, and each channel's first message only repeats the port.
import { Agent, type ClientRequest, type ClientRequestArgs, type IncomingMessage, request as send } from "node:http";
import type { RequestOptions } from "node:https";
import { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import type { ClientOptions, WebSocket } from "ws";
import { messageOf } from "../core/fault";
import { member, parseJson } from "../util/json";
import { quoted } from "../util/wording";
import { Forbidden, PodUnreachable } from "./errors";
import type { PodRequest, Transport } from "./transport";

const PROTOCOL = "v4.channel.k8s.io";
const DATA_CHANNEL = 0;
const IDLE_MS = 3000;

type Target = Pick<PodRequest, "pod" | "port">;
type Cluster = Pick<Transport, "address" | "login">;

/** Keeps one tunnel for each pod UID and port. Node's agent lets the requests take turns on it. */
export class PortForwarder extends Agent {
  constructor(
    private readonly cluster: Cluster,
    private readonly userAgent: string,
  ) {
    super({ keepAlive: true, maxSockets: 1 });
  }

  /** The timeout covers the login, the opening of the tunnel and the wait for a turn. */
  async post({ pod, port, path, body, timeoutMs }: PodRequest): Promise<{ status: number; text: string }> {
    const headers = { Host: `localhost:${port}`, "Content-Type": "application/json" };
    const options = { agent: this, method: "POST", host: pod.uid, port, path, headers, target: { pod, port } };
    const request = send(options);
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise((resolve, reject) => {
        // Tunnels never keep the process alive. This timer does, for as long as the request runs.
        timer = setTimeout(() => reject(new Error(`no answer within ${timeoutMs / 1000} s`)), timeoutMs);
        request.on("error", reject).on("response", (response) => {
          text(response).then((text) => resolve({ status: response.statusCode ?? 0, text }), reject);
        });
        request.end(JSON.stringify(body));
      });
    } catch (error) {
      request.destroy();
      if (error instanceof Forbidden) throw error;
      const isCut = (error as NodeJS.ErrnoException).code === "ECONNRESET";
      const cause = isCut ? "the connection closed before the answer came" : messageOf(error).replace(/\.$/, "");
      throw new PodUnreachable(
        `Could not reach port ${port} of Pod ${quoted(`${pod.namespace}/${pod.name}`)} through the API server's port-forward: ${cause}.`,
      );
    } finally {
      clearTimeout(timer);
    }
  }

  override createConnection(options: ClientRequestArgs): Tunnel {
    return new Tunnel(this.cluster, (options as { target: Target }).target, this.userAgent);
  }

  override keepSocketAlive(tunnel: Tunnel): boolean {
    tunnel.idleTimer = setTimeout(() => tunnel.destroy(), IDLE_MS).unref();
    return true;
  }

  override reuseSocket(tunnel: Tunnel, request: ClientRequest): void {
    clearTimeout(tunnel.idleTimer);
    super.reuseSocket(tunnel, request);
  }
}

/** One TCP connection to a pod's port. What is written waits until the API server has agreed to the upgrade. */
class Tunnel extends Duplex {
  idleTimer?: NodeJS.Timeout;
  private socket?: WebSocket;
  private readonly opened: Promise<void>;

  constructor(
    private readonly cluster: Cluster,
    private readonly target: Target,
    private readonly userAgent: string,
  ) {
    super({ allowHalfOpen: false });
    // A request hears of an error through its own listener. Between requests, closing is enough.
    this.on("error", () => {});
    this.opened = this.open().catch((error: Error) => void this.destroy(error));
  }

  private async open(): Promise<void> {
    const login = this.cluster.login();
    let refusal = await this.upgrade(await login);
    if (refusal?.status === 401) refusal = await this.upgrade(await this.cluster.login(login));
    if (refusal) throw explain(refusal, this.target);
  }

  private async upgrade(login: RequestOptions): Promise<Refused | undefined> {
    const { WebSocket } = await import("ws");
    if (this.destroyed) return undefined;
    const { pod, port } = this.target;
    const path = ["namespaces", pod.namespace, "pods", pod.name].map(encodeURIComponent).join("/");
    const options = { ...login, headers: { ...login.headers, "User-Agent": this.userAgent }, perMessageDeflate: false };
    const url = `${this.cluster.address}/api/v1/${path}/portforward?ports=${port}`;
    const socket = new WebSocket(url, PROTOCOL, options as ClientOptions);
    this.socket = socket;
    socket.once("upgrade", (response) => response.socket.unref()).once("open", () => this.receive(socket));
    const response = await new Promise<IncomingMessage | undefined>((resolve, reject) => {
      socket.on("error", reject).once("open", () => resolve(undefined));
      socket.once("unexpected-response", (_request, response) => resolve(response));
    });
    if (!response) return undefined;
    return { status: response.statusCode ?? 0, body: await text(response).finally(() => socket.terminate()) };
  }

  private receive(socket: WebSocket): void {
    const started = new Set<number | undefined>();
    socket.on("close", () => this.push(null));
    socket.on("message", (message: Buffer) => {
      const channel = message[0];
      const payload = message.subarray(started.has(channel) ? 1 : 3);
      started.add(channel);
      if (payload.length === 0) return;
      if (channel === DATA_CHANNEL) this.push(payload);
      else this.destroy(new Error(`the node answered: ${payload.toString().trim()}`));
    });
  }

  /** The agent calls this on a socket that it uses again. */
  ref(): void {}

  override _read(): void {}

  /** It does not wait for the flush. Node loses the next answer if one ends before its request has finished. */
  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    void this.opened.then(() => {
      if (!this.destroyed) this.socket?.send(Buffer.concat([Buffer.of(DATA_CHANNEL), chunk]));
      done();
    });
  }

  /** The protocol cannot close one direction alone. */
  override _final(done: () => void): void {
    done();
    this.destroy();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.idleTimer);
    this.socket?.terminate();
    done(error);
  }
}

interface Refused {
  status: number;
  body: string;
}

function explain({ status, body }: Refused, { pod }: Target): Error {
  if (status === 401) return new Error("the cluster refused the credentials (401)");
  const message = statusMessage(body);
  // A proxy or a kubelet may answer 403 too, and no role would mend that.
  if (message === undefined) return new Error(`the node or a proxy on the way answered HTTP ${status}`);
  if (status !== 403) return new Error(`the API server answered ${status}: ${message}`);
  return new Forbidden(
    `Not allowed to forward a port of Pod ${quoted(`${pod.namespace}/${pod.name}`)}: the credentials need the permissions "get" and "create" on "pods/portforward" (API group core) in the namespace ${quoted(pod.namespace)}. Add them to their role.`,
    403,
  );
}

/** The message, if the body is the API server's own Status. */
function statusMessage(body: string): string | undefined {
  const answer = parseJson(body);
  return member(answer, "kind") === "Status" ? String(member(answer, "message")) : undefined;
}
