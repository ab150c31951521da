// Stands in for external-provisioner and external-resizer, in the sandbox and in the cluster. See docs/contributing/stand-ins.md.
// It writes the real resizer's statuses and conditions, but retries a refusal at any change and not on a timer.
import { Cache } from "../cache";
import type { Claim, ClusterView, Volume } from "../view";
import { bytesOf, classNameOf, isNodesTurn, requestOf } from "./claims";
import { expansionOf, obstacleToGrowth, spell } from "./orders";
import { RESIZE_CONDITIONS, type Report, Reporter } from "./reporter";

const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";

export const AWAITS_NODE = {
  FileSystemResizePending: "Waiting for user to (re-)start a pod to finish file system resize of volume on node.",
};

/** The controller's side of a volume driver. */
export interface Driver {
  provisioner: string;
  /** Makes the disk, and gives the part of a PersistentVolume's spec that leads to it. */
  create(name: string, claim: Claim): Promise<Volume["spec"]>;
  grow(volume: Volume, bytes: number): Promise<void>;
  delete(volume: Volume): Promise<void>;
}

/** Provisions, modifies, expands and deletes volumes. The node finishes an expansion. */
export class Sidecars {
  private readonly resizes: Reporter;
  private readonly modifications: Reporter;
  /** Watched only once a claim names one, because older clusters do not serve the kind. */
  private attributesClasses?: Promise<Cache<"VolumeAttributesClass">>;

  constructor(
    private readonly cluster: ClusterView,
    private readonly driver: Driver,
  ) {
    this.resizes = new Reporter(cluster.kube, RESIZE_CONDITIONS);
    this.modifications = new Reporter(cluster.kube, ["ModifyingVolume", "ModifyVolumeError"]);
  }

  /** One pass over every claim and volume. */
  sync(): Promise<void>[] {
    const { claims, volumes } = this.cluster;
    return [...claims.all().map((claim) => this.syncClaim(claim)), ...volumes.all().map((one) => this.reclaim(one))];
  }

  private isOurs(volume: Volume | undefined): volume is Volume {
    return volume?.metadata?.annotations?.[PROVISIONED_BY] === this.driver.provisioner;
  }

  private async syncClaim(claim: Claim): Promise<void> {
    if (claim.metadata?.deletionTimestamp) return;
    if (claim.status?.phase !== "Bound") return this.provision(claim);
    const volume = this.cluster.volumes.get(claim.spec?.volumeName);
    if (!this.isOurs(volume) || expansionOf(this.cluster, claim) === "none") return;
    const modified = await this.modifications.write(claim, await this.modify(claim));
    await this.resizes.write(modified, await this.expand(modified, volume));
  }

  private async reclaim(volume: Volume): Promise<void> {
    const { name = "", uid, deletionTimestamp } = volume.metadata ?? {};
    const isDue = volume.status?.phase === "Released" && volume.spec?.persistentVolumeReclaimPolicy === "Delete";
    if (!isDue || deletionTimestamp || !this.isOurs(volume)) return;
    await this.driver.delete(volume);
    await this.cluster.kube.delete("PersistentVolume", name, undefined, { preconditions: { uid } });
  }

