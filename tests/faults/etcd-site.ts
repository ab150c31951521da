import { ignoreStatus } from "../../dev/kube";
import { eventually, kube } from "../support/cluster";
import type { Program } from "../support/description";
import { Etcd, isReady } from "../support/etcd";
import { uidsOf } from "../support/lockserver";
import { type OperatorSite, startOperators } from "../support/operators";
import { declare, type Settings, type Subject } from "./etcd-subjects";
import { THEIR_LABEL } from "./scenario";

const BYSTANDER = "data-bystander-0";
const KINDS = ["StatefulSet", "Service", "PodDisruptionBudget", "Pod", "PersistentVolumeClaim"] as const;

/** A namespace and a class for one etcd, and an independent view of what is in them. */
export class Site {
  readonly namespace: string;
  readonly storageClassName: string;
  readonly path: string;

  private constructor(
    private readonly subject: Subject,
    private readonly operators: OperatorSite,
  ) {
    this.namespace = operators.namespace;
    this.storageClassName = operators.storageClassName;
    this.path = subject.path(this.namespace);
  }

  static async prepare(subject: Subject) {
    const site = new Site(subject, await startOperators());
    const { namespace, storageClassName } = site;
    const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    await kube.create("PersistentVolumeClaim", { metadata: { name: BYSTANDER, namespace }, spec });
    return site;
  }

  program(settings: Partial<Settings> = {}): Program {
    const { namespace, storageClassName } = this;
    return { etcd: declare(this.subject, { namespace, storageClassName, ...settings }) };
  }

  main() {
    return kube.request<any>("GET", this.path).catch(ignoreStatus(404));
  }

  pods(): Promise<any[]> {
    return kube.list("Pod", this.namespace);
  }

  /** The etcd's claims. Somebody else's claim beside them must always be there, untouched. */
  async claims(): Promise<any[]> {
    const all: any[] = await kube.list("PersistentVolumeClaim", this.namespace);
    const bystander = all.find(({ metadata }) => metadata.name === BYSTANDER);
    expect(bystander.metadata.deletionTimestamp).toBeUndefined();
    return all.filter((claim) => claim !== bystander);
  }

  async claimUids() {
    return uidsOf(await this.claims());
  }

  async etcd() {
    return new Etcd((await this.pods()).map((pod) => `${pod.status.podIP}:2379`));
  }

  /** Writes a key, and somebody else's label on the main object and the claims. */
  async fill() {
    await (await this.etcd()).put("key", "precious");
    const patch = { metadata: { labels: THEIR_LABEL } };
    await kube.request("PATCH", this.path, patch, "application/merge-patch+json");
    for (const { metadata } of await this.claims())
      await kube.patch("PersistentVolumeClaim", metadata.name, patch, this.namespace);
  }

  async expectRunning({ size, value }: { size: string; value: "precious" | "" }) {
    const each = <T>(item: T) => Array(this.subject.members).fill(item);
    expect((await this.pods()).map(isReady)).toEqual(each(true));
    expect((await this.claims()).map(({ status }) => status.capacity.storage)).toEqual(each(size));
    expect(await (await this.etcd()).get("key")).toBe(value);
  }

  /** The garbage collector takes an operator's objects in its own time. */
  async expectOnly(claimUids: string[]) {
    expect([await this.main(), await this.pods()]).toEqual([undefined, []]);
    await eventually(async () => {
      const lists = await Promise.all(KINDS.map((kind) => kube.list(kind, this.namespace)));
      const left = lists.flat().filter(({ metadata }) => metadata?.name !== BYSTANDER);
      expect(left.map(({ metadata }) => metadata?.uid)).toEqual(claimUids);
    }, 30_000);
    for (const { metadata } of await this.claims())
      expect([metadata.deletionTimestamp, metadata.ownerReferences]).toEqual([undefined, undefined]);
  }

  /** Stops the members at once, which a namespace's deletion takes several seconds to get to. */
  async remove() {
    await kube.request("DELETE", this.path, {}).catch(ignoreStatus(404));
    await this.operators.stop();
    await kube.delete("StorageClass", this.storageClassName);
  }
}
