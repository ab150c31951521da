// Somebody else's workload on the model, a program for its volumes, and what must hold while they move.
import { bytesOf, requestOf } from "../../dev/csi/claims";
import { PROVISIONER } from "../../dev/node/volumes";
import type { Request } from "../../provider/kube/transport";
import type { Program } from "../support/description";
import { Driver, type DriverRunOptions } from "../support/driver";
import { isWrite } from "../support/relay";
import { Tripwire } from "../support/tripwire";
import { attempt } from "./admission";
import { ModelCluster } from "./cluster";
import { isReady } from "./controllers";
import { runBudgets } from "./disruptions";
import { WRITER_IMAGE } from "./writers";

export const NAMESPACE = "shop";
export const FIRST_SIZE = "4Gi";
const LABELS = { app: "db" };

export interface Shape {
  /** A StatefulSet gets a `StatefulSetVolumes`, and a Deployment a `ClaimVolumes`. */
  kind: "StatefulSet" | "Deployment";
  replicas?: number;
  /** The names of its claim templates, or of its claims. */
  volumes?: string[];
  accessMode?: string;
  /** Parts of the specs of the workload, of a PodDisruptionBudget and of each claim. */
  spec?: object;
  budget?: object;
  claim?: object;
  quota?: string;
  bindsAtOnce?: boolean;
  latencyMs?: number;
}

/** Each is given for all of the volumes. */
export interface Settings {
  storage?: string;
  storageClassName?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  allowVolumeMigration?: boolean;
  copyPod?: object;
  claims?: object;
}

export const TO_NEW: Settings = { storageClassName: "new", allowVolumeMigration: true };

export class ModelWorkload {
  readonly server;
  readonly writers;
  readonly stack: Driver;
  readonly volumes: string[];
  /** Whether the owner creates a missing claim at once, and with which settings. */
  restores?: Settings;

  constructor(
    readonly shape: Shape,
    readonly cluster = new ModelCluster("model", shape.latencyMs ?? 10),
  ) {
    const { server, clock, transport } = cluster;
    const { kind, budget, quota, bindsAtOnce, volumes = ["data"] } = shape;
    [this.server, this.writers, this.volumes] = [server, cluster.writers, volumes];
    this.stack = new Driver({ platform: { clock, connect: async () => transport } });
    server.tracksManagers = true;
    server.create("Namespace", { metadata: { name: NAMESPACE } });
    const volumeBindingMode = bindsAtOnce ? "Immediate" : "WaitForFirstConsumer";
    for (const name of ["old", "new", "third"]) {
      const fields = { provisioner: PROVISIONER, allowVolumeExpansion: true, volumeBindingMode };
      server.create("StorageClass", { metadata: { name }, ...fields });
    }
    if (quota) this.create("ResourceQuota", "storage", { hard: { "requests.storage": quota } });
    if (budget) this.create("PodDisruptionBudget", "db", { selector: { matchLabels: LABELS }, ...budget });
    this.restoreClaims({});
    this.create(kind, "db", this.specOf(shape));
    cluster.others.push(() => {
      runBudgets(server, NAMESPACE);
      if (this.restores) this.restoreClaims(this.restores);
    });
    cluster.settle();
  }

  create(kind: string, name: string, spec: object, metadata: object = {}) {
    const object = { metadata: { name, namespace: NAMESPACE, ...metadata }, spec };
    return this.server.create(kind, object, { manager: "owner" });
  }

  get owner() {
    return this.server.find(this.shape.kind, "db", NAMESPACE);
  }

  get pods() {
    return this.server.list("Pod", NAMESPACE).filter(({ metadata }) => metadata.labels?.app === LABELS.app);
  }

  get claims() {
    return this.server.list("PersistentVolumeClaim", NAMESPACE).filter(({ metadata }) => metadata.labels?.app);
  }

  volumeOf({ spec }: any) {
    return this.server.find("PersistentVolume", spec.volumeName);
  }

  /** The class and the size of each claim's volume. */
  get disks() {
    return this.claims
      .map((claim) => this.volumeOf(claim).spec)
      .map((it) => `${it.storageClassName} ${it.capacity.storage}`);
  }

