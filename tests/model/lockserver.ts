// One EtcdLockserver in a model of its own, for unit tests of what a user sees.
import { PROVISIONER } from "../../dev/node/volumes";
import { PodUnreachable } from "../../provider/kube/errors";
import type { Request, Transport } from "../../provider/kube/transport";
import type { Program } from "../support/description";
import { Driver, type DriverRunOptions } from "../support/driver";
import { isWrite } from "../support/relay";
import { ModelCluster } from "./cluster";

const NAMESPACE = "default";

/** The arguments, where `size` and `volume` are short for parts of the claim template. */
export function argsOf({ size = "10Gi", volume = {}, ...args }: any = {}) {
  const dataVolumeClaimTemplate = { storageClassName: "fast", resources: { requests: { storage: size } }, ...volume };
  return { metadata: { name: "topo" }, dataVolumeClaimTemplate, ...args };
}

export function programOf(settings: object = {}, options: object = {}): Program {
  const customTimeouts = { create: "5m", update: "5m" };
  return { topo: { type: "EtcdLockserver", args: argsOf(settings), options: { customTimeouts, ...options } } };
}

/** A request that is no GET. */
interface Sent {
  method: Request["method"];
  /** Such as "pods/topo-0". */
  target: string;
  body: any;
  at: number;
}

export class ModelLockserver {
  readonly cluster = new ModelCluster("model");
  readonly server = this.cluster.server;
  readonly stack: Driver;
  /** What the last `preview`, `up` or `update` has sent to the API server. */
  writes: Sent[] = [];
  dryRuns: Sent[] = [];
  canReachEtcd = true;

  /** Gives a lockserver whose claims are bound and whose pods are Ready. */
  static async create(settings?: object, options?: object) {
    const lockserver = new ModelLockserver();
    await lockserver.stack.up(programOf(settings, options));
    expect(lockserver.stack.outputs("topo").incomplete).toBeUndefined();
    lockserver.cluster.settle();
    return lockserver;
  }

  constructor() {
    const { server, clock, transport: direct } = this.cluster;
    server.create("Namespace", { metadata: { name: NAMESPACE } });
    server.create("StorageClass", { metadata: { name: "fast" }, provisioner: PROVISIONER, allowVolumeExpansion: true });
    // Members do not start while a variable's ConfigMap is missing, so there is one for `extraEnv` to name.
    server.create("ConfigMap", { metadata: { name: "a", namespace: NAMESPACE }, data: { b: "1" } });
    const transport: Transport = {
      ...direct,
      send: async (request, ...rest) => {
        this.note(request);
        return direct.send(request, ...rest);
      },
      postToPod: (request) =>
        this.canReachEtcd ? direct.postToPod(request) : Promise.reject(new PodUnreachable("connection refused")),
    };
    this.stack = new Driver({ platform: { clock, connect: async () => transport } });
  }

  get(kind: string, name: string) {
    return this.server.get(kind, name, NAMESPACE);
  }

  /** Changes an object as a controller would, without admission. */
  edit(kind: string, name: string, patch: object) {
    this.server.update(this.get(kind, name), patch);
  }

  get etcdContainer() {
    return this.get("StatefulSet", "topo").spec.template.spec.containers[0];
  }

  /** This and the next two give a failure as their result. */
  preview(settings?: object, options?: DriverRunOptions) {
    return this.run("preview", settings, options);
  }

  up(settings?: object, options?: DriverRunOptions) {
    return this.run("up", settings, options);
  }

  /** An `up` that updates even if nothing has changed, as the engine does after an update that failed. */
  update(settings?: object) {
    this.stack.state("topo").unfinished = true;
    return this.up(settings);
  }

  private run(command: "preview" | "up", settings?: object, options?: DriverRunOptions) {
    [this.writes, this.dryRuns] = [[], []];
    return this.stack[command](programOf(settings), { mayFail: true, ...options });
  }

  private note({ method, path, body }: Request & { body?: any }) {
    if (method === "GET" || path.includes("accessreviews")) return;
    const full = path.split("?")[0] + (method === "POST" ? `/${body.metadata.name}` : "");
    const sent = { method, target: full.split("/").slice(-2).join("/"), body, at: this.server.now };
    (isWrite({ method, path, body }) ? this.writes : this.dryRuns).push(sent);
  }
}
