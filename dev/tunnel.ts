// The kubelet's port-forward protocol, for the stand-in node and the proxy. It shares no code with the provider.
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { Duplex } from "node:stream";
import { buffer } from "node:stream/consumers";
import { type WebSocket, WebSocketServer } from "ws";

export const PROTOCOL = "v4.channel.k8s.io";
const DATA = 0;
const ERROR = 1;

/** Completes an upgrade. `use` runs before any message can arrive. */
export function acceptChannels<T>(
  incoming: IncomingMessage,
  socket: Duplex,
  use: (accepted: WebSocket) => T,
): Promise<T> {
  const server = new WebSocketServer({ noServer: true, handleProtocols: (all) => all.has(PROTOCOL) && PROTOCOL });
  return new Promise((resolve) =>
    server.handleUpgrade(incoming, socket, Buffer.alloc(0), (accepted) => resolve(use(accepted))),
  );
}

/** One end of a tunnel, as a stream of its data channel. What comes on the error channel is the event "failure". */
export class Tunnel extends Duplex {
  /** The kubelet starts each channel with the port, so the client's end passes the number of bytes to skip. */
  constructor(
    private readonly socket: WebSocket,
    preamble = 0,
  ) {
    super({ allowHalfOpen: false });
    const skip = [preamble, preamble];
    this.on("error", () => {});
    socket.on("error", () => this.destroy()).on("close", () => this.push(null));
    socket.on("message", (message: Buffer) => {
      const channel = message[0] ?? DATA;
      const payload = message.subarray(1 + (skip[channel] ?? 0));
      skip[channel] = 0;
      if (payload.length === 0) return;
      if (channel !== DATA) this.emit("failure", payload.toString());
      else if (!this.push(payload)) socket.pause();
    });
  }

  /** Answers an upgrade as a kubelet does. */
  static async accept(incoming: IncomingMessage, socket: Duplex, port: number): Promise<Tunnel> {
    return acceptChannels(incoming, socket, (accepted) => {
      for (const channel of [DATA, ERROR]) accepted.send(Buffer.of(channel, port & 0xff, port >> 8));
      return new Tunnel(accepted);
    });
  }

  fail(message: string): void {
    this.socket.send(Buffer.concat([Buffer.of(ERROR), Buffer.from(message)]));
    this.socket.close();
  }

  override _read(): void {
    this.socket.resume();
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    this.socket.send(Buffer.concat([Buffer.of(DATA), chunk]), () => done());
  }

  override _final(done: () => void): void {
    this.socket.close();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.socket.terminate();
    done(error);
  }
}

export interface Reply {
  status: number;
  headers: { "content-type": string };
  body: Buffer;
}

/** Sends the request on to the far end, with this body, and reads the whole reply. */
export type Forward = (body: string) => Promise<Reply>;

/** Hands each HTTP request on `near` to `handle`. When either connection closes, so does the other. */
export function relayHttp(
  near: Duplex,
  far: Duplex,
  handle: (incoming: IncomingMessage, response: ServerResponse, forward: Forward) => Promise<void>,
): void {
  let handled: Promise<unknown> = Promise.resolve();
  const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
    handled = handle(incoming, response, (body) => exchange(far, incoming, body)).catch(() => near.end());
  });
  server.emit("connection", near);
  near.on("close", () => far.destroy());
  // A member that removes itself answers and then exits, and that answer must still arrive.
  far.resume().on("close", () => void handled.then(() => setImmediate(() => near.end())));
}

async function exchange(far: Duplex, { method, url: path, headers: given }: IncomingMessage, body: string) {
  if (far.destroyed) throw new Error("The connection has closed.");
  const { "transfer-encoding": _, ...rest } = given;
  const headers = { ...rest, connection: "keep-alive", "content-length": Buffer.byteLength(body) };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ method, path, headers, createConnection: () => far }, resolve)
      .on("error", reject)
      .end(body);
  });
  const type = response.headers["content-type"] ?? "text/plain";
  return { status: response.statusCode ?? 502, headers: { "content-type": type }, body: await buffer(response) };
}

/** Answers an upgrade with a plain HTTP response. */
export function refuseUpgrade(socket: Duplex, status: number, headers: object, body: string): void {
  const fields = { ...headers, "content-length": Buffer.byteLength(body), connection: "close" };
  const lines = Object.entries(fields).map(([name, value]) => `${name}: ${value}\r\n`);
  socket.end(`HTTP/1.1 ${status} Refused\r\n${lines.join("")}\r\n${body}`);
}
