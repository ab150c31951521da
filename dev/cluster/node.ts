// A node's script: containerd, the kubelet, kube-proxy and the CSI node plugin.
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { answers, command } from "../sandbox/control-plane";
import { Daemon } from "../sandbox/processes";
import { mountCgroups } from "./cgroups";
import { serveCsiNode } from "./csi-node";
import {
  API_PORT,
  type ClusterInfo,
  filesIn,
  HUB_ADDRESS,
  type NodeLayout,
  nodeNamed,
  readCluster,
  ZONE_LABEL,
} from "./layout";
import { awaitGo } from "./namespaces";
import {
  CONTAINERD_SOCKET,
  cniSettings,
  containerdSettings,
  KERNEL_SETTINGS,
  KUBELET_SETTINGS,
  kubeProxyCommand,
} from "./node-settings";
import { main, run } from "./run";

const bind = (source: string, target: string, mode = "rw"): Promise<string> =>
  run("mount", "--bind", "-o", mode, source, target);

/** Leaves the node nothing of the machine to write to, apart from the cluster's folder and its own network. */
async function seal({ dir, cgroups }: ClusterInfo, home: string): Promise<void> {
  await run("umount", "--recursive", "--lazy", "/sys");
  await run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys");
  await mountCgroups(cgroups);
  await run("mount", "-n", "-t", "tmpfs", "tmpfs", "/run");
  await bind("/proc/sys", "/proc/sys");
  await bind("/proc/sys/net", "/proc/sys/net");
  await run("mount", "-o", "remount,bind,ro", "/proc/sys");
  for (const [setting, value] of Object.entries(KERNEL_SETTINGS)) {
    const file = `/run/${basename(setting)}`;
    writeFileSync(file, `${value}\n`);
    await bind(file, `/proc/sys/${setting}`, "ro");
  }
  await bind("/dev/null", "/dev/kmsg");
  await bind(dir, dir);
  for (const folder of ["lib", "log"]) {
    mkdirSync(join(home, folder), { recursive: true });
    await bind(join(home, folder), `/var/${folder}`);
  }
  await run("mount", "-o", "remount,bind,ro", "/");
  await run("mount", "--make-rshared", "/");
}

async function setUpNetwork({ name, address }: NodeLayout): Promise<void> {
  await run("hostname", name);
  await run("ip", "address", "add", address, "peer", HUB_ADDRESS, "dev", "eth0");
  for (const link of ["lo", "eth0"]) await run("ip", "link", "set", link, "up");
  await run("ip", "route", "add", "default", "via", HUB_ADDRESS);
  writeFileSync("/proc/sys/net/ipv4/ip_forward", "1");
  // The addresses of the pods from before a kill are free again.
  rmSync("/var/lib/cni", { recursive: true, force: true });
}

main(async () => {
  await awaitGo();
  const cluster = readCluster(process.argv[2] ?? "");
  const node = nodeNamed(process.argv[3]);
  const home = join(cluster.dir, node.name);
  await seal(cluster, home);
  await setUpNetwork(node);
  const file = (name: string, content: string): string => {
    writeFileSync(join(home, name), content);
    return join(home, name);
  };
  const env = { ...process.env, TMPDIR: "/run" };
  const start = (argv: string[]): Daemon => new Daemon(argv[0] ?? "", home, argv, { cwd: home, env });

  mkdirSync(join(home, "cni"), { recursive: true });
  file("cni/pods.conflist", JSON.stringify(cniSettings(node)));
  const containerd = start(
    command("containerd", { config: file("containerd.toml", containerdSettings(cluster, join(home, "cni"))) }),
  );
  await containerd.waitUntil(() => containerd.log().includes("successfully booted") && existsSync(CONTAINERD_SOCKET));
  if (!existsSync(join(home, "imported"))) {
    for (const archive of cluster.archives) await run("ctr", "--namespace=k8s.io", "images", "import", archive);
    file("imported", "");
  }

  // A kubelet that starts before the API server backs off for seconds.
  await containerd.waitUntil(() => answers({ ...cluster, server: `https://${HUB_ADDRESS}:${API_PORT}` }, "/readyz"));
  await serveCsiNode(cluster, node);
  const kubeconfig = filesIn(cluster.dir).nodeKubeconfig;
  const config = file("kubelet.json", JSON.stringify(KUBELET_SETTINGS));
  const kubelet = start(
    command("kubelet", { config, kubeconfig, "node-ip": node.address, "node-labels": `${ZONE_LABEL}=${node.zone}` }),
  );
  await kubelet.waitUntil(() => /Successfully registered node/.test(kubelet.log()));
  start(kubeProxyCommand(kubeconfig, node.name));
});
