// The stand-in node: scheduler, volume driver, sidecars and kubelet in one process. See docs/contributing/stand-ins.md.
// It knows nothing of this package's resources, and reads pods, claims and classes as any node does. It is there for
// speed and for machines without root, so it leaves these things to the cluster in dev/cluster:
// - No image is pulled. A pod runs the etcd that is nearest to its image, which in `npm test` is 3.3 or 3.4.16.
// - A folder has no size, so a growth or an attributes class changes only the API's objects. Nothing is attached, no
//   file changes its owner, and a new volume does not get its class's `mountOptions`.
// - etcd runs as you. The user ID, the read-only root, the seccomp profile and the resource limits are not applied.
// - There is one node. It honours `nodeSelector`, and ignores affinity, tolerations and priority.
// - A hosts file takes the place of DNS, and there is no kube-proxy or network policy. A Service's name resolves to one
//   Ready pod, ports are not mapped, and `publishNotReadyAddresses` has no effect. The names of a StatefulSet's ordinals
//   0 to 9 resolve before their pods exist. A test outside a pod has to follow a Service's selector itself.
// - etcd does not match a calling peer's address to its certificate. It still checks the signature, and the name of the
//   peer that it calls.
// - Only etcd's programs and busybox's `sh -c` run. Any other container is reported as running, and any other init
//   container as succeeded.
// - Startup and liveness probes and `preStop` hooks are ignored. Readiness probes ignore `periodSeconds`, and restarts
//   and stops are far quicker than a kubelet's.
// - `kubectl logs` works only for a shell. `kubectl exec`, `port-forward` and `attach` do not work, because the node
//   speaks only the WebSocket protocol `v4.channel.k8s.io`.
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { Sidecars } from "../csi/sidecars";
import { ignoreStatus, Kube } from "../kube";
import { Reconciler } from "../reconcile";
import { ClusterView } from "../view";
import { NODE_LABELS, NODE_NAME } from "./identity";
import { Images } from "./images";
import { Kubelet } from "./kubelet";
import { Network } from "./network";
import { schedule } from "./scheduler";
import { serveStreams } from "./streams";
import { Volumes } from "./volumes";

async function register(kube: Kube, address: string, port: number): Promise<void> {
  await kube.create("Node", { metadata: { name: NODE_NAME, labels: NODE_LABELS } }).catch(ignoreStatus(409));
  // The API server taints a new node as not ready, and no controller here lifts that.
  const node = await kube.patch("Node", NODE_NAME, { spec: { taints: null } });
  await kube.patchStatus("Node", node, {
    addresses: [{ type: "InternalIP", address }],
    daemonEndpoints: { kubeletEndpoint: { Port: port } },
    conditions: [{ type: "Ready", status: "True", reason: "KubeletReady", lastHeartbeatTime: new Date() }],
  });
}

/** Calls `stop` on a signal, and when the parent has died without sending one. */
function onShutdown(stop: () => Promise<void>): void {
  const exit = (): void => void stop().finally(() => process.exit());
  const parent = process.ppid;
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, exit);
  setInterval(() => process.ppid === parent || exit(), 1000);
  process.on("uncaughtException", (error) => {
    console.error(error);
    process.exitCode = 1;
    exit();
  });
}

async function main(): Promise<void> {
  const { kubeconfig, dir, etcd } = parseArgs({
    options: { kubeconfig: { type: "string" }, dir: { type: "string" }, etcd: { type: "string", multiple: true } },
  }).values;
  if (!kubeconfig || !dir || !etcd) throw new Error("Usage: main.js --kubeconfig FILE --dir DIR --etcd PATH...");
  const folder = resolve(dir);
  mkdirSync(join(folder, "logs"), { recursive: true });

  const reconciler = new Reconciler();
  const kube = new Kube(kubeconfig);
  const cluster = new ClusterView(kube, reconciler.wake);
  const network = await Network.reserve(cluster);
  const volumes = new Volumes(cluster, join(folder, "disk"));
  const images = new Images(
    etcd.map((path) => resolve(path)),
    join(folder, "images"),
  );
  const kubelet = new Kubelet({ cluster, network, volumes, images, folder }, reconciler.wake);
  onShutdown(() => kubelet.stop());
  const port = await serveStreams(cluster, network, kubelet);
  await Promise.all([register(kube, network.nodeAddress, port), cluster.start()]);
  console.log("ready");

  const sidecars = new Sidecars(cluster, volumes);
  await reconciler.run(() => {
    kubelet.stopUnwanted();
    return [
      ...sidecars.sync(),
      ...cluster.claims.all().map((claim) => volumes.finishExpansion(claim)),
      ...cluster.pods.all().flatMap((pod) => [schedule(cluster, pod), kubelet.sync(pod)]),
    ];
  });
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
