// A namespace that the operators watch, and their resources as a test declares them and the cluster shows them.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { startEtcdOperator } from "../../dev/operators/etcd-io";
import { startRealEtcdOperator, startRealVitessOperator } from "../../dev/operators/real";
import { startVitessOperator } from "../../dev/operators/vitess";
import { createNamespace, kube, sandbox, unique } from "./cluster";
import { installDefinition } from "./definitions";
import type { Declaration } from "./description";
import { createFolderClass, ETCDCTL, Etcd, watchMembers } from "./etcd";
import { uidsOf } from "./lockserver";

export interface OperatorSite {
  namespace: string;
  /** A class that can expand. */
  storageClassName: string;
  /** The real operators' logs, and the stand-ins' last error for each resource. */
  log(): string;
  /** Stops the operators, and leaves the namespace as it is. The model has no such step. */
  stopOperators?(): Promise<unknown>;
  stop(): Promise<void>;
}

export interface OperatorOptions {
  writesStatus?: boolean;
  /** Run the stand-ins even where a variable names a real operator. */
  standIn?: boolean;
  /** For the etcd-io operator's stand-in. */
  mayPromote?: () => boolean;
  /** The kinds whose operators run. Default: both. */
  kinds?: string[];
  /** Fields for the class. */
  folder?: object;
}

/** The real operator of each kind, where a variable names its binary. It then runs in place of the stand-in. */
export const REAL = {
  EtcdLockserver: process.env.KUBE_STORAGE_VITESS_OPERATOR,
  EtcdCluster: process.env.KUBE_STORAGE_ETCD_OPERATOR,
};

export interface RunningOperator {
  log(): string;
  stop(): Promise<void>;
}

/** The real Vitess operator watches all of its kinds, and exits if the cluster lacks one. */
export async function installVitessDefinitions() {
  const folder = process.env.KUBE_STORAGE_CRDS;
  const texts = (folder ? readdirSync(folder) : [])
    .filter((name) => name.endsWith(".yaml"))
    .map((name) => readFileSync(join(String(folder), name), "utf8"))
    .filter((text) => text.includes("group: planetscale.com"));
  if (!texts.some((text) => /kind: VitessShard\b/.test(text))) {
    throw new Error("The real Vitess operator needs all of its CRDs in the folder that KUBE_STORAGE_CRDS names.");
  }
  for (const text of texts) await installDefinition(kube, parse(text, { maxAliasCount: -1 }));
}

/** No release of the etcd-io operator writes a status, so `writesStatus` always gives a stand-in. */
export async function startOperator(
  kind: string,
  namespace: string,
  { writesStatus = false, standIn = writesStatus, mayPromote }: OperatorOptions = {},
): Promise<RunningOperator> {
  const program = standIn ? undefined : REAL[kind];
  if (kind === "EtcdCluster") {
    return program
      ? startRealEtcdOperator(program, { sandbox, kube, namespace })
      : startEtcdOperator(kube, namespace, { etcdctl: ETCDCTL, writesStatus, asReleased: !writesStatus, mayPromote });
  }
  if (!program) return startVitessOperator(kube, namespace);
  await installVitessDefinitions();
  return startRealVitessOperator(program, { sandbox, kube, namespace });
}

/** No other namespace has an operator. */
export async function startOperators(options: OperatorOptions = {}): Promise<OperatorSite> {
  const { kinds = ["EtcdLockserver", "EtcdCluster"], folder } = options;
  const namespace = await createNamespace("operators");
  const operators = await Promise.all(kinds.map((kind) => startOperator(kind, namespace, options)));
  const running = [...operators];
  const stopOperators = () => Promise.all(running.splice(0).map((operator) => operator.stop()));
  return {
    namespace,
    storageClassName: await createFolderClass(folder),
    log: () => operators.map((operator) => operator.log()).join("\n"),
    stopOperators,
    async stop() {
      await stopOperators();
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
