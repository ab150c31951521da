// HTTP to a pod's port, plain or over TLS, through the API server's port-forward.
import { Agent, type ClientRequest, type ClientRequestArgs, type IncomingMessage, request as send } from "node:http";
import { text } from "node:stream/consumers";
import { withTimeout } from "../util/clock";
import type { Cluster } from "./pod-socket";
import type { PodRequest } from "./transport";
import { authorityOf, IDLE_MS, keyOf, noAnswer, type Target, Tunnel } from "./tunnel";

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
    const target = { pod, port, tls };
    const headers = { Host: authorityOf(target), "Content-Type": "application/json" };
    // The agent tells its sockets apart by host and port.
    const options = { agent: this, method: "POST", host: keyOf(target), port, path, headers, target };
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
async function within<T>(part: Promise<T>, call: PodRequest, request: ClientRequest): Promise<T> {
  try {
    return await withTimeout(part, call.timeoutMs);
  } catch (error) {
    request.destroy();
    throw noAnswer(call, error);
  }
}
