// An EtcdLockserver as a test declares it, and as the cluster shows it.
// The provider loads these on first use, which jest forbids once any concurrent test of a file has ended.
import "croner";
import "selfsigned";
import { createNamespace, eventually, kube } from "./cluster";
import type { Declaration, Program } from "./description";
import { Driver } from "./driver";
import { createFolderClass, Etcd, isReady, watchMembers } from "./etcd";

const RESTRICTED = { "pod-security.kubernetes.io/enforce": "restricted" };

/** Without requests, every plan has a warning. */
const REQUESTS = { requests: { cpu: "10m" } };

export const uidsOf = (objects: any[]) => objects.map((object) => object?.metadata.uid);

export interface Settings {
  size?: unknown;
  storageClassName?: unknown;
  /** More of `dataVolumeClaimTemplate`. */
  volume?: object;
  [argument: string]: unknown;
}

export class Lockserver {
  readonly name = "topo";
  readonly etcd: Etcd;
  readonly podNames: string[];
  readonly claimNames: string[];

  constructor(
    readonly namespace: string,
    private readonly settings: Settings,
  ) {
    this.etcd = new Etcd(this.address);
    this.podNames = Array.from({ length: Number(settings.replicas ?? 3) }, (_, index) => `${this.name}-${index}`);
    this.claimNames = this.podNames.map((pod) => `data-${pod}`);
  }

  /** Each one gets a namespace of its own, in which the API server admits only `restricted` pods. */
  static async prepare(settings: Settings) {
    return new Lockserver(await createNamespace("lockserver", RESTRICTED), settings);
  }

  get address() {
    return `${this.name}-client.${this.namespace}.svc:2379`;
  }

  /** It is plain, for the tests' plain clients. `tls: undefined` leaves the argument out. */
  declare(changes: Settings = {}, options: object = {}): Declaration {
    const settings: Settings = { resources: REQUESTS, tls: false, ...this.settings, ...changes };
    const { size = "10Gi", storageClassName, volume, metadata, ...args } = settings;
    return {
      type: "EtcdLockserver",
      args: {
        metadata: { name: this.name, namespace: this.namespace, ...(metadata as object) },
        dataVolumeClaimTemplate: { storageClassName, resources: { requests: { storage: size } }, ...volume },
        ...args,
      },
      options,
    };
  }

  statefulSet(): Promise<any> {
    return kube.find("StatefulSet", this.name, this.namespace);
  }

  service(role: "client" | "peer"): Promise<any> {
    return kube.find("Service", `${this.name}-${role}`, this.namespace);
  }

  /** Through whichever version of the API this Kubernetes serves. */
  async budget() {
    const { preferredVersion }: any = await kube.request("GET", "/apis/policy");
    const path = `/apis/${preferredVersion.groupVersion}/namespaces/${this.namespace}/poddisruptionbudgets`;
    return (await kube.request<any>("GET", path)).items.find(({ metadata }) => metadata.name === this.name);
  }

  pods(): Promise<any[]> {
    return kube.list("Pod", this.namespace, "!job-name");
  }

  claims(): Promise<any[]> {
    return kube.list("PersistentVolumeClaim", this.namespace);
  }

  /** The names of the claims' PersistentVolumes. */
  async disks(): Promise<string[]> {
    return (await this.claims()).map(({ spec }) => spec.volumeName);
  }

  /** What must stay the same while no member restarts and no volume is replaced. */
  async identity() {
    const pods = await this.pods();
    const restarts = pods.map((pod) => pod.status.containerStatuses?.[0].restartCount);
    return { pods: uidsOf(pods), restarts, claims: uidsOf(await this.claims()) };
  }

  /** `Kind/name` of everything in the namespace that a lockserver makes. */
  async inventory() {
    const names = (await this.budget()) ? [`PodDisruptionBudget/${this.name}`] : [];
    if (await kube.find("ConfigMap", `${this.name}-roster`, this.namespace))
      names.push(`ConfigMap/${this.name}-roster`);
    for (const kind of ["StatefulSet", "Service", "Pod", "PersistentVolumeClaim"] as const) {
      names.push(...(await kube.list(kind, this.namespace)).map(({ metadata }) => `${kind}/${metadata?.name}`));
    }
    return names.sort();
  }

  async expectReady() {
    expect((await this.pods()).filter(isReady).map((pod) => pod.metadata.name)).toEqual(this.podNames);
  }

  async expectSize(size: string) {
    const sizes = (await this.claims()).map(({ spec, status }) => [spec.resources.requests, status.capacity]);
    expect(sizes).toEqual(this.claimNames.map(() => [{ storage: size }, { storage: size }]));
    const { spec, metadata } = await this.statefulSet();
    expect(spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe(size);
    await eventually(async () => {
      const owners = (await this.pods()).map((pod) => pod.metadata.ownerReferences?.[0].uid);
      expect(owners).toEqual(this.podNames.map(() => metadata.uid));
    });
  }

  watch() {
    return watchMembers(this.podNames, this.namespace);
  }

  /** Deletes a member's claim and pod, as the loss of a disk would force somebody to. */
  async loseVolume(index: number) {
    const claim = this.claimNames[index];
    const { metadata } = await kube.get("PersistentVolumeClaim", claim, this.namespace);
    await kube.delete("PersistentVolumeClaim", claim, this.namespace);
    await kube.delete("Pod", this.podNames[index], this.namespace);
    await eventually(async () => {
      const [now] = uidsOf([await kube.find("PersistentVolumeClaim", claim, this.namespace)]);
      expect(now).not.toBe(metadata?.uid);
    });
  }

  /** Stops the members at once, which a namespace's deletion takes several seconds to get to. */
  async remove() {
    await kube.delete("StatefulSet", this.name, this.namespace);
    await kube.delete("Namespace", this.namespace);
  }
}

export interface Scene {
  lockserver: Lockserver;
  stack: Driver;
  className: string;
  /** The program that declares the lockserver as `topo`, with some settings changed. */
  program(changes?: Settings, options?: object): Program;
}

/** A test with a class, a namespace and an in-process stack of its own. The lockserver is not created yet. */
export function scenario(name: string, { folder, ...settings }: Settings, body: (scene: Scene) => Promise<void>) {
  test.concurrent(name, async () => {
    const className = await createFolderClass(folder as object);
    const lockserver = await Lockserver.prepare({ storageClassName: className, ...settings });
    // Far shorter than the default, so that a failure shows its cause before jest gives up.
    const customTimeouts = { create: "90s", update: "90s" };
    const program = (changes = {}, options = {}) => ({
      topo: lockserver.declare(changes, { customTimeouts, ...options }),
    });
    try {
      await body({ lockserver, stack: new Driver(), className, program });
    } finally {
      await lockserver.remove();
    }
  });
}

export const within = (time: string) => ({ customTimeouts: { create: time, update: time } });
