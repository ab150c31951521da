// A connection to a pod's port, plain or over TLS, through the API server's port-forward.
import { Duplex } from "node:stream";
import { connect, createSecureContext } from "node:tls";
import { labelOf } from "../core/common-fields";
import { messageOf } from "../core/fault";
import type { PodTls } from "../core/reader";
import { digestOf } from "../util/digest";
import { PODS } from "./objects";
import { type Cluster, PodSocket, unreachable } from "./pod-socket";
import type { PodRequest } from "./transport";

const DATA_CHANNEL = 0;

/** For how long a tunnel stays open after its last request. */
export const IDLE_MS = 3000;

export type Target = Pick<PodRequest, "pod" | "port" | "tls">;

/** Requests with the same key can share a tunnel. */
export function keyOf({ pod, port, tls }: Target): string {
  return digestOf([pod.uid, port, { ...tls }]);
}

export function authorityOf({ port, tls }: Target): string {
  return `${tls?.servername ?? "localhost"}:${port}`;
}

export function noAnswer({ pod, port }: Target, error: unknown): Error {
  const action = `reach port ${port} of ${labelOf(PODS, pod)} through the API server's port-forward`;
  const isCut = (error as NodeJS.ErrnoException).code === "ECONNRESET";
  return unreachable(action, error, isCut ? "the connection closed before the answer came" : undefined);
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

function secure(socket: Duplex, { servername, ...certificates }: PodTls, ALPNProtocols?: string[]): Duplex {
  // etcd trusts every certificate that it is given. Without this flag, OpenSSL also wants the root above it.
  const secureContext = createSecureContext({ ...certificates, allowPartialTrustChain: true });
  const name = servername ? { servername } : { checkServerIdentity: () => undefined };
  return connect({ socket, ...name, secureContext, ALPNProtocols, rejectUnauthorized: true });
}

/** A port-forward, with or without TLS, that Node's HTTP clients can use as a socket. */
export class Tunnel extends Duplex {
  idleTimer?: NodeJS.Timeout;
  private readonly socket: PortSocket;
  private readonly stream: Duplex;

  constructor(cluster: Cluster, target: Target, protocols?: string[]) {
    super({ allowHalfOpen: false });
    // A request hears of an error through its own listener. Between requests, closing is enough.
    this.on("error", () => {});
    const fail = (error: Error): void => void this.destroy(error);
    this.socket = new PortSocket(cluster, target).on("error", fail);
    this.stream = this.socket;
    try {
      if (target.tls) this.stream = secure(this.socket, target.tls, protocols).on("error", fail);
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
