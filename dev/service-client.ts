// A client on the cluster's hub that writes through a lockserver's Service, as an application's pod would.

import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext, type SecureContext } from "node:tls";
import type { Credentials } from "./etcd-clients";

const PATIENCE_MS = 120_000;

const base64 = (text: string): string => Buffer.from(text).toString("base64");

const contexts = new WeakMap<Credentials, SecureContext>();

/** Making one for each connection would cost more than the handshake. */
function contextOf(credentials: Credentials): SecureContext {
  const context = contexts.get(credentials) ?? createSecureContext(credentials);
  contexts.set(credentials, context);
  return context;
}

export interface Writes {
  acknowledged: number;
  /** The acknowledged writes that cannot be read back. */
  lost: string[];
  /** The errors of the first tries on a new connection, which the Service should have sent to a member that serves. */
  misdirected: string[];
  /** The errors of the writes whose one retry failed too. */
  failed: string[];
  retried: number;
  /** The longest time in which no write was acknowledged. */
  longestPauseMs: number;
}

export class ServiceClient {
  private readonly agents = {
    plain: new http.Agent({ keepAlive: true }),
    secure: new https.Agent({ keepAlive: true }),
  };

  constructor(
    /** A lockserver's `address`. */
    private readonly address: string,
    /** Without them it speaks plain HTTP. They can be changed at any time. */
    public credentials?: Credentials,
  ) {}

  async put(key: string, value: string): Promise<void> {
    await this.persist("kv/put", { key: base64(key), value: base64(value) });
  }

  async get(key: string): Promise<string | undefined> {
    const { kvs } = await this.persist<{ kvs?: { value: string }[] }>("kv/range", { key: base64(key) });
    return kvs?.[0] && Buffer.from(kvs[0].value, "base64").toString();
  }

  /**
   * Starts a write at each interval, whatever has become of the earlier ones, until the function that it returns is
   * called. Every other write uses a kept connection. One that fails is tried once more, on a new connection.
   */
  startWriting({ intervalMs, timeoutMs }: { intervalMs: number; timeoutMs: number }): () => Promise<Writes> {
    const prefix = `written/${Date.now()}/`;
    const written: string[] = [];
    const seen = { misdirected: [] as string[], failed: [] as string[], retried: 0, longestPauseMs: 0 };
    let lastAcknowledged = performance.now();
    const notePause = (): void => {
      seen.longestPauseMs = Math.max(seen.longestPauseMs, performance.now() - lastAcknowledged);
      lastAcknowledged = performance.now();
    };
    const write = async (key: string, isKept: boolean): Promise<void> => {
      const attempt = (kept: boolean): Promise<unknown> => this.call("kv/put", { key, value: key }, timeoutMs, kept);
      await attempt(isKept).catch(({ message }: Error) => {
        if (!isKept && /ECONNREFUSED|learner|stopped/.test(message)) seen.misdirected.push(message);
        seen.retried++;
        return attempt(false);
      });
      written.push(key);
      notePause();
    };
    const writes: Promise<unknown>[] = [];
    const timer = setInterval(() => {
      const started = write(base64(prefix + writes.length), writes.length % 2 === 0);
      writes.push(started.catch(({ message }: Error) => seen.failed.push(message)));
    }, intervalMs);

    return async () => {
      clearInterval(timer);
      // A pause that is still going on counts too.
      notePause();
      const { longestPauseMs } = seen;
      await Promise.all(writes);
      for (const agent of Object.values(this.agents)) agent.destroy();
      const range = { key: base64(prefix), range_end: base64(`${prefix}~`), keys_only: true };
      const stored = new Set(
        (await this.persist<{ kvs?: { key: string }[] }>("kv/range", range)).kvs?.map(({ key }) => key),
      );
      return { ...seen, longestPauseMs, acknowledged: written.length, lost: written.filter((key) => !stored.has(key)) };
    };
  }

  /** Tries until a member answers. */
  async persist<T>(path: string, body: object): Promise<T> {
    for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(100)) {
      try {
        return await this.call<T>(path, body, 10_000, false);
      } catch (error) {
        if (Date.now() > deadline) throw error;
      }
    }
  }

  private async call<T>(path: string, body: object, timeoutMs: number, isKept: boolean): Promise<T> {
    const { credentials, agents } = this;
    const [host, port] = this.address.split(":");
    const agent = isKept && (credentials ? agents.secure : agents.plain);
    const signal = AbortSignal.timeout(timeoutMs);
    const options = {
      ...(credentials && { servername: credentials.servername, secureContext: contextOf(credentials) }),
      host,
      port,
      family: 4,
      path: `/v3/${path}`,
      method: "POST",
      agent,
      signal,
    };
    const request = (credentials ? https : http).request(options).on("error", () => {});
    const [response] = (await once(request.end(JSON.stringify(body)), "response")) as [http.IncomingMessage];
    const answer = await text(response);
    if (response.statusCode !== 200) throw new Error(answer);
    return JSON.parse(answer) as T;
  }
}
