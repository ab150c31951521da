import { rm } from "node:fs/promises";
import { join, normalize } from "node:path";
import { isNodesTurn, usersOf } from "../csi/claims";
import { expansionOf, spell } from "../csi/orders";
import { RESIZE_CONDITIONS, Reporter } from "../csi/reporter";
import { AWAITS_NODE, type Driver } from "../csi/sidecars";
import type { Claim, ClusterView, Volume } from "../view";

export const PROVISIONER = "sandbox.example.com/folder";

/** Volumes that are folders, and the kubelet's share of their expansion. */
export class Volumes implements Driver {
  readonly provisioner = PROVISIONER;
  private readonly resizes: Reporter;
  /** For each expansion, the UIDs of the pods that had the claim mounted at its start. */
  private readonly mountedBy = new Map<string, (string | undefined)[]>();

  constructor(
    private readonly cluster: ClusterView,
    private readonly root: string,
  ) {
    this.resizes = new Reporter(cluster.kube, RESIZE_CONDITIONS);
  }

  /** A volume's own path is taken to be inside the node's folder, so no volume reaches the real file system. */
  folderOf({ spec, metadata }: Volume): string {
    const path = spec?.hostPath?.path ?? spec?.local?.path ?? `/volumes/${metadata?.name}`;
    return join(this.root, normalize(`/${path}`));
  }

  /** Only a CSI volume may have an attributes class. */
  async create(name: string, { spec }: Claim): Promise<Volume["spec"]> {
    return spec?.volumeAttributesClassName
      ? { csi: { driver: "sandbox.example.com", volumeHandle: name } }
      : { hostPath: { path: `/volumes/${name}` } };
  }

  /** A folder has no size. */
  async grow(): Promise<void> {}

  delete(volume: Volume): Promise<void> {
    return rm(this.folderOf(volume), { recursive: true, force: true });
  }

  async finishExpansion(claim: Claim): Promise<void> {
    if (!isNodesTurn(claim)) return;
    const capacity = claim.status?.allocatedResources ?? claim.spec?.resources?.requests;
    const order = expansionOf(this.cluster, claim);
    if (order === "node-infeasible") {
      const error = spell({ code: "InvalidArgument", description: "the file system cannot grow" });
      await this.cluster.warn("PersistentVolumeClaim", claim, "VolumeResizeFailed", error);
      const conditions = { Resizing: undefined, NodeResizeError: `failed to expand pvc with ${error}`, ...AWAITS_NODE };
      const status = { allocatedResources: capacity, allocatedResourceStatuses: { storage: "NodeResizeInfeasible" } };
      return void (await this.resizes.write(claim, { status, conditions }));
    }
    const users = usersOf(this.cluster, claim).map(({ metadata }) => metadata?.uid);
    const key = `${claim.metadata?.uid} ${capacity?.storage}`;
    const original = this.mountedBy.get(key) ?? users;
    this.mountedBy.set(key, original);
    if (order === "on-remount" && users.some((user) => original.includes(user))) return;
    if (order === "on-mount" && users.length === 0) return;
    await this.resizes.write(claim, { status: { capacity, allocatedResourceStatuses: null }, conditions: {} });
  }
}
