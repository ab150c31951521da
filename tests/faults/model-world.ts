// The histories' model of a cluster, with the proxy's verdicts played at the provider's transport.
import { Kube } from "../../dev/kube";
import { PROVISIONER } from "../../dev/node/volumes";
import { RequestTimeout } from "../../provider/kube/connection";
import { PodUnreachable } from "../../provider/kube/errors";
import type { Request, Response } from "../../provider/kube/transport";
import type { Clock } from "../../provider/util/clock";
import type { ApiServer } from "../model/api-server";
import { ModelCluster } from "../model/cluster";
import { respond } from "../model/http";
import { unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { isWrite } from "../support/interruptions";
import type { OperatorOptions } from "../support/operators";
import { through } from "../support/platform";
import { ifAbsent, type Judge, type Keys, type Line, type World } from "./world";

/** The controllers take a step after every tenth request, so they race the provider. */
const LATENCY_MS = 10;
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

export class ModelWorld implements World {
  readonly cluster = new ModelCluster("model", LATENCY_MS);
  readonly kube = new ModelKube(this.cluster.server);

  /** It oversleeps until the controllers have come to rest, since the polls in between would be most of a case's cost. */
  private readonly clock: Clock = {
    now: this.cluster.clock.now,
    sleep: (milliseconds) => {
      this.cluster.settle();
      return this.cluster.clock.sleep(Math.max(milliseconds, LEAST_SLEEP_MS));
    },
  };

  constructor() {
    this.cluster.server.tracksManagers = true;
    this.cluster.server.create("Namespace", { metadata: { name: "default" } });
  }

  async eventually<T>(check: () => T | Promise<T>) {
    this.cluster.settle();
    return check();
  }

  stack(from?: Driver) {
    const [{ clock }, { transport }] = [this, this.cluster];
    const platform = { clock, connect: async () => transport };
    return new Driver({ platform, project: from?.project, entries: from?.entries });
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