  private async provision(claim: Claim): Promise<void> {
    const { cluster, driver } = this;
    const { name, namespace, uid, annotations } = claim.metadata ?? {};
    const storageClass = cluster.classes.get(classNameOf(claim));
    // The real controller sets this annotation once it wants a new volume.
    const isWanted = annotations?.["volume.beta.kubernetes.io/storage-provisioner"] === driver.provisioner;
    if (!isWanted || !storageClass || claim.spec?.volumeName || cluster.volumes.get(`pvc-${uid}`)) return;
    const volumeAttributesClassName = claim.spec?.volumeAttributesClassName || undefined;
    if (volumeAttributesClassName && !(await this.attributesOf(volumeAttributesClassName))) {
      const message = `volumeattributesclass.storage.k8s.io "${volumeAttributesClassName}" not found`;
      return cluster.warn("PersistentVolumeClaim", claim, "ProvisioningFailed", message);
    }
    await cluster.kube.create("PersistentVolume", {
      metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: driver.provisioner } },
      spec: {
        capacity: { storage: requestOf(claim) ?? "0" },
        accessModes: claim.spec?.accessModes,
        volumeMode: claim.spec?.volumeMode,
        storageClassName: classNameOf(claim),
        volumeAttributesClassName,
        persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
        claimRef: { apiVersion: "v1", kind: "PersistentVolumeClaim", name, namespace, uid },
        ...(await driver.create(`pvc-${uid}`, claim)),
      },
    });
  }

  /** The parameters of an attributes class, if it exists. */
  private async attributesOf(name: string): Promise<Record<string, string> | undefined> {
    const { kube, claims } = this.cluster;
    this.attributesClasses ??= new Cache(kube, "VolumeAttributesClass", ({ metadata }) => {
      const users = claims.all().filter(({ spec }) => spec?.volumeAttributesClassName === metadata?.name);
      for (const claim of users) this.syncClaim(claim).catch(console.error);
    }).start();
    return (await this.attributesClasses).get(name)?.parameters;
  }

  private async modify(claim: Claim): Promise<Report | undefined> {
    const target = claim.spec?.volumeAttributesClassName;
    const { currentVolumeAttributesClassName: current, modifyVolumeStatus } = claim.status ?? {};
    if (!target || (target === current && !modifyVolumeStatus)) return undefined;
    const parameters = await this.attributesOf(target);
    if (!parameters) {
      await this.cluster.warn("PersistentVolumeClaim", claim, "VolumeModifyFailed", `VAC "${target}" does not exist.`);
      // The real resizer leaves the target as it was, too.
      return { status: { modifyVolumeStatus: { status: "Pending" } }, conditions: {} };
    }
    const at = (status: string, conditions: Report["conditions"]): Report => ({
      status: { modifyVolumeStatus: { status, targetVolumeAttributesClassName: target } },
      conditions,
    });
    if (parameters.modification === "stall") return at("InProgress", { ModifyingVolume: undefined });
    if (parameters.modification !== "infeasible")
      return { status: { currentVolumeAttributesClassName: target, modifyVolumeStatus: null }, conditions: {} };
    const description = "the volume type does not support these parameters";
    const error = spell({ code: "InvalidArgument", description });
    await this.cluster.warn("PersistentVolumeClaim", claim, "VolumeModifyFailed", error);
    return at("Infeasible", { ModifyingVolume: undefined, ModifyVolumeError: description });
  }

  private async expand(claim: Claim, volume: Volume): Promise<Report | undefined> {
    const { cluster, driver } = this;
    const capacity = { storage: requestOf(claim) };
    const bytes = bytesOf(capacity.storage);
    if (isNodesTurn(claim) || bytes <= bytesOf(claim.status?.capacity?.storage)) return undefined;
    const at = (storage: string, conditions: Report["conditions"]): Report => ({
      status: { allocatedResources: capacity, allocatedResourceStatuses: { storage } },
      conditions: { Resizing: undefined, ...conditions },
    });
    const obstacle = obstacleToGrowth(cluster, claim, bytes);
    if (obstacle === "stall") return at("ControllerResizeInProgress", {});
    if (obstacle) {
      await cluster.warn("PersistentVolumeClaim", claim, "VolumeResizeFailed", spell(obstacle));
      const step = obstacle.code === "OutOfRange" ? "ControllerResizeInfeasible" : "ControllerResizeInProgress";
      return at(step, { ControllerResizeError: `failed to expand pvc with ${spell(obstacle)}` });
    }
    await driver.grow(volume, bytes);
    await cluster.kube.patch("PersistentVolume", volume.metadata?.name ?? "", { spec: { capacity } });
    return at("NodeResizePending", AWAITS_NODE);
  }
}
