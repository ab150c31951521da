// Clients that use an etcd while its members change: one writes, one holds a lock, and one keeps asking for that lock.
// They talk to the pods directly, so they share nothing with the provider.

import { once } from "node:events";
import { type IncomingMessage, request as plainRequest } from "node:http";
import { type RequestOptions, request as secureRequest } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Cache } from "./cache";
import type { Kube } from "./kube";

const REQUEST_TIMEOUT_MS = 1000;
const BETWEEN_WRITES_MS = 20;
const BETWEEN_LOCK_CALLS_MS = 200;
const LEASE_SECONDS = 120;
const LAST_READ_MS = 60_000;

const base64 = (text: string): string => Buffer.from(text).toString("base64");
const LOCK = base64("lock");

interface Answer {
  ID?: string;
  kvs?: { key: string; value: string }[];
}

export interface Experience {
  acknowledged: number;
  /** The acknowledged writes that cannot be read back. */
  lost: string[];
  /** Everybody who has had the lock, in order, and then its holder at the end. */
  holders: string[];
  /** The errors of requests that failed over a certificate or the scheme, as opposed to a member that was stopping. */
  refusals: string[];
  longestPauseMs: number;
}

export type Credentials = Pick<RequestOptions, "ca" | "cert" | "key" | "servername">;

const REFUSED = /certificate|alert|wrong version|HTTPS server/i;

export class EtcdClients {
  private readonly refusals: string[] = [];
  private readonly pods: Cache<"Pod">;
  private readonly written: string[] = [];
  private readonly holders: string[] = [];
  private readonly loops: Promise<void>[] = [];
  private readonly prefix = `written/${Date.now()}/`;
  private lease?: string;
  private turn = 0;
  private attempts = 0;
  private lastWrite = performance.now();
  private longestPauseMs = 0;
  private isStopped = false;

  private constructor(
    kube: Kube,
    private readonly namespace: string,
    /** Without them the clients speak plain HTTP. They can be changed at any time. */
    public credentials?: Credentials,
  ) {
    this.pods = new Cache(kube, "Pod");
  }

  /** For the one etcd in a namespace. It resolves once the lock is held. */
  static async start(kube: Kube, namespace: string, credentials?: Credentials): Promise<EtcdClients> {
    const clients = new EtcdClients(kube, namespace, credentials);
    await clients.pods.start();
    await clients.begin();
    return clients;
  }

  async stop(): Promise<Experience> {
    // A pause that is still going on counts too.
    await this.persist(() => this.write());
    this.isStopped = true;
    await Promise.all(this.loops);
    try {
      const range = { key: base64(this.prefix), range_end: base64(`${this.prefix}~`), keys_only: true };
      const stored = new Set((await this.persist(() => this.call("kv/range", range))).kvs?.map(({ key }) => key));
      const lock = await this.persist(() => this.call("kv/range", { key: LOCK }));
      await this.call("kv/deleterange", { key: LOCK }).catch(() => undefined);
      return {
        acknowledged: this.written.length,
        lost: this.written.filter((key) => !stored.has(base64(key))),
        holders: [...this.holders, Buffer.from(lock.kvs?.[0]?.value ?? "", "base64").toString()],
        refusals: this.refusals,
        longestPauseMs: this.longestPauseMs,
      };
    } finally {
      this.pods.stop();
    }
  }

  abandon(): void {
    this.isStopped = true;
    this.pods.stop();
  }

  private async begin(): Promise<void> {
    this.lease = (await this.persist(() => this.call("lease/grant", { TTL: LEASE_SECONDS }))).ID;
    await this.persist(() => this.call("kv/put", { key: LOCK, value: base64("holder"), lease: this.lease }));
    this.holders.push("holder");
    this.lastWrite = performance.now();
    this.repeat(BETWEEN_WRITES_MS, () => this.write());
    this.repeat(BETWEEN_LOCK_CALLS_MS, () => this.call("lease/keepalive", { ID: this.lease }));
    this.repeat(BETWEEN_LOCK_CALLS_MS, () => this.contend());
  }

  private async write(): Promise<void> {
    const key = this.prefix + this.attempts++;
    await this.call("kv/put", { key: base64(key), value: base64(key) });
    this.written.push(key);
    this.longestPauseMs = Math.max(this.longestPauseMs, performance.now() - this.lastWrite);
    this.lastWrite = performance.now();
  }

  /** Takes the lock if nobody has it. */
  private async contend(): Promise<void> {
    const compare = [{ key: LOCK, target: "CREATE", create_revision: "0" }];
    const success = [{ request_put: { key: LOCK, value: base64("rival") } }];
    if ("succeeded" in (await this.call("kv/txn", { compare, success }))) this.holders.push("rival");
  }

  private repeat(pauseMs: number, work: () => Promise<unknown>): void {
    const loop = async (): Promise<void> => {
      for (; !this.isStopped; await sleep(pauseMs)) {
        await work().catch(({ message }: Error) => REFUSED.test(message) && this.refusals.push(message));
      }
    };
    this.loops.push(loop());
  }

  private async persist<T>(work: () => Promise<T>): Promise<T> {
    for (const deadline = Date.now() + LAST_READ_MS; ; await sleep(BETWEEN_WRITES_MS)) {
      try {
        return await work();
      } catch (error) {
        if (Date.now() > deadline) throw error;
      }
    }
  }

  /** Each request goes to the next pod that the client Service would choose from. */
  private async call(path: string, body: object): Promise<Answer> {
    const ready = this.pods
      .all()
      .filter(({ metadata }) => metadata?.namespace === this.namespace && !metadata.deletionTimestamp)
      .filter(({ metadata }) => !metadata?.labels?.["job-name"])
      .filter((pod) => pod.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True"));
    const pod = ready[this.turn++ % ready.length];
    if (!pod) throw new Error(`No pod in ${this.namespace} is ready.`);
    const prefix = /:v?3\.3\./.test(pod.spec?.containers[0]?.image ?? "") ? "v3beta" : "v3";
    const { credentials } = this;
    const options = { ...credentials, host: pod.status?.podIP, port: 2379, path: `/${prefix}/${path}`, method: "POST" };
    const request = (credentials ? secureRequest : plainRequest)({
      ...options,
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    const [response] = (await once(request.on("error", () => {}).end(JSON.stringify(body)), "response")) as [
      IncomingMessage,
    ];
    const answer = await text(response);
    if (response.statusCode !== 200) throw new Error(answer);
    return JSON.parse(answer) as Answer;
  }
}
