// A StatefulSet that something else owns, as StatefulSetVolumes meets it.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { PROVISIONER } from "../../dev/node/volumes";
import { createNamespace, eventually, kube, sandbox, scratchFile, unique } from "./cluster";
import { Driver } from "./driver";
import { createFolderClass, isReady } from "./etcd";
import { uidsOf } from "./lockserver";

export const run = async (program: string, ...args: string[]) =>
  (await promisify(execFile)(program, args, { env: { ...sandbox.env, HOME: sandbox.dir } })).stdout;

/** A class that the stand-in driver applies, unless `modification` is "stall" or "infeasible". */
export async function createAttributesClass(modification = "apply", fields: object = {}) {
  const name = unique("attributes");
  await kube.create("VolumeAttributesClass", {
    metadata: { name },
    driverName: PROVISIONER,
    parameters: { modification },
    ...fields,
  });
  return name;
}

export class ForeignSet {
  private constructor(
    readonly namespace: string,
    readonly className: string,
    private readonly spec: object,
  ) {}

  static async prepare(spec: object = {}, folder: object = {}) {
    return new ForeignSet(await createNamespace("foreign"), await createFolderClass(folder), spec);
  }

  manifest(sizes: Record<string, string>, spec: object = {}, image = "example.com/db:1") {
    const labels = { app: "db" };
    const volumeClaimTemplates = Object.entries(sizes).map(([name, storage]) => ({
      metadata: { name },
      spec: { storageClassName: this.className, accessModes: ["ReadWriteOnce"], resources: { requests: { storage } } },
    }));
    const template = { metadata: { labels }, spec: { containers: [{ name: "db", image }] } };
    return {
      apiVersion: "apps/v1",
      kind: "StatefulSet",
      metadata: { name: "db", namespace: this.namespace, labels, annotations: { team: "data" } },
      spec: {
        replicas: 2,
        serviceName: "db",
        selector: { matchLabels: labels },
        template,
        volumeClaimTemplates,
        ...this.spec,
        ...spec,
      },
    };
  }

  /** By server-side apply, without force. */
  async apply(manifest: object) {
    await run(sandbox.tools.kubectl, "apply", "--server-side", "--field-manager=owner", "-f", scratchFile(manifest));
    await this.settled();
  }

  settled() {
    return eventually(async () => {
      const { metadata, spec, status } = await this.get();
      const pods = await this.pods();
      expect([status.observedGeneration, pods.length]).toEqual([metadata.generation, spec.replicas]);
      expect(pods.filter((pod) => isReady(pod) && pod.metadata.ownerReferences?.[0].uid === metadata.uid)).toEqual(
        pods,
      );
    });
  }

  program(storage: object, more: object = {}) {
    const args = { statefulSet: { name: "db", namespace: this.namespace }, storage, ...more };
    return {
      volumes: { type: "StatefulSetVolumes", args, options: { customTimeouts: { create: "3m", update: "3m" } } },
    };
  }

  get(): Promise<any> {
    return kube.get("StatefulSet", "db", this.namespace);
  }

  pods(): Promise<any[]> {
    return kube.list("Pod", this.namespace);
  }

  claims(): Promise<any[]> {
    return kube.list("PersistentVolumeClaim", this.namespace);
  }

  async capacities() {
    return Object.fromEntries(
      (await this.claims()).map(({ metadata, status }) => [metadata.name, status.capacity?.storage]),
    );
  }

  async templates() {
    return (await this.get()).spec.volumeClaimTemplates.map(({ spec }) => spec.resources.requests.storage);
  }

  /** All that has to stay the same. */
  async identity() {
    const { metadata, spec, status } = await this.get();
    const managers = metadata.managedFields.filter(({ subresource }) => subresource !== "status");
    const revisions: any = await kube.request("GET", `/apis/apps/v1/namespaces/${this.namespace}/controllerrevisions`);
    return {
      pods: uidsOf(await this.pods()),
      claims: (await this.claims()).map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp]),
      tags: [metadata.labels, metadata.annotations],
      managers: managers.map(({ time: _, ...entry }) => entry),
      spec: { ...spec, volumeClaimTemplates: undefined },
      rollout: [status.currentRevision, status.updateRevision],
      revisions: revisions.items.map((revision) => revision.metadata.name),
    };
  }
}

/** A concurrent test with a namespace, a class and a stack of its own. `folder` holds fields for the class. */
export function scenario(
  name: string,
  spec: object,
  body: (set: ForeignSet, stack: Driver) => Promise<void>,
  folder = {},
) {
  test.concurrent(name, async () => {
    const set = await ForeignSet.prepare(spec, folder);
    await body(set, new Driver()).finally(() => kube.delete("Namespace", set.namespace));
  });
}
