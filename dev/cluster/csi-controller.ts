// The loop driver's controller. Our stand-in for the sidecars drives it, or else the real ones do.
import { join } from "node:path";
import { bytesOf, classNameOf, requestOf, SELECTED_NODE } from "../csi/claims";
import { obstacleToGrowth } from "../csi/orders";
import { type Driver, Sidecars } from "../csi/sidecars";
import type { Kube } from "../kube";
import { Reconciler } from "../reconcile";
import { command, type Starter } from "../sandbox/control-plane";
import { type Claim, ClusterView } from "../view";
import { Disks } from "./disks";
import { serveGrpc } from "./grpc";
import { type ClusterInfo, filesIn, LOOP_DRIVER, NODES, ZONE_LABEL } from "./layout";

export const DEFAULT_CLASS = "standard";

const SERVICES = { controller: 1, topology: 2 };
const ONLINE_EXPANSION = 1;
const CALLS = { createAndDelete: 1, expand: 9 };

export async function startCsiController(cluster: ClusterInfo, kube: Kube, start: Starter): Promise<void> {
  await kube.create("CSIDriver", {
    metadata: { name: LOOP_DRIVER },
    spec: { attachRequired: false, fsGroupPolicy: "File" },
  });
  await kube.create("StorageClass", {
    metadata: { name: DEFAULT_CLASS, annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
    provisioner: LOOP_DRIVER,
    volumeBindingMode: "WaitForFirstConsumer",
    allowVolumeExpansion: true,
  });
  const disks = new Disks(filesIn(cluster.dir).disks);
  const reconciler = new Reconciler();
  const view = new ClusterView(kube, reconciler.wake);
  await view.start();
  const real = cluster.env.KUBE_STORAGE_CSI_SIDECARS;
  if (real) {
    const socket = join(cluster.dir, "csi.sock");
    await serveController(socket, disks, view);
    const flags = { kubeconfig: cluster.kubeconfig, "csi-address": socket };
    start("csi-provisioner", command(join(real, "csi-provisioner"), flags));
    start("csi-resizer", command(join(real, "csi-resizer"), flags));
  } else {
    const sidecars = new Sidecars(view, driverFor(disks, view));
    void reconciler.run(() => sidecars.sync());
  }
}

/** The zone of the node that the claim selects, or else the first that its class allows. */
function zoneFor({ classes }: ClusterView, claim: Claim): string {
  const selected = NODES.find(({ name }) => name === claim.metadata?.annotations?.[SELECTED_NODE]);
  const allowed = classes.get(classNameOf(claim))?.allowedTopologies?.[0]?.matchLabelExpressions?.[0]?.values[0];
  return selected?.zone ?? allowed ?? NODES[0]?.zone ?? "";
}

function driverFor(disks: Disks, view: ClusterView): Driver {
  return {
    provisioner: LOOP_DRIVER,
    async create(name, claim) {
      await disks.create(name, bytesOf(requestOf(claim)));
      const isRoundedUp = disks.sizeOf(name) > bytesOf(requestOf(claim));
      const inZone = { key: ZONE_LABEL, operator: "In", values: [zoneFor(view, claim)] };
      return {
        ...(isRoundedUp && { capacity: { storage: `${disks.sizeOf(name) / 2 ** 20}Mi` } }),
        csi: { driver: LOOP_DRIVER, volumeHandle: name },
        nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [inZone] }] } },
      };
    },
    grow: async ({ spec }, bytes) => disks.grow(spec?.csi?.volumeHandle ?? "", bytes),
    delete: async ({ spec }) => disks.delete(spec?.csi?.volumeHandle ?? ""),
  };
}

interface Sized {
  size: { requiredBytes: number };
}

function serveController(socket: string, disks: Disks, view: ClusterView): Promise<void> {
  const calls = (types: Record<string, number>): object[] => Object.values(types).map((type) => ({ call: { type } }));
  return serveGrpc(socket, {
    "csi.v1.Identity": {
      GetPluginInfo: () => ({ name: LOOP_DRIVER, vendorVersion: "1" }),
      GetPluginCapabilities: () => ({ capabilities: [...calls(SERVICES), { expansion: { type: ONLINE_EXPANSION } }] }),
      Probe: () => ({}),
    },
    "csi.v1.Controller": {
      ControllerGetCapabilities: () => ({ capabilities: calls(CALLS) }),
      async CreateVolume({ name, size, places }: Sized & { name: string; places: { preferred: object[] } }) {
        await disks.create(name, size.requiredBytes);
        return { volume: { volumeId: name, capacityBytes: disks.sizeOf(name), places: places.preferred.slice(0, 1) } };
      },
      DeleteVolume: ({ volumeId }: { volumeId: string }) => void disks.delete(volumeId),
      async ControllerExpandVolume({ volumeId, size }: Sized & { volumeId: string }) {
        const claim = view.claims.all().find(({ spec }) => spec?.volumeName === volumeId);
        const obstacle = claim && obstacleToGrowth(view, claim, size.requiredBytes);
        if (obstacle === "stall") return new Promise<never>(() => {});
        if (obstacle) throw obstacle;
        disks.grow(volumeId, size.requiredBytes);
        return { capacityBytes: disks.sizeOf(volumeId), nodeExpansionRequired: true };
      },
    },
  });
}
