import { rm } from "node:fs/promises";
import { join, normalize } from "node:path";
import { Cache } from "../cache";
import { type Claim, type Cluster, claimNamesOf, type Volume } from "./cluster";

export const PROVISIONER = "sandbox.example.com/folder";
/** On a claim, this annotation overrides the class's parameter `expansion`. docs/stand-ins.md lists the values. */
export const EXPANSION = "sandbox.example.com/expansion";
const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";
const RESIZE_CONDITIONS = ["Resizing", "FileSystemResizePending", "ControllerResizeError", "NodeResizeError"];
const MODIFY_CONDITIONS = ["ModifyingVolume", "ModifyVolumeError"];

/** A part of a claim's status, as external-resizer or the kubelet writes it. */
interface Report {
  status: object;
  /** The message of each condition that is to be true, by type. */
  conditions: Record<string, string | undefined>;
}

/** Reads a quantity in the canonical form that the API server returns. */
export function bytesOf(quantity = "0"): number {
  const [, digits, suffix = "", binary] = /^(.*?)(?:([mkKMGTPE])(i)?)?$/.exec(quantity) ?? [];
  const power = suffix === "m" ? -1 : " KMGTPE".indexOf(suffix.toUpperCase());
  return Number(digits) * (binary ? 1024 : 1000) ** power;
}

export function requestOf(claim: Claim): string | undefined {
  return claim.spec?.resources?.requests?.storage;
}

function classNameOf({ metadata, spec }: Claim): string | undefined {
  return metadata?.annotations?.["volume.beta.kubernetes.io/storage-class"] ?? spec?.storageClassName;
}

