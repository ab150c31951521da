// A byte stream to a pod, through the API server. It uses the kubelet's WebSocket protocol, in which each message
// starts with the number of its channel.
import type { IncomingMessage } from "node:http";
import type { RequestOptions } from "node:https";
import { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import type { ClientOptions, WebSocket } from "ws";
import { labelOf } from "../core/common-fields";
import { messageOf } from "../core/fault";
import { member, parseJson } from "../util/json";
import { asClause, quoted } from "../util/wording";
import { Forbidden, PodUnreachable } from "./errors";
import { PODS } from "./objects";
import type { PodRequest, Transport } from "./transport";

const PROTOCOL = "v4.channel.k8s.io";
/** The channel for a port's data, and for a container's standard input. */
const WRITE_CHANNEL = 0;

const ACTIONS = { portforward: "forward a port of", attach: "attach to" };

export type Cluster = Pick<Transport, "address" | "login"> & { userAgent: string };

export interface Endpoint {
  pod: PodRequest["pod"];
  subresource: keyof typeof ACTIONS;
  query: Record<string, string>;
}

/** Writes are buffered until the API server accepts the upgrade. The socket never keeps the process alive. */
export abstract class PodSocket extends Duplex {
  private socket?: WebSocket;
  private readonly opened: Promise<void>;

  constructor(
    private readonly cluster: Cluster,
    protected readonly endpoint: Endpoint,
  ) {
    super({ allowHalfOpen: false });
    this.opened = this.open().catch((error: Error) => void this.destroy(error));
  }

  protected abstract receive(channel: number | undefined, payload: Buffer): void;

  /** Hands data to the reader. The pod is held back for as long as the reader lags. */
  protected deliver(data: Buffer): void {
    if (!this.push(data)) this.socket?.pause();
  }

  private async open(): Promise<void> {
    const login = this.cluster.login();
    let refusal = await this.upgrade(await login);
    if (refusal?.status === 401) refusal = await this.upgrade(await this.cluster.login(login));
    if (refusal) throw explain(refusal, this.endpoint);
  }

  private async upgrade(login: RequestOptions): Promise<Refused | undefined> {
    const { WebSocket } = await import("ws");
    if (this.destroyed) return undefined;
    const { address, userAgent } = this.cluster;
    const { pod, subresource, query } = this.endpoint;
    const path = ["namespaces", pod.namespace, "pods", pod.name, subresource].map(encodeURIComponent).join("/");
    const options = { ...login, headers: { ...login.headers, "User-Agent": userAgent }, perMessageDeflate: false };
    const url = `${address}/api/v1/${path}?${new URLSearchParams(query)}`;
    const socket = new WebSocket(url, PROTOCOL, options as ClientOptions);
    this.socket = socket;
    socket.once("upgrade", (response) => response.socket.unref());
    socket.once("open", () => {
      socket.on("close", () => this.push(null));
      socket.on("message", (message: Buffer) => this.receive(message[0], message.subarray(1)));
    });
    const response = await new Promise<IncomingMessage | undefined>((resolve, reject) => {
      socket.on("error", reject).once("open", () => resolve(undefined));
      socket.once("unexpected-response", (_request, response) => resolve(response));
    });
    if (!response) return undefined;
    return { status: response.statusCode ?? 0, body: await text(response).finally(() => socket.terminate()) };
  }

  override _read(): void {
    this.socket?.resume();
  }

  /** Send errors are ignored. They happen only on a closing socket, and the reader is told about that. */
  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    void this.opened.then(() => {
      if (this.destroyed) done();
      else this.socket?.send(Buffer.concat([Buffer.of(WRITE_CHANNEL), chunk]), () => done());
    });
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.socket?.terminate();
    done(error);
  }
}

/** The error to give when a pod does not answer. A missing right is passed on as it is, since it names its own fix. */
export function unreachable(action: string, error: unknown, cause = messageOf(error)): Error {
  return error instanceof Forbidden ? error : new PodUnreachable(`Could not ${action}: ${asClause(cause)}.`);
}

interface Refused {
  status: number;
  body: string;
}

function explain({ status, body }: Refused, { pod, subresource }: Endpoint): Error {
  if (status === 401) return new Error("the cluster refused the credentials (401)");
  const answer = parseJson(body);
  // A proxy or a kubelet may answer 403 too, and no role would mend that.
  if (member(answer, "kind") !== "Status") return new Error(`the node or a proxy on the way answered HTTP ${status}`);
  if (status !== 403) return new Error(`the API server answered ${status}: ${member(answer, "message")}`);
  return new Forbidden(
    `Not allowed to ${ACTIONS[subresource]} ${labelOf(PODS, pod)}: the credentials need the permissions "get" and "create" on "pods/${subresource}" (API group core) in the namespace ${quoted(pod.namespace)}. Add them to their role.`,
    403,
  );
}
