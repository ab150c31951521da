import { rm } from "node:fs/promises";
import { join, normalize } from "node:path";
import { type Claim, type Cluster, claimNamesOf, type Volume } from "./cluster";

export const PROVISIONER = "sandbox.example.com/folder";
/** On a claim, this annotation overrides the class's parameter `expansion`: online, offline, stall or fail. */
export const EXPANSION = "sandbox.example.com/expansion";
const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";

/** Reads a quantity in the canonical form that the API server returns. */
export function bytesOf(quantity = "0"): number {
  const [, digits, suffix = "", binary] = /^(.*?)(?:([mkKMGTPE])(i)?)?$/.exec(quantity) ?? [];
  const power = suffix === "m" ? -1 : " KMGTPE".indexOf(suffix.toUpperCase());
  return Number(digits) * (binary ? 1024 : 1000) ** power;
}

export function requestOf(claim: Claim): string | undefined {
  return claim.spec?.resources?.requests?.storage;
}

/** Provisions, modifies, expands and deletes volumes, as a CSI driver and its sidecars would. */
export class Volumes {
  /** For each claim that is expanding offline, the pods that had it mounted at the start. */
  private readonly mountedBy = new Map<string | undefined, (string | undefined)[]>();

  constructor(
    private readonly cluster: Cluster,
    private readonly root: string,
  ) {}

  /** A volume's own path is taken to be inside the node's folder, so no volume reaches the real file system. */
  folderOf({ spec, metadata }: Volume): string {
    const path = spec?.hostPath?.path ?? spec?.local?.path ?? `/volumes/${metadata?.name}`;
    return join(this.root, normalize(`/${path}`));
  }

  async syncClaim(claim: Claim): Promise<void> {
    if (claim.metadata?.deletionTimestamp) return;
    if (claim.status?.phase !== "Bound") return this.provision(claim);
    const currentVolumeAttributesClassName = claim.spec?.volumeAttributesClassName;
    if (
      currentVolumeAttributesClassName &&
      currentVolumeAttributesClassName !== claim.status.currentVolumeAttributesClassName
    )
      await this.cluster.kube.patchStatus("PersistentVolumeClaim", claim, { currentVolumeAttributesClassName });
    await this.expand(claim);
  }

  async syncVolume(volume: Volume): Promise<void> {
    const { name = "", uid, annotations, deletionTimestamp } = volume.metadata ?? {};
    const isDue = volume.status?.phase === "Released" && volume.spec?.persistentVolumeReclaimPolicy === "Delete";
    if (!isDue || deletionTimestamp || annotations?.[PROVISIONED_BY] !== PROVISIONER) return;
    await rm(this.folderOf(volume), { recursive: true, force: true });
    await this.cluster.kube.delete("PersistentVolume", name, undefined, { preconditions: { uid } });
  }

  private async provision(claim: Claim): Promise<void> {
    const { name, namespace, uid, annotations } = claim.metadata ?? {};
    const storageClass = this.cluster.classes.get(claim.spec?.storageClassName);
    // The real controller sets this annotation once it wants a new volume.
    const isWanted = annotations?.["volume.beta.kubernetes.io/storage-provisioner"] === PROVISIONER;
    if (!isWanted || !storageClass || claim.spec?.volumeName || this.cluster.volumes.get(`pvc-${uid}`)) return;
    await this.cluster.kube.create("PersistentVolume", {
      metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: PROVISIONER } },
      spec: {
        capacity: { storage: requestOf(claim) ?? "0" },
        accessModes: claim.spec?.accessModes,
        volumeMode: claim.spec?.volumeMode,
        storageClassName: claim.spec?.storageClassName,
        persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
        claimRef: { apiVersion: "v1", kind: "PersistentVolumeClaim", name, namespace, uid },
        hostPath: { path: `/volumes/pvc-${uid}` },
      },
    });
  }

  private async expand(claim: Claim): Promise<void> {
    const { kube, volumes, classes } = this.cluster;
    const capacity = { storage: requestOf(claim) };
    const volumeName = claim.spec?.volumeName ?? "";
    if (bytesOf(capacity.storage) <= bytesOf(claim.status?.capacity?.storage)) return;
    if (volumes.get(volumeName)?.metadata?.annotations?.[PROVISIONED_BY] !== PROVISIONER) return;

    const { expansion, maxSize } = classes.get(claim.spec?.storageClassName)?.parameters ?? {};
    const mode = claim.metadata?.annotations?.[EXPANSION] ?? expansion;
    if (mode === "stall") return this.setCondition(claim, "Resizing");
    if (mode === "fail" || (maxSize && bytesOf(capacity.storage) > bytesOf(maxSize))) {
      const message = `resize volume "${volumeName}" failed: the storage pool is out of space`;
      await this.cluster.warn("PersistentVolumeClaim", claim, "VolumeResizeFailed", message);
      return this.setCondition(claim, "ControllerResizeError", message);
    }
    await kube.patch("PersistentVolume", volumeName, { spec: { capacity } });
    if (mode === "offline" && this.isStillMounted(claim)) {
      const message = "Waiting for user to (re-)start a pod to finish file system resize of volume on node.";
      return this.setCondition(claim, "FileSystemResizePending", message);
    }
    await kube.patchStatus("PersistentVolumeClaim", claim, { capacity, conditions: null });
  }

  private isStillMounted(claim: Claim): boolean {
    const { name = "", namespace, uid } = claim.metadata ?? {};
    const users = this.cluster.pods
      .all()
      .filter((pod) => pod.metadata?.namespace === namespace && claimNamesOf(pod).includes(name))
      .map((pod) => pod.metadata?.uid);
    const key = `${uid} ${requestOf(claim)}`;
    const original = this.mountedBy.get(key) ?? users;
    this.mountedBy.set(key, original);
    return users.some((user) => original.includes(user));
  }

  private async setCondition(claim: Claim, type: string, message?: string): Promise<void> {
    if (claim.status?.conditions?.[0]?.type === type) return;
    const conditions = [{ type, status: "True", message, lastTransitionTime: new Date() }];
    await this.cluster.kube.patchStatus("PersistentVolumeClaim", claim, { conditions });
  }
}
