// The loop driver's node plugin, which the real kubelet calls.
import { appendFileSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { Disks } from "./disks";
import { serveGrpc } from "./grpc";
import { type ClusterInfo, filesIn, LOOP_DRIVER, type NodeLayout, ZONE_LABEL } from "./layout";
import { run } from "./run";

const SOCKET = "/var/lib/kubelet/plugins_registry/loop.sock";
const CALLS = { stageAndUnstage: 1, expand: 3, singleNodeMultiWriter: 5 };

interface Mounted {
  volumeId: string;
  path: string;
}

/** The device that is mounted at the path, if any is. */
function deviceAt(path: string): string | undefined {
  const mounts = readFileSync("/proc/self/mounts", "utf8").split("\n");
  return mounts.map((line) => line.split(" ")).find(([, at]) => at === path)?.[0];
}

async function unmount({ path }: Mounted): Promise<undefined> {
  if (deviceAt(path)) await run("umount", path);
}

export function serveCsiNode({ dir }: ClusterInfo, { name, zone }: NodeLayout): Promise<void> {
  const files = filesIn(dir);
  const disks = new Disks(files.disks);
  const noteDevice = (device?: string): void => appendFileSync(files.usedLoopDevices, `${device}\n`);
  return serveGrpc(SOCKET, {
    "pluginregistration.Registration": {
      GetInfo: () => ({ type: "CSIPlugin", name: LOOP_DRIVER, endpoint: SOCKET, versions: ["1.0.0"] }),
      NotifyRegistrationStatus: () => ({}),
    },
    "csi.v1.Node": {
      NodeGetInfo: () => ({ nodeId: name, place: { segments: { [ZONE_LABEL]: zone } } }),
      NodeGetCapabilities: () => ({ capabilities: Object.values(CALLS).map((type) => ({ call: { type } })) }),
      async NodeStageVolume({ volumeId, path }: Mounted) {
        if (deviceAt(path)) return;
        // Asking for a free device can add one, so it is noted before a kill can come between. Another node may take it.
        noteDevice(await run("losetup", "--find"));
        // The kernel frees a device that `mount` has set up together with its last mount.
        await run("mount", "-t", "xfs", "-o", "loop", disks.fileOf(volumeId), path);
        noteDevice(deviceAt(path));
      },
      NodeUnstageVolume: unmount,
      async NodePublishVolume({ stagingPath, path, readonly }: Mounted & { stagingPath: string; readonly?: boolean }) {
        mkdirSync(path, { recursive: true });
        if (!deviceAt(path)) await run("mount", "--bind", "-o", readonly ? "ro" : "rw", stagingPath, path);
      },
      async NodeUnpublishVolume(volume: Mounted) {
        await unmount(volume);
        rmSync(volume.path, { recursive: true, force: true });
      },
      async NodeExpandVolume({ volumeId, path }: Mounted) {
        await run("losetup", "--set-capacity", deviceAt(path) ?? "");
        await run("xfs_growfs", path);
        return { capacityBytes: disks.sizeOf(volumeId) };
      },
    },
  });
}
