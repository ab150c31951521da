// A namespace that the stand-in operators watch, and their resources as a test declares them and the cluster shows them.
import { startEtcdOperator } from "../../dev/operators/etcd-io";
import { startVitessOperator } from "../../dev/operators/vitess";
import { createNamespace, kube, unique } from "./cluster";
import type { Declaration } from "./description";
import { createFolderClass, ETCDCTL, Etcd, watchMembers } from "./etcd";
import { uidsOf } from "./lockserver";

export interface OperatorSite {
  namespace: string;
  /** A class that can expand. */
  storageClassName: string;
  /** What each EtcdCluster's operator has last logged as an error. */
  failures: Map<string, string>;
  stop(): Promise<void>;
}

export interface OperatorOptions {
  writesStatus?: boolean;
  /** The kinds whose operators run. Default: both. */
  kinds?: string[];
  /** Fields for the class. */
  folder?: object;
}

/** No other namespace has an operator. */
export async function startOperators(options: OperatorOptions = {}): Promise<OperatorSite> {
  const { writesStatus = false, kinds = ["EtcdLockserver", "EtcdCluster"], folder } = options;
  const namespace = await createNamespace("operators");
  const vitess = kinds.includes("EtcdLockserver") ? await startVitessOperator(kube, namespace) : undefined;
  const etcdIo = kinds.includes("EtcdCluster")
    ? await startEtcdOperator(kube, namespace, { etcdctl: ETCDCTL, writesStatus })
    : undefined;
  return {
    namespace,
    storageClassName: await createFolderClass(folder),
    failures: etcdIo?.failures ?? new Map(),
    async stop() {
      await Promise.all([vitess?.stop(), etcdIo?.stop()]);
      await kube.delete("Namespace", namespace);
    },
  };
}

abstract class Operated {
  abstract readonly kind: "EtcdLockserver" | "EtcdCluster";
  abstract readonly selector: string;
  readonly namespace: string;

  constructor(
    readonly site: Pick<OperatorSite, "namespace" | "storageClassName">,
    readonly name = unique("topo"),
  ) {
    this.namespace = site.namespace;
  }

  get metadata() {
    return { name: this.name, namespace: this.namespace };
  }

  object(): Promise<any> {
    return kube.find(this.kind, this.name, this.namespace);
  }

  /** As somebody with kubectl would. */
  create(spec: object, metadata = {}) {
    return kube.create(this.kind, { metadata: { ...this.metadata, ...metadata }, spec });
  }

  edit(spec: object) {
    return kube.patch(this.kind, this.name, { spec }, this.namespace);
  }

  pods(): Promise<any[]> {
    return kube.list("Pod", this.namespace, this.selector);
  }

  claims(): Promise<any[]> {
    return kube.list("PersistentVolumeClaim", this.namespace, this.selector);
  }

  /** The capacity of each claim. */
  async sizes() {
    return (await this.claims()).map(({ status }) => status.capacity?.storage);
  }

  async identity() {
    return { pods: uidsOf(await this.pods()), claims: uidsOf(await this.claims()) };
  }

  /** A client for one member, counted from zero. */
  async etcd(member = 0) {
    return new Etcd([`${(await this.pods())[member].status.podIP}:2379`]);
  }

  /** Frees the machine of its etcd processes. */
  async remove() {
    await kube.delete(this.kind, this.name, this.namespace);
    await kube.delete("StatefulSet", this.name, this.namespace);
    for (const { metadata } of await this.pods()) await kube.delete("Pod", metadata.name, this.namespace);
  }
}

export class Vitess extends Operated {
  readonly kind = "EtcdLockserver";
  readonly selector = `etcd.planetscale.com/lockserver=${this.name}`;
  readonly memberNames = [1, 2, 3].map((index) => `${this.name}-${index}`);

  template(storage: unknown, more = {}) {
    return { storageClassName: this.site.storageClassName, resources: { requests: { storage } }, ...more };
  }

  /** `size` and `volume` go into `dataVolumeClaimTemplate`. */
  declare({ size = "20Gi", volume = {}, ...args }: any = {}, options = {}): Declaration {
    const dataVolumeClaimTemplate = this.template(size, volume);
    return { type: "VitessLockserver", args: { metadata: this.metadata, dataVolumeClaimTemplate, ...args }, options };
  }

  service(role: "client" | "peer"): Promise<any> {
    return kube.find("Service", `${this.name}-${role}`, this.namespace);
  }

  budget() {
    return kube.find("PodDisruptionBudget", `etcd-lockserver-${this.name}`, this.namespace);
  }

  watch() {
    return watchMembers(this.memberNames, this.namespace);
  }
}

export class EtcdIo extends Operated {
  readonly kind = "EtcdCluster";
  readonly selector = `controller=${this.name}`;

  /** `storage` goes into `storageSpec`. */
  spec({ storage = {}, ...more }: any = {}) {
    const storageSpec = { storageClassName: this.site.storageClassName, volumeSizeRequest: "100M", ...storage };
    return { size: 1, version: "v3.5.21", storageSpec, ...more };
  }

  declare(args: any = {}, options = {}): Declaration {
    return { type: "EtcdCluster", args: { metadata: this.metadata, ...this.spec(args) }, options };
  }

  statefulSet(): Promise<any> {
    return kube.find("StatefulSet", this.name, this.namespace);
  }
}
