// gRPC to a pod's port, with answers in the form that a JSON gateway gives them. The gRPC library dials its own
// sockets and cannot use a tunnel, so the calls go through Node's HTTP/2 client.
import { type ClientHttp2Session, connect, type IncomingHttpHeaders } from "node:http2";
import type { GrpcMethod } from "../core/reader";
import { withTimeout } from "../util/clock";
import type { JsonObject } from "../util/json";
import type { Cluster } from "./pod-socket";
import type { PodRequest } from "./transport";
import { authorityOf, IDLE_MS, keyOf, noAnswer, Tunnel } from "./tunnel";

/** Each message starts with a byte that says whether it is compressed, and four for its length. */
const PREFIX_BYTES = 5;
/** The default of 64 KiB would hold a snapshot up on any long route. */
const WINDOW_BYTES = 8 * 2 ** 20;
/** For the statuses that say that the request itself is wrong. An expired token is not among them, because it passes. */
const HTTP_STATUS: Record<number, number> = { 3: 400, 7: 403 };

type Part = { result: JsonObject } | { error: { code: number; message: string } };

interface Channel {
  tunnel: Tunnel;
  session: ClientHttp2Session;
  calls: number;
}

/** Keeps one connection for each pod UID, port and TLS identity. */
export class GrpcCaller {
  private readonly channels = new Map<string, Channel>();

  constructor(private readonly cluster: Cluster) {}

  async post(call: PodRequest, method: GrpcMethod): Promise<{ status: number; text: string }> {
    let answer: JsonObject = {};
    for await (const part of this.partsOf(call, method)) {
      if ("error" in part) return { status: HTTP_STATUS[part.error.code] ?? 500, text: JSON.stringify(part.error) };
      answer = part.result;
    }
    return { status: 200, text: JSON.stringify(answer) };
  }

  /** Gives a line for each part, as fast as they are read. */
  async *stream(call: PodRequest, method: GrpcMethod): AsyncGenerator<Buffer> {
    for await (const part of this.partsOf(call, method)) yield Buffer.from(`${JSON.stringify(part)}\n`);
  }

  /** The timeout starts anew with each wait for more. */
  private async *partsOf(call: PodRequest, { path, metadata, encode, decode }: GrpcMethod): AsyncGenerator<Part> {
    const channel = this.take(call);
    const { tunnel, session } = channel;
    const headers = {
      ...metadata,
      ":method": "POST",
      ":path": path,
      "content-type": "application/grpc",
      te: "trailers",
    };
    const request = session.request(headers);
    const outcome: IncomingHttpHeaders = {};
    // A call that fails at once has its status among the first headers.
    for (const event of ["response", "trailers"]) request.on(event, (fields) => Object.assign(outcome, fields));
    try {
      const chunks = request.end(framed(encode(call.body)))[Symbol.asyncIterator]();
      for (let rest = Buffer.alloc(0); ; ) {
        const { done, value } = await withTimeout(chunks.next(), call.timeoutMs);
        if (done) break;
        rest = Buffer.concat([rest, value]);
        for (let end = endOfMessage(rest); end <= rest.length; end = endOfMessage(rest)) {
          yield { result: decode(rest.subarray(PREFIX_BYTES, end)) };
          rest = rest.subarray(end);
        }
      }
      const code = Number(outcome["grpc-status"]);
      if (Number.isNaN(code)) throw new Error("the connection closed before the answer came");
      if (code !== 0) yield { error: { code, message: decodeURIComponent(String(outcome["grpc-message"])) } };
    } catch (error) {
      // The session wraps the tunnel's error, which may name a missing right.
      const cause = tunnel.errored ?? error;
      session.destroy();
      throw noAnswer(call, cause);
    } finally {
      request.destroy();
      if (--channel.calls === 0) tunnel.idleTimer = setTimeout(() => session.destroy(), IDLE_MS).unref();
    }
  }

  private take(call: PodRequest): Channel {
    const key = keyOf(call);
    const known = this.channels.get(key);
    const channel = known && !known.session.closed && !known.session.destroyed ? known : this.open(call);
    this.channels.set(key, channel);
    clearTimeout(channel.tunnel.idleTimer);
    channel.calls++;
    return channel;
  }

  private open(call: PodRequest): Channel {
    const tunnel = new Tunnel(this.cluster, call, ["h2"]);
    const options = { createConnection: () => tunnel, settings: { initialWindowSize: WINDOW_BYTES } };
    const session = connect(`http://${authorityOf(call)}`, options, () => session.setLocalWindowSize(WINDOW_BYTES));
    // Each call hears of an error through its own stream.
    session.on("error", () => {}).on("close", () => tunnel.destroy());
    return { tunnel, session, calls: 0 };
  }
}

function framed(message: Uint8Array): Buffer {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

function endOfMessage(bytes: Buffer): number {
  return bytes.length < PREFIX_BYTES ? Infinity : PREFIX_BYTES + bytes.readUInt32BE(1);
}
