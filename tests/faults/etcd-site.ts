import { pathOf } from "../../dev/kube";
import type { Declaration, Program, Runner } from "../support/description";
import { Driver } from "../support/driver";
import { isReady } from "../support/etcd";
import { uidsOf } from "../support/lockserver";
import type { OperatorSite } from "../support/operators";
import { ifAbsent, type World } from "../support/world";
import { NAME, type Settings, type Subject } from "./etcd-subjects";
import { THEIR_LABEL } from "./scenario";
import { server } from "./server-world";

const BYSTANDER = "data-bystander-0";
const KINDS = ["StatefulSet", "Service", "PodDisruptionBudget", "Pod", "PersistentVolumeClaim"] as const;

interface Running {
  size: string;
  value: "precious" | "";
  members?: number;
}

/** A namespace and a class for one etcd, and an independent view of what is in them. */
export class Site {
  readonly namespace: string;
  readonly storageClassName: string;
  readonly path: string;

  private constructor(
    readonly subject: Subject,
    readonly operators: OperatorSite,
    readonly world: World,
  ) {
    this.namespace = operators.namespace;
    this.storageClassName = operators.storageClassName;
    this.path = pathOf(subject.kind, NAME, this.namespace);
  }

  /** `folder` holds fields for the class. */
  static async prepare(subject: Subject, folder?: object, world = server) {
    const site = new Site(subject, await world.startOperators({ kinds: [subject.kind], folder }), world);
    await site.createClaim(BYSTANDER, "1Gi");
    return site;
  }

  /** As somebody with kubectl would. */
  createClaim(name: string, storage: string) {
    const { namespace, storageClassName } = this;
    const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage } } };
    return this.world.kube.create("PersistentVolumeClaim", { metadata: { name, namespace }, spec });
  }

  declare(settings: Settings = {}, options: object = {}): Declaration {
    const { size = "10Gi", storageClassName = this.storageClassName, rolled, metadata, ...args } = settings;
    return this.subject.declare(
      { ...this.operators, storageClassName },
      {
        size,
        metadata: { name: NAME, namespace: this.namespace, ...(metadata as object) },
        ...(rolled && this.subject.rolls && { extraEnv: [{ name: "ROLLED", value: "yes" }] }),
        ...args,
      },
      { customTimeouts: { create: "2m", update: "2m", delete: "2m" }, ...options },
    );
  }

  program(settings?: Settings, options?: object): Program {
    return { etcd: this.declare(settings, options) };
  }

  main() {
    return this.world.kube.request<any>("GET", this.path).catch(ifAbsent);
  }

  async pods(): Promise<any[]> {
    const all = await this.world.kube.list("Pod", this.namespace);
    return all.filter(({ metadata }) => !metadata.labels?.["job-name"]);
  }

  /** The etcd's claims. Somebody else's claim beside them must always be there, untouched. */
  async claims(): Promise<any[]> {
    const all: any[] = await this.world.kube.list("PersistentVolumeClaim", this.namespace);
    const bystander = all.find(({ metadata }) => metadata.name === BYSTANDER);
    expect(bystander.metadata.deletionTimestamp).toBeUndefined();
    return all.filter((claim) => claim !== bystander && claim.metadata.name !== `${NAME}-backup`);
  }

  async claimUids() {
    return uidsOf(await this.claims());
  }

  /** What must stay the same while no member restarts and no volume is replaced. */
  async identity() {
    return { pods: uidsOf(await this.pods()), claims: await this.claimUids() };
  }

  async expectRequests(storage: string) {
    const requests = (await this.claims()).map(({ spec }) => spec.resources.requests.storage);
    expect(requests).toEqual(Array(this.subject.members).fill(storage));
  }

  async etcd() {
    return this.world.keysOf(await this.pods());
  }

  /** Writes a key, and somebody else's label on the main object and the claims. */
  async fill() {
    await (await this.etcd()).put("key", "precious");
    const patch = { metadata: { labels: THEIR_LABEL } };
    await this.world.kube.request("PATCH", this.path, patch, "application/merge-patch+json");
    for (const { metadata } of await this.claims())
      await this.world.kube.patch("PersistentVolumeClaim", metadata.name, patch, this.namespace);
  }

  /** Creates the etcd, fills it, and gives its identity. */
  async start(stack: Runner, settings?: Settings) {
    await stack.up(this.program(settings));
    await this.fill();
    return this.identity();
  }

  /** No member has restarted, no claim is replaced or on its way out, and the key is still there. */
  async expectUntouched(before: { pods: string[]; claims: string[] }) {
    expect(await this.identity()).toEqual(before);
    await this.expectKept(before.claims);
    expect(await (await this.etcd()).get("key")).toBe("precious");
  }

  /** These claims exist and are not being deleted, whatever other claims there are. */
  async expectKept(claimUids: string[]) {
    const staying = (await this.claims()).filter(({ metadata }) => !metadata.deletionTimestamp);
    expect(uidsOf(staying)).toEqual(expect.arrayContaining(claimUids));
  }

  async expectRunning({ size, value, members = this.subject.members }: Running) {
    const each = <T>(item: T) => Array(members).fill(item);
    expect((await this.pods()).map(isReady)).toEqual(each(true));
    expect((await this.claims()).map(({ status }) => status.capacity.storage)).toEqual(each(size));
    expect(await (await this.etcd()).get("key")).toBe(value);
  }

  /** The garbage collector takes an operator's objects in its own time. */
  async expectOnly(claimUids: string[]) {
    expect([await this.main(), await this.pods()]).toEqual([undefined, []]);
    await this.world.eventually(async () => {
      const lists = await Promise.all(KINDS.map((kind) => this.world.kube.list(kind, this.namespace)));
      const left = lists.flat().filter(({ metadata }) => metadata?.name !== BYSTANDER);
      expect(left.map(({ metadata }) => metadata?.uid)).toEqual(claimUids);
    }, 30_000);
    for (const { metadata } of await this.claims())
      expect([metadata.deletionTimestamp, metadata.ownerReferences]).toEqual([undefined, undefined]);
  }

  /** Deletes the namespace with all that is in it, and makes it again. */
  async remakeNamespace() {
    await this.world.kube.delete("Namespace", this.namespace);
    await this.world.eventually(
      () => this.world.kube.create("Namespace", { metadata: { name: this.namespace } }),
      120_000,
    );
    // Admission reads namespaces from a cache, which may still hold the old one.
    await this.world.eventually(() => this.createClaim(BYSTANDER, "1Gi"));
  }

  /** Stops the members at once, which a namespace's deletion takes several seconds to get to. */
  async remove() {
    await this.world.kube.request("DELETE", this.path, {}).catch(ifAbsent);
    await this.operators.stop();
    await this.world.kube.delete("StorageClass", this.storageClassName);
  }
}

export interface Scene {
  site: Site;
  stack: Driver;
  subject: Subject;
}

/** A concurrent test for each subject, with a site and an in-process stack of its own. Nothing is created yet. */
export function scenarioFor(subjects: Subject[], name: string, body: (scene: Scene) => Promise<void>, folder?: object) {
  test.concurrent.each(subjects)(`$type: ${name}`, async (subject) => {
    const site = await Site.prepare(subject, folder);
    try {
      await body({ site, stack: new Driver(), subject });
    } finally {
      await site.remove();
    }
  });
}
