import { randomUUID } from "node:crypto";
import { Cache } from "./cache";
import { ignoreStatus, type Kinds, type Kube } from "./kube";

export type Pod = Kinds["Pod"];
export type Claim = Kinds["PersistentVolumeClaim"];
export type Volume = Kinds["PersistentVolume"];
export type Container = NonNullable<Pod["spec"]>["containers"][number];

export function hasLabels(labels: Record<string, string> = {}, wanted: Record<string, string> = {}): boolean {
  return Object.entries(wanted).every(([key, value]) => labels[key] === value);
}

export function claimNamesOf(pod: Pod): string[] {
  return (pod.spec?.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
}

/** What a stand-in sees of the cluster, and how it reports to it. */
export class ClusterView {
  readonly pods: Cache<"Pod">;
  readonly claims: Cache<"PersistentVolumeClaim">;
  readonly volumes: Cache<"PersistentVolume">;
  readonly classes: Cache<"StorageClass">;
  readonly services: Cache<"Service">;
  readonly secrets: Cache<"Secret">;
  readonly configMaps: Cache<"ConfigMap">;
  private readonly reported = new Set<string>();

  constructor(
    readonly kube: Kube,
    onChange: () => void,
  ) {
    this.pods = new Cache(kube, "Pod", onChange);
    this.claims = new Cache(kube, "PersistentVolumeClaim", onChange);
    this.volumes = new Cache(kube, "PersistentVolume", onChange);
    this.classes = new Cache(kube, "StorageClass", onChange);
    this.services = new Cache(kube, "Service", onChange);
    this.secrets = new Cache(kube, "Secret", onChange);
    this.configMaps = new Cache(kube, "ConfigMap", onChange);
  }

  async start(): Promise<void> {
    const { pods, claims, volumes, classes, services, secrets, configMaps } = this;
    await Promise.all([pods, claims, volumes, classes, services, secrets, configMaps].map((cache) => cache.start()));
  }

  /** Records a Warning event, once for each object and text. */
  async warn(
    kind: "Pod" | "PersistentVolumeClaim",
    object: Pod | Claim,
    reason: string,
    message: string,
  ): Promise<void> {
    const { name, namespace, uid } = object.metadata ?? {};
    const key = `${uid} ${reason} ${message}`;
    if (this.reported.has(key)) return;
    this.reported.add(key);
    await this.kube
      .create("Event", {
        metadata: { name: `${name}.${randomUUID().slice(0, 8)}`, namespace },
        involvedObject: { apiVersion: "v1", kind, name, namespace, uid },
        type: "Warning",
        reason,
        message,
        count: 1,
        firstTimestamp: new Date(),
        lastTimestamp: new Date(),
        source: { component: "stand-in" },
      })
      .catch(ignoreStatus(403, 404)); // The namespace is going away.
  }
}
