// The stand-in node: scheduler, volume driver and kubelet in one process. See docs/stand-ins.md.
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { ignoreStatus, Kube } from "../kube";
import { Cluster, NODE_LABELS, NODE_NAME } from "./cluster";
import { Images } from "./images";
import { Kubelet } from "./kubelet";
import { Network } from "./network";
import { schedule } from "./scheduler";
import { serveStreams } from "./streams";
import { Volumes } from "./volumes";

const BATCH_MS = 15;
const RETRY_MS = 200;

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

  let wake = (): void => {};
  const kube = new Kube(kubeconfig);
  const cluster = new Cluster(kube, () => wake());
  const network = await Network.reserve(cluster);
  const volumes = new Volumes(cluster, join(folder, "disk"));
  const images = new Images(
    etcd.map((path) => resolve(path)),
    join(folder, "images"),
  );
  const kubelet = new Kubelet({ cluster, network, volumes, images, folder }, () => wake());
  onShutdown(() => kubelet.stop());
  const port = await serveStreams(cluster, network, kubelet);
  await Promise.all([register(kube, network.nodeAddress, port), cluster.start()]);
  console.log("ready");

  // Any change leads to one pass over everything. A pass that finds nothing to do makes no request.
  for (;;) {
    const changed = new Promise<void>((resolve) => {
      wake = resolve;
    });
    kubelet.stopUnwanted();
    const work = [
      ...cluster.claims.all().map((claim) => volumes.syncClaim(claim)),
      ...cluster.volumes.all().map((volume) => volumes.syncVolume(volume)),
      ...cluster.pods.all().flatMap((pod) => [schedule(cluster, pod), kubelet.sync(pod)]),
    ];
    // NotFound and Conflict mean that the caches are behind; the change that we missed wakes us.
    const results = await Promise.allSettled(work.map((task) => task.catch(ignoreStatus(404, 409))));
    const errors = results.flatMap((result) => (result.status === "rejected" ? [String(result.reason)] : []));
    for (const error of errors) console.error(error);
    await (errors.length > 0 ? sleep(RETRY_MS) : changed.then(() => sleep(BATCH_MS)));
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exit(1);
});
