// The hub's script: the control plane, DNS, the CSI controller, and the router between the nodes.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Kube } from "../kube";
import { answers, command, controllerManagerCommand, type Starter, startApiServer } from "../sandbox/control-plane";
import { kubeconfigFor } from "../sandbox/kubeconfig";
import { Daemon } from "../sandbox/processes";
import { serveControl } from "./control";
import { startCsiController } from "./csi-controller";
import { REWRITING_FLAGS, rewriteReadinessProbe } from "./default-image";
import { API_PORT, type ClusterInfo, filesIn, HUB_ADDRESS, NODES, readCluster } from "./layout";
import { awaitGo } from "./namespaces";
import { kubeProxyCommand } from "./node-settings";
import { Nodes } from "./nodes";
import { main, run } from "./run";

/** Answers are cached for 30 s, as on many clusters. Some faults show only then. */
function corefileOf({ kubeconfig }: ClusterInfo): string {
  return `cluster.local in-addr.arpa {
  kubernetes cluster.local in-addr.arpa {
    kubeconfig ${kubeconfig} sandbox
    pods insecure
    ttl 30
  }
  cache 30
}
. {
  template ANY ANY {
    rcode NXDOMAIN
  }
}
`;
}

async function setUpNetwork({ dir }: ClusterInfo): Promise<void> {
  await run("hostname", "hub");
  await run("ip", "link", "set", "lo", "up");
  await run("ip", "address", "add", `${HUB_ADDRESS}/32`, "dev", "lo");
  // A request to a Service needs some route before kube-proxy's rules can redirect it.
  await run("ip", "link", "add", "nowhere", "type", "veth");
  await run("ip", "link", "set", "nowhere", "up");
  await run("ip", "route", "add", "default", "dev", "nowhere", "src", HUB_ADDRESS);
  writeFileSync("/proc/sys/net/ipv4/ip_forward", "1");
  writeFileSync(join(dir, "resolv.conf"), `nameserver ${HUB_ADDRESS}\nsearch cluster.local\noptions ndots:5\n`);
  await run("mount", "--bind", join(dir, "resolv.conf"), "/etc/resolv.conf");
}

async function hasReadyNodes(kube: Kube): Promise<boolean> {
  const [nodes, drivers] = await Promise.all([kube.list("Node"), kube.list("CSINode")]);
  const ready = nodes.filter(({ spec }) => !spec?.taints?.length);
  return [ready, drivers.filter(({ spec }) => spec.drivers?.length)].every(({ length }) => length === NODES.length);
}

main(async () => {
  await awaitGo();
  const cluster = readCluster(process.argv[2] ?? "");
  const { dir, kubeconfig, token } = cluster;
  const files = filesIn(dir);
  const start: Starter = (name, argv) => new Daemon(name, dir, argv);
  await setUpNetwork(cluster);
  mkdirSync(files.disks);
  const forNodes = kubeconfigFor({ ...cluster, server: `https://${HUB_ADDRESS}:${API_PORT}` }, { token });
  writeFileSync(files.nodeKubeconfig, JSON.stringify(forNodes), { mode: 0o600 });

  // The nodes import their images while the API server starts.
  const nodes = new Nodes(cluster);
  await Promise.all([
    ...NODES.map((node) => nodes.start(node)),
    startApiServer(cluster, start, {
      "bind-address": "0.0.0.0",
      "advertise-address": HUB_ADDRESS,
      "endpoint-reconciler-type": "lease",
      "disable-admission-plugins": "",
      "kubelet-preferred-address-types": "InternalIP",
      ...REWRITING_FLAGS,
    }),
  ]);
  const accounts = {
    "root-ca-file": join(dir, "ca.crt"),
    "service-account-private-key-file": join(dir, "accounts.key"),
  };
  const controllers = start(
    "kube-controller-manager",
    controllerManagerCommand(cluster, { controllers: "*", ...accounts }),
  );
  start("kube-scheduler", command("kube-scheduler", { kubeconfig, "leader-elect": false, "secure-port": 0 }));
  writeFileSync(join(dir, "Corefile"), corefileOf(cluster));
  start("coredns", ["coredns", "-conf", join(dir, "Corefile")]);

  const kube = new Kube(kubeconfig);
  await startCsiController(cluster, kube, start);
  if (cluster.lacksDefaultEtcd) await rewriteReadinessProbe(kube);
  await serveControl(files.control, nodes);
  await controllers.waitUntil(async () => {
    nodes.throwIfFailed();
    return (await answers(cluster, "/api/v1/namespaces/default/serviceaccounts/default")) && hasReadyNodes(kube);
  });
  // Clients on the hub reach Services too. kube-proxy wants to be on a node, so it borrows the name of one.
  const proxy = start("kube-proxy", kubeProxyCommand(kubeconfig, NODES[0]?.name ?? ""));
  await proxy.waitUntil(async () => (await run("iptables-save")).includes("KUBE-SVC"));
  console.log("ready");
});