/** Provisions, modifies, expands and deletes volumes, as a CSI driver and its sidecars would. */
export class Volumes {
  /** For each claim that is expanding offline, the pods that had it mounted at the start. */
  private readonly mountedBy = new Map<string | undefined, (string | undefined)[]>();
  /** The last report on each claim, by its UID and the kind of change. */
  private readonly reported = new Map<string, string>();
  /** Watched only once a claim names one, because older clusters do not serve the kind. */
  private attributesClasses?: Promise<Cache<"VolumeAttributesClass">>;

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
    const volume = this.cluster.volumes.get(claim.spec?.volumeName);
    if (volume?.metadata?.annotations?.[PROVISIONED_BY] !== PROVISIONER || this.modeOf(claim) === "none") return;
    const modified = await this.report(claim, MODIFY_CONDITIONS, await this.modify(claim));
    await this.report(modified, RESIZE_CONDITIONS, await this.expand(modified));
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
    const storageClass = this.cluster.classes.get(classNameOf(claim));
    // The real controller sets this annotation once it wants a new volume.
    const isWanted = annotations?.["volume.beta.kubernetes.io/storage-provisioner"] === PROVISIONER;
    if (!isWanted || !storageClass || claim.spec?.volumeName || this.cluster.volumes.get(`pvc-${uid}`)) return;
    const volumeAttributesClassName = claim.spec?.volumeAttributesClassName || undefined;
    if (volumeAttributesClassName && !(await this.attributesOf(volumeAttributesClassName))) {
      const message = `volumeattributesclass.storage.k8s.io "${volumeAttributesClassName}" not found`;
      return this.cluster.warn("PersistentVolumeClaim", claim, "ProvisioningFailed", message);
    }
    // Only a CSI volume may have an attributes class.
    const source = volumeAttributesClassName
      ? { volumeAttributesClassName, csi: { driver: "sandbox.example.com", volumeHandle: `pvc-${uid}` } }
      : { hostPath: { path: `/volumes/pvc-${uid}` } };
    await this.cluster.kube.create("PersistentVolume", {
      metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: PROVISIONER } },
      spec: {
        capacity: { storage: requestOf(claim) ?? "0" },
        accessModes: claim.spec?.accessModes,
        volumeMode: claim.spec?.volumeMode,
        storageClassName: classNameOf(claim),
        persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
        claimRef: { apiVersion: "v1", kind: "PersistentVolumeClaim", name, namespace, uid },
        ...source,
      },
    });
  }

  private modeOf(claim: Claim): string | undefined {
    return (
      claim.metadata?.annotations?.[EXPANSION] ?? this.cluster.classes.get(classNameOf(claim))?.parameters?.expansion
    );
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
    const message = "the volume type does not support these parameters";
    await this.cluster.warn("PersistentVolumeClaim", claim, "VolumeModifyFailed", rpcError("InvalidArgument", message));
    return at("Infeasible", { ModifyingVolume: undefined, ModifyVolumeError: message });
  }

  private async expand(claim: Claim): Promise<Report | undefined> {
    const { kube, classes } = this.cluster;
    const capacity = { storage: requestOf(claim) };
    if (bytesOf(capacity.storage) <= bytesOf(claim.status?.capacity?.storage)) return undefined;
    const { maxSize, sizeLimit } = classes.get(classNameOf(claim))?.parameters ?? {};
    const exceeds = (size?: string): boolean => size !== undefined && bytesOf(capacity.storage) > bytesOf(size);
    const mode = this.modeOf(claim);
    const at = (storage: string, conditions: Report["conditions"]): Report => ({
      status: { allocatedResources: capacity, allocatedResourceStatuses: { storage } },
      conditions,
    });
    const failing = async (step: string, condition: string, error: string): Promise<Report> => {
      await this.cluster.warn("PersistentVolumeClaim", claim, "VolumeResizeFailed", error);
      return at(step, { Resizing: undefined, [condition]: `failed to expand pvc with ${error}` });
    };

    if (mode === "stall") return at("ControllerResizeInProgress", { Resizing: undefined });
    if (mode === "fail" || exceeds(maxSize)) {
      const error = rpcError("Internal", "the storage pool is out of space");
      return failing("ControllerResizeInProgress", "ControllerResizeError", error);
    }
    if (exceeds(sizeLimit)) {
      const error = rpcError("OutOfRange", `a volume has at most ${sizeLimit}`);
      return failing("ControllerResizeInfeasible", "ControllerResizeError", error);
    }
    await kube.patch("PersistentVolume", claim.spec?.volumeName ?? "", { spec: { capacity } });
    const pending = {
      FileSystemResizePending: "Waiting for user to (re-)start a pod to finish file system resize of volume on node.",
    };
    if (mode === "node-infeasible") {
      const error = rpcError("InvalidArgument", "the file system cannot grow");
      const { status, conditions } = await failing("NodeResizeInfeasible", "NodeResizeError", error);
      return { status, conditions: { ...conditions, ...pending } };
    }
    if ((mode === "offline" && this.isStillMounted(claim)) || (mode === "on-mount" && this.usersOf(claim).length === 0))
      return at("NodeResizePending", { Resizing: undefined, ...pending });
    return { status: { capacity, allocatedResources: capacity, allocatedResourceStatuses: null }, conditions: {} };
  }

  /** The UIDs of the pods that mount the claim. */
  private usersOf({ metadata }: Claim): (string | undefined)[] {
    return this.cluster.pods
      .all()
      .filter(
        (pod) => pod.metadata?.namespace === metadata?.namespace && claimNamesOf(pod).includes(metadata?.name ?? ""),
      )
      .map((pod) => pod.metadata?.uid);
  }

  private isStillMounted(claim: Claim): boolean {
    const users = this.usersOf(claim);
    const key = `${claim.metadata?.uid} ${requestOf(claim)}`;
    const original = this.mountedBy.get(key) ?? users;
    this.mountedBy.set(key, original);
    return users.some((user) => original.includes(user));
  }

  /** Writes a report once, in place of the conditions of these types, and gives the claim as it then is. */
  private async report(claim: Claim, types: string[], report: Report | undefined): Promise<Claim> {
    const [key, content] = [`${claim.metadata?.uid} ${types}`, JSON.stringify(report)];
    if (!report || this.reported.get(key) === content) return claim;
    const conditions = [
      ...(claim.status?.conditions ?? []).filter(({ type }) => !types.includes(type)),
      ...Object.entries(report.conditions).map(([type, message]) => ({
        type,
        status: "True",
        message,
        lastTransitionTime: new Date(),
      })),
    ];
    const stored = await this.cluster.kube.patchStatus("PersistentVolumeClaim", claim, {
      ...report.status,
      conditions,
    });
    this.reported.set(key, content);
    return stored;
  }
}

function rpcError(code: string, description: string): string {
  return `rpc error: code = ${code} desc = ${description}`;
}