  program(settings: Settings, timeout = "4m"): Program {
    const { allowVolumeMigration, copyPod, claims = { names: this.volumes }, ...declared } = settings;
    const byTemplate = Object.entries(declared)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => [key, Object.fromEntries(this.volumes.map((name) => [name, value]))]);
    const isSet = this.shape.kind === "StatefulSet";
    const own = isSet
      ? { statefulSet: { name: "db", namespace: NAMESPACE }, ...Object.fromEntries(byTemplate) }
      : { claims: { namespace: NAMESPACE, ...claims }, ...declared };
    const args = { ...own, allowVolumeMigration, copyPod };
    const options = { customTimeouts: { create: timeout, update: timeout } };
    return { volumes: { type: isSet ? "StatefulSetVolumes" : "ClaimVolumes", args, options } };
  }

  /** This and the next two give a failure as their result. */
  preview(settings: Settings, options?: DriverRunOptions) {
    return this.stack.preview(this.program(settings), { mayFail: true, ...options });
  }

  up(settings: Settings, options?: DriverRunOptions) {
    return this.upWhile(settings, () => false, options);
  }

  /** `afterWrite` sees each write that succeeds, and kills the provider by returning true. */
  async upWhile(settings: Settings | undefined, afterWrite: (write: Request) => unknown, options?: DriverRunOptions) {
    const tripwire = new Tripwire({
      after: (request, response) => isWrite(request) && response?.status < 300 && afterWrite(request) === true,
    });
    const result = await this.stack.up(settings ? this.program(settings) : {}, { mayFail: true, tripwire, ...options });
    tripwire.kill();
    this.cluster.settle();
    return result;
  }

  /** What is wrong with the data. This must be empty at all times. */
  get harm(): string[] {
    const { violations, served } = this.writers;
    const isStale = ({ metadata, spec, status }: any) =>
      status.phase === "Bound" && !this.writers.isComplete(metadata.name, spec.volumeName);
    return [
      ...new Set(violations),
      ...[...served].filter((name) => !this.server.find("PersistentVolume", name)).map((name) => `${name} is gone.`),
      ...this.claims.filter(isStale).map(({ metadata }) => `${metadata.name} lacks rows.`),
    ];
  }

  /** What keeps the workload from running, now or after a restart. */
  get outages(): string[] {
    const [ready, wanted] = [this.pods.filter(isReady).length, this.owner?.spec.replicas];
    const leaving = [...this.claims, ...this.pods].filter(({ metadata }) => metadata.deletionTimestamp);
    return [
      ...(ready === wanted ? [] : [`${ready} of ${wanted} pods are Ready.`]),
      ...leaving.map(({ metadata }) => `${metadata.name} is being deleted.`),
    ];
  }

  /** What a move has left, apart from the volumes that it keeps. */
  get leftovers(): string[] {
    const isLeft = (object: any) => {
      const { labels, annotations = {}, finalizers } = object.metadata;
      if (object.kind !== "PersistentVolume")
        return /pulumi-kube-storage\/(move|copy)/.test(JSON.stringify([labels, finalizers]));
      const marks = Object.keys({ ...labels, ...annotations }).filter((key) => key.startsWith("pulumi-kube-storage/"));
      const state = [object.status.phase, object.spec.persistentVolumeReclaimPolicy, ...marks].join();
      return !["Bound,Delete", "Released,Retain,pulumi-kube-storage/move,pulumi-kube-storage/kept-since"].includes(
        state,
      );
    };
    return this.server
      .all()
      .filter(isLeft)
      .map(({ kind, metadata, status }) => `${kind} ${metadata.name} is left: ${JSON.stringify([status, metadata])}`);
  }

  /** How the claims, their volumes and the templates differ from the settings. */
  differencesFrom({ storage, storageClassName, labels = {} }: Settings): string[] {
    const bound = this.claims.filter(({ status }) => status.phase === "Bound");
    const labelsDiffer = ({ metadata }: any) =>
      Object.entries(labels).some(([key, value]) => metadata.labels?.[key.replace(/-$/, "")] !== (value || undefined));
    const differs = (claim: any) =>
      bytesOf(claim.status.capacity?.storage ?? requestOf(claim)) < bytesOf(storage) ||
      [claim, this.volumeOf(claim) ?? claim].some(
        ({ spec }) => storageClassName && spec.storageClassName !== storageClassName,
      ) ||
      labelsDiffer(claim);
    return [...bound, ...(this.owner.spec.volumeClaimTemplates ?? [])]
      .filter(differs)
      .map((claim) => `${claim.metadata.name} differs: ${JSON.stringify([claim.spec, this.volumeOf(claim)?.spec])}`);
  }

  expectSettled(settings: Settings) {
    this.cluster.settle();
    expect([...this.harm, ...this.outages, ...this.leftovers, ...this.differencesFrom(settings)]).toEqual([]);
  }

  private claimSpec({ storage = FIRST_SIZE, storageClassName = "old" }: Settings) {
    const { accessMode = "ReadWriteOnce", claim } = this.shape;
    return { storageClassName, accessModes: [accessMode], resources: { requests: { storage } }, ...claim };
  }

  private restoreClaims(settings: Settings) {
    for (const name of this.shape.kind === "Deployment" ? this.volumes : []) {
      if (this.server.find("PersistentVolumeClaim", name, NAMESPACE)) continue;
      attempt(() => this.create("PersistentVolumeClaim", name, this.claimSpec(settings), { labels: LABELS }));
    }
  }

  private specOf({ kind, replicas = 1, spec }: Shape) {
    const isSet = kind === "StatefulSet";
    const volumes = isSet ? [] : this.volumes.map((name) => ({ name, persistentVolumeClaim: { claimName: name } }));
    const template = {
      metadata: { labels: LABELS },
      spec: { containers: [{ name: "db", image: WRITER_IMAGE }], volumes },
    };
    const volumeClaimTemplates = this.volumes.map((name) => ({ metadata: { name }, spec: this.claimSpec({}) }));
    return { replicas, selector: { matchLabels: LABELS }, template, ...(isSet && { volumeClaimTemplates }), ...spec };
  }
}
