// The hub's hands on its nodes: their power and their cables.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { childOf, createCgroup, removeCgroup } from "./cgroups";
import { patiently } from "./clean-up";
import { type ClusterInfo, HUB_ADDRESS, type NodeLayout } from "./layout";
import { Machine } from "./namespaces";
import { run } from "./run";

export const ACTIONS = ["kill", "start", "cut", "reconnect"] as const;
export type Action = (typeof ACTIONS)[number];

export class Nodes implements Record<Action, (node: NodeLayout) => Promise<void>> {
  private readonly running = new Map<string, Machine>();
  private failure?: Error;

  constructor(private readonly cluster: ClusterInfo) {}

  /** Boots a node, unless it runs. It keeps its images, its pods' folders and its disks from before. */
  async start({ name, address, podNetwork }: NodeLayout): Promise<void> {
    if (this.running.has(name)) return;
    const cgroups = this.cluster.cgroups.map((cgroup) => childOf(cgroup, name));
    for (const cgroup of cgroups) {
      await patiently(() => removeCgroup(cgroup));
      createCgroup(cgroup);
    }
    const machine = await Machine.start(this.cluster, { name, script: "node", cgroups });
    this.running.set(name, machine);
    void machine.ended.then(() => {
      if (this.running.delete(name))
        this.failure = new Error(readFileSync(join(this.cluster.dir, `${name}.log`), "utf8"));
    });
    // The link of the node's last life goes only when the kernel gets round to it.
    await patiently(() => run("ip", "link", "add", name, "type", "veth", "peer", "eth0", "netns", String(machine.pid)));
    await run("ip", "address", "add", HUB_ADDRESS, "peer", address, "dev", name);
    await run("ip", "link", "set", name, "up");
    await run("ip", "route", "add", podNetwork, "via", address);
    machine.go();
  }

  async kill({ name }: NodeLayout): Promise<void> {
    const machine = this.running.get(name);
    if (!machine) return;
    this.running.delete(name);
    // The cable goes first, or the node's kernel would close its connections in good order.
    await run("ip", "link", "delete", name);
    await machine.kill();
  }

  /** The other nodes hear nothing more from it. It still reaches the control plane, so it stays Ready. */
  async cut({ name }: NodeLayout): Promise<void> {
    writeFileSync(`/proc/sys/net/ipv4/conf/${name}/forwarding`, "0");
  }

  async reconnect({ name }: NodeLayout): Promise<void> {
    writeFileSync(`/proc/sys/net/ipv4/conf/${name}/forwarding`, "1");
  }

  /** Throws with the log of a node that has ended without being killed. */
  throwIfFailed(): void {
    if (this.failure) throw this.failure;
  }
}
