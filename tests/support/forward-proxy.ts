import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net, { type AddressInfo, type Socket } from "node:net";
import { sandbox } from "./cluster";

export interface ForwardProxy {
  url: string;
  /** What each client asked for: `host:port` for a tunnel, and the whole URL for a plain HTTP request. */
  asked: string[];
  headers: http.IncomingHttpHeaders[];
  /** The connections from clients that are still open. */
  open: Set<Socket>;
  stop(): Promise<void>;
}

export interface ForwardProxyOptions {
  scheme?: "http" | "https" | "socks5";
  /** Answers CONNECT with this status, or never, and opens no tunnel. */
  refuse?: number | "hold";
}

/** A proxy on loopback. Whatever host a client asks for, it connects to the sandbox's API server and to nothing else. */
export async function startForwardProxy({ scheme = "http", refuse }: ForwardProxyOptions = {}): Promise<ForwardProxy> {
  const asked: string[] = [];
  const headers: http.IncomingHttpHeaders[] = [];
  const open = new Set<Socket>();
  const { hostname, port } = new URL(sandbox.server);

  const tunnel = (client: Socket, greeting: string | Buffer) => {
    const upstream = net.connect(Number(port), hostname).on("error", () => client.destroy());
    client.on("close", () => upstream.destroy()).write(greeting);
    client.pipe(upstream).pipe(client);
  };
  const socks = (client: Socket) =>
    client.once("data", () => {
      client.write(Buffer.from([5, 0]));
      client.once("data", (request: Buffer) => {
        const host = request[3] === 3 ? request.subarray(5, -2).toString() : request.subarray(4, -2).join(".");
        asked.push(`${host}:${request.readUInt16BE(request.length - 2)}`);
        tunnel(client, Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      });
    });
  const record = (request: http.IncomingMessage) => {
    asked.push(String(request.url));
    headers.push(request.headers);
  };
  // It adds the administrator's token to plain requests, as `kubectl proxy` does.
  const forward = (request: http.IncomingMessage, response: http.ServerResponse) => {
    record(request);
    const { pathname, search } = new URL(String(request.url), sandbox.server);
    const options = { ca: sandbox.ca.cert, agent: false, headers: { authorization: `Bearer ${sandbox.token}` } };
    https
      .get(sandbox.server + pathname + search, options, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
      )
      .on("error", () => response.destroy());
  };

  const server: net.Server = {
    http: () => http.createServer(forward),
    https: () => https.createServer(sandbox.serving, forward),
    socks5: () => net.createServer(socks),
  }[scheme]();
  server.on("connect", (request: http.IncomingMessage, client: Socket) => {
    record(request);
    client.on("error", () => client.destroy());
    if (refuse === "hold") client.on("end", () => client.destroy()).resume();
    else if (refuse) client.end(`HTTP/1.1 ${refuse} Refused\r\nContent-Length: 0\r\n\r\n`);
    else tunnel(client, "HTTP/1.1 200 OK\r\n\r\n");
  });
  server.on("connection", (client) => {
    open.add(client);
    client.on("error", () => client.destroy()).on("close", () => open.delete(client));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = async () => {
    for (const client of open) client.destroy();
    await once(server.close(), "close");
  };
  return { url: `${scheme}://127.0.0.1:${(server.address() as AddressInfo).port}`, asked, headers, open, stop };
}
