// The cluster's own cgroups. Each node sees one of them as the root of its hierarchy.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Cgroup } from "./layout";
import { run } from "./run";

const ROOT = "/sys/fs/cgroup";

const read = (...path: string[]): string => readFileSync(join(...path), "utf8").trim();

/**
 * Under v1 the groups are children of this process's own, so its limits still hold. Under v2 a group with processes
 * cannot pass controllers on, so the cluster's is a child of the root.
 */
export function planCgroups(name: string): Cgroup[] {
  if (existsSync(join(ROOT, "cgroup.controllers"))) return [{ controllers: "", path: join(ROOT, name) }];
  return read("/proc/self/cgroup")
    .split("\n")
    .map((line) => line.split(":"))
    .filter(([, controllers]) => controllers && !controllers.startsWith("name="))
    .map(([, controllers = "", own = ""]) => ({ controllers, path: join(ROOT, controllers, own, name) }));
}

export function childOf({ controllers, path }: Cgroup, name: string): Cgroup {
  return { controllers, path: join(path, name) };
}

export function createCgroup({ controllers, path }: Cgroup): void {
  mkdirSync(path);
  // A new cpuset has no processors and no memory, and so takes no process.
  for (const file of controllers.split(",").includes("cpuset") ? ["cpuset.cpus", "cpuset.mems"] : [])
    writeFileSync(join(path, file), read(dirname(path), file));
}

/** Under v2, a group's children get only the controllers that it passes on. */
export function delegate({ controllers, path }: Cgroup): void {
  if (!controllers)
    writeFileSync(join(path, "cgroup.subtree_control"), read(path, "cgroup.controllers").replace(/\S+/g, "+$&"));
}

/** It throws while a process is left in the group. */
export function removeCgroup(cgroup: Cgroup): void {
  if (!existsSync(cgroup.path)) return;
  for (const entry of readdirSync(cgroup.path, { withFileTypes: true }))
    if (entry.isDirectory()) removeCgroup(childOf(cgroup, entry.name));
  rmdirSync(cgroup.path);
}

/** Inside a node's namespaces: mounts its own groups where the kubelet looks for the machine's. */
export async function mountCgroups(cgroups: readonly Cgroup[]): Promise<void> {
  if (cgroups.some(({ controllers }) => !controllers)) {
    await run("mount", "-t", "cgroup2", "cgroup2", ROOT);
    // The node's root has to be free of processes before it can pass controllers on.
    mkdirSync(join(ROOT, "init"));
    for (const pid of read(ROOT, "cgroup.procs").split("\n")) writeFileSync(join(ROOT, "init/cgroup.procs"), pid);
    return delegate({ controllers: "", path: ROOT });
  }
  await run("mount", "-t", "tmpfs", "tmpfs", ROOT);
  for (const { controllers } of cgroups) {
    mkdirSync(join(ROOT, controllers));
    await run("mount", "-t", "cgroup", "-o", controllers, "cgroup", join(ROOT, controllers));
    for (const one of controllers.includes(",") ? controllers.split(",") : [])
      symlinkSync(controllers, join(ROOT, one));
  }
}
