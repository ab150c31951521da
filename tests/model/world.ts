// The model as a world, with the proxy's verdicts played at the provider's transport.
import { Kube } from "../../dev/kube";
import { PROVISIONER } from "../../dev/node/volumes";
import { RequestTimeout } from "../../provider/kube/connection";
import { PodUnreachable } from "../../provider/kube/errors";
import type { Request, Response } from "../../provider/kube/transport";
import type { Clock } from "../../provider/util/clock";
import { Driver, type DriverOptions } from "../support/driver";
import { unique } from "../support/names";
import type { OperatorOptions } from "../support/operators";
import { isWrite, through } from "../support/relay";
import { ifAbsent, type Judge, type Keys, type Line, type Origin, type World } from "../support/world";
import type { ApiServer } from "./api-server";
import { ModelCluster } from "./cluster";
import { respond } from "./http";

const LEAST_SLEEP_MS = 5000;
const ETCD_TIMEOUT_MS = 15_000;

class ModelKube extends Kube {
  constructor(private readonly server: ApiServer) {
    super({ server: "", token: "" });
  }

  async request(method: any, path: string, body?: any) {
    const { status, text } = respond(this.server, { method, path, body });
    if (status >= 300) throw Object.assign(new Error(`${method} ${path}: ${text}`), { status });
    return JSON.parse(text);
  }

  find(kind: any, name: string, namespace?: string) {
    return this.get(kind, name, namespace).catch(ifAbsent);
  }

  delete(kind: any, name: string, namespace?: string) {
    return super.delete(kind, name, namespace).catch(ifAbsent);
  }
}

interface Pace {
  /** How long a request takes, which decides how far the controllers get between two of them. */
  latencyMs?: number;
  /** Each pause lasts until the controllers have come to rest, which saves the polls in between. */
  oversleeps?: boolean;
}

export class ModelWorld implements World {
  readonly cluster: ModelCluster;
  readonly kube: Kube;
  private readonly clock: Clock;

  constructor({ latencyMs, oversleeps }: Pace) {
    const cluster = new ModelCluster("model", latencyMs);
    const sleep = (milliseconds: number) => {
      cluster.settle();
      return cluster.clock.sleep(Math.max(milliseconds, LEAST_SLEEP_MS));
    };
    this.cluster = cluster;
    this.kube = new ModelKube(cluster.server);
    this.clock = oversleeps ? { ...cluster.clock, sleep } : cluster.clock;
  }

  async eventually<T>(check: () => T | Promise<T>) {
    this.cluster.settle();
    return check();
  }

  /** A run that sets KUBECONFIG finds another, empty cluster. */
  stack(from?: Origin, env?: DriverOptions["env"]) {
    const connect = async (_choice: unknown, { KUBECONFIG }: NodeJS.ProcessEnv) =>
      (KUBECONFIG ? new ModelCluster(KUBECONFIG) : this.cluster).transport;
    const platform = { clock: this.clock, connect };
    return new Driver({ platform, env, project: from?.project, entries: from?.entries });
  }

  /** The model's operators watch every namespace. */
  async startOperators({ folder }: OperatorOptions) {
    const [namespace, storageClassName] = [unique("operators"), unique("folder")];
    const fields = { provisioner: PROVISIONER, allowVolumeExpansion: true, volumeBindingMode: "WaitForFirstConsumer" };
    await this.kube.create("Namespace", { metadata: { name: namespace } });
    await this.kube.create("StorageClass", { metadata: { name: storageClassName }, ...fields, ...folder });
    return { namespace, storageClassName, failures: new Map(), stop: async () => {} };
  }

  async keysOf(pods: any[]): Promise<Keys> {
    const keys = this.cluster.node.keysOf(pods);
    return { put: async (key, value) => keys.set(key, value), get: async (key) => keys.get(key) ?? "" };
  }

  async openLine(judge: Judge): Promise<Line> {
    const [{ clock }, { transport }] = [this, this.cluster];
    const underWay = new Set<Promise<unknown>>();
    const pass = async (request: Request, send: () => Promise<Response>): Promise<Response> => {
      const isForEtcd = request.path.startsWith("/pods/");
      const verdict = await judge({
        method: isForEtcd ? "POST" : request.method,
        path: request.path.split("?")[0],
        body: request.method === "POST" ? JSON.stringify(request.body) : "",
        isWrite: isWrite(request),
      });
      if (verdict === "forward") return send();
      if (typeof verdict === "object") {
        const { status, headers, body } = verdict;
        const text = typeof body === "string" ? body : JSON.stringify(body);
        return { status, text, retryAfterSeconds: Number(headers?.["retry-after"]) || undefined, warnings: [] };
      }
      if (verdict.endsWith("-after")) await send();
      const isHeld = verdict.startsWith("hold");
      if (isHeld) await clock.sleep(isForEtcd ? ETCD_TIMEOUT_MS : transport.requestTimeoutMs);
      const cause = isHeld ? "no answer within its time" : "socket hang up";
      if (isForEtcd) throw new PodUnreachable(cause);
      throw isHeld ? new RequestTimeout(cause) : Object.assign(new Error(cause), { code: "ECONNRESET" });
    };
    return {
      clock,
      transport: through(transport, (request, send) => {
        const sent = pass(request, send);
        underWay.add(sent);
        return sent.finally(() => underWay.delete(sent));
      }),
      close: async () => void (await Promise.allSettled(underWay)),
    };
  }
}
