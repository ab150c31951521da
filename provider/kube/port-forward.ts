// HTTP to a pod's port, plain or over TLS, through the API server's port-forward.
import { Agent, type ClientRequest, type ClientRequestArgs, type IncomingMessage, request as send } from "node:http";
import { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { connect, createSecureContext } from "node:tls";
import { labelOf } from "../core/common-fields";
import { messageOf } from "../core/fault";
import type { PodTls } from "../core/reader";
import { withTimeout } from "../util/clock";
import { digestOf } from "../util/digest";
import { PODS } from "./objects";
import { type Cluster, PodSocket, unreachable } from "./pod-socket";
import type { PodRequest } from "./transport";

const DATA_CHANNEL = 0;
const IDLE_MS = 3000;

type Target = Pick<PodRequest, "pod" | "port" | "tls">;

/** Keeps one tunnel for each pod UID, port and TLS identity. Node's agent lets the requests take turns on it. */
export class PortForwarder extends Agent {
  constructor(private readonly cluster: Cluster) {
    super({ keepAlive: true, maxSockets: 1 });
  }

  /** The timeout covers the login, the opening of the tunnel and the wait for a turn. */
  async post(call: PodRequest): Promise<{ status: number; text: string }> {
    const { request, response } = this.start(call);
    const answer = response.then(async (body) => ({ status: body.statusCode ?? 0, text: await text(body) }));
    return within(answer, call, request);
  }

  /** Gives the answer as fast as it is read. The timeout starts anew with each wait for more. */
  async *stream(call: PodRequest): AsyncGenerator<Buffer> {
    const { request, response } = this.start(call);
    try {
      const chunks = (await within(response, call, request))[Symbol.asyncIterator]();
      for (;;) {
        const { done, value } = await within(chunks.next(), call, request);
        if (done) return;
        yield value;
      }
    } finally {
      request.destroy();
    }
  }

  private start({ pod, port, tls, path, body }: PodRequest): {
    request: ClientRequest;
    response: Promise<IncomingMessage>;
  } {
    const headers = { Host: `${tls?.servername ?? "localhost"}:${port}`, "Content-Type": "application/json" };
    // The agent tells its sockets apart by host and port.
    const host = digestOf([pod.uid, { ...tls }]);
    const options = { agent: this, method: "POST", host, port, path, headers, target: { pod, port, tls } };
    const request = send(options);
    const response = new Promise<IncomingMessage>((resolve, reject) => {
      request.on("error", reject).on("response", resolve).end(JSON.stringify(body));
    });
    return { request, response };
  }

  override createConnection(options: ClientRequestArgs): Tunnel {
    return new Tunnel(this.cluster, (options as { target: Target }).target);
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

/** Waits for a part of the answer. A failure or a timeout ends the request. */
async function within<T>(part: Promise<T>, { pod, port, timeoutMs }: PodRequest, request: ClientRequest): Promise<T> {
  try {
    return await withTimeout(part, timeoutMs);
  } catch (error) {
    request.destroy();
    const action = `reach port ${port} of ${labelOf(PODS, pod)} through the API server's port-forward`;
    const isCut = (error as NodeJS.ErrnoException).code === "ECONNRESET";
    throw unreachable(action, error, isCut ? "the connection closed before the answer came" : undefined);
  }
}

/** One TCP connection to a pod's port. */
class PortSocket extends PodSocket {
  private readonly started = new Set<number | undefined>();

  constructor(cluster: Cluster, { pod, port }: Target) {
    super(cluster, { pod, subresource: "portforward", query: { ports: String(port) } });
  }

  /** Each channel's first message starts by repeating the port. */
  protected receive(channel: number | undefined, message: Buffer): void {
    const payload = message.subarray(this.started.has(channel) ? 0 : 2);
    this.started.add(channel);
    if (payload.length === 0) return;
    if (channel === DATA_CHANNEL) this.deliver(payload);
    else this.destroy(new Error(`the node answered: ${payload.toString().trim()}`));
  }
}

function secure(socket: Duplex, { servername, ...certificates }: PodTls): Duplex {
  // etcd trusts every certificate that it is given. Without this flag, OpenSSL also wants the root above it.
  const secureContext = createSecureContext({ ...certificates, allowPartialTrustChain: true });
  return connect({ socket, servername, secureContext, rejectUnauthorized: true });
}

/** A port-forward, with or without TLS, that Node's HTTP agent can use as a socket. */
class Tunnel extends Duplex {
  idleTimer?: NodeJS.Timeout;
  private readonly socket: PortSocket;
  private readonly stream: Duplex;

  constructor(cluster: Cluster, target: Target) {
    super({ allowHalfOpen: false });
    // A request hears of an error through its own listener. Between requests, closing is enough.
    this.on("error", () => {});
    const fail = (error: Error): void => void this.destroy(error);
    this.socket = new PortSocket(cluster, target).on("error", fail);
    this.stream = this.socket;
    try {
      if (target.tls) this.stream = secure(this.socket, target.tls).on("error", fail);
    } catch (error) {
      // Fail on the next tick, because the agent has not yet given this tunnel to its request.
      setImmediate(fail, new Error(`the client certificate or its key cannot be used (${messageOf(error)})`));
      this.socket.destroy();
    }
    this.stream.on("data", (data: Buffer) => this.push(data) || this.stream.pause()).on("end", () => this.push(null));
  }

  /** The agent calls this on a socket that it uses again. */
  ref(): void {}

  override _read(): void {
    this.stream.resume();
  }

  /** Reports the write as done at once, because Node loses the next response if one ends before its request has. */
  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    this.stream.write(chunk);
    done();
  }

  /** The protocol cannot close one direction alone. */
  override _final(done: () => void): void {
    done();
    this.destroy();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.idleTimer);
    this.stream.destroy();
    this.socket.destroy();
    done(error);
  }
}
