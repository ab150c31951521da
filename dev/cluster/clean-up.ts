// Removes what outlives the cluster's namespaces: its cgroups, the loop devices that it added, and its folder.
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { removeCgroup } from "./cgroups";
import { type ClusterInfo, filesIn } from "./layout";
import { run } from "./run";

const PATIENCE_MS = 60_000;

/** The ioctl LOOP_CTL_REMOVE, which losetup lacks. The kernel refuses it for a device that somebody else has taken. */
const REMOVE_LOOP_DEVICES =
  'open(my $control, "+<", "/dev/loop-control") or die $!; ioctl($control, 0x4C81, $_ + 0) for @ARGV';

export function loopDevices(): string[] {
  return readdirSync("/sys/block").filter((name) => name.startsWith("loop"));
}

/** The kernel takes a moment to end the processes, and to let go of the disks that they had mounted. */
export async function patiently(work: () => unknown): Promise<void> {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(50)) {
    try {
      return void (await work());
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export async function cleanUp({ dir, cgroups, loopDevices: before }: ClusterInfo): Promise<void> {
  if (!existsSync(dir)) return;
  for (const cgroup of cgroups) await patiently(() => removeCgroup(cgroup));
  const { disks, usedLoopDevices } = filesIn(dir);
  await patiently(async () => {
    if ((await run("losetup", "--list")).includes(disks))
      throw new Error(`A loop device still holds a disk in ${disks}.`);
  });
  const used = existsSync(usedLoopDevices) ? readFileSync(usedLoopDevices, "utf8").match(/loop\d+/g) : [];
  const added = [...new Set(used)].filter((name) => !before.includes(name));
  await run("perl", "-e", REMOVE_LOOP_DEVICES, ...added.map((name) => name.slice("loop".length)));
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
}
