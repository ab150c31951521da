// Talks to the real etcd processes that the stand-in node runs, and watches their pods.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Cache } from "../../dev/cache";
import { PROVISIONER } from "../../dev/node/volumes";
import { eventually, kube, sandbox, unique } from "./cluster";

export const ETCDCTL = join(dirname(sandbox.tools.etcd), "etcdctl");

/** A class whose volumes the stand-in node provisions. It can expand unless told otherwise. */
export async function createFolderClass(fields: object = {}, client = kube) {
  const name = unique("folder");
  await client.create("StorageClass", {
    metadata: { name },
    provisioner: PROVISIONER,
    allowVolumeExpansion: true,
    volumeBindingMode: "WaitForFirstConsumer",
    ...fields,
  });
  return name;
}

export function isReady(pod) {
  const ready = pod?.status?.conditions?.find(({ type }) => type === "Ready");
  return ready?.status === "True" && !pod.metadata.deletionTimestamp;
}

/** Its process runs and is not being stopped, whatever its probe says. */
export function isRunning(pod) {
  return Boolean(pod?.status?.containerStatuses?.[0].state.running) && !pod.metadata.deletionTimestamp;
}

export function readyPod(name: string, namespace: string) {
  return eventually(async () => {
    const pod: any = await kube.get("Pod", name, namespace);
    if (!isReady(pod)) throw new Error(`Pod ${name} is not ready: ${JSON.stringify(pod.status)}`);
    return pod;
  });
}

/** Where a Service would send `NAME.NAMESPACE.svc:PORT`: the target port of each Ready pod that it selects. */
async function endpointsOf(address: string): Promise<string[]> {
  const [, name, namespace, port] = /^(?:http:\/\/)?([^.]+)\.([^.]+)\.svc[^:]*:(\d+)$/.exec(address) ?? [];
  const { spec }: any = await kube.get("Service", name, namespace);
  const target = spec.ports.find((entry) => entry.port === Number(port)).targetPort;
  const pods: any[] = await kube.list(
    "Pod",
    namespace,
    Object.entries(spec.selector)
      .map((pair) => pair.join("="))
      .join(),
  );
  const portOf = (pod) => pod.spec.containers[0].ports?.find((entry) => entry.name === target)?.containerPort ?? target;
  return pods.filter(isReady).map((pod) => `${pod.status.podIP}:${portOf(pod)}`);
}

/** A client for a Service's address, such as a lockserver's `address` output, or for a list of `IP:PORT`. */
export class Etcd {
  constructor(private readonly target: string | string[]) {}

  async ctl(...args: string[]) {
    return (await promisify(execFile)(ETCDCTL, [await this.endpointsFlag(), ...args], { env: {} })).stdout.trim();
  }

  put(key: string, value: string) {
    return eventually(() => this.ctl("put", key, value));
  }

  /** A linearizable read, which only a quorum can answer. */
  get(key: string) {
    return eventually(() => this.ctl("get", "--print-value-only", key));
  }

  async members(): Promise<{ id: string; name: string; peerUrl: string }[]> {
    const lines = (await eventually(() => this.ctl("member", "list"))).split("\n");
    return lines.map((line) => line.split(", ")).map(([id, , name, peerUrl]) => ({ id, name, peerUrl }));
  }

  /** Asks for a lock in a process of its own, which holds it until `release`. */
  async lock(name: string) {
    const child = spawn(ETCDCTL, [await this.endpointsFlag(), "lock", "--ttl=60", name], { env: {} });
    const ended = once(child, "close");
    const lock = {
      isHeld: false,
      release: () => {
        child.kill("SIGINT");
        return ended;
      },
    };
    child.stdout.once("data", () => Object.assign(lock, { isHeld: true }));
    child.once("exit", () => Object.assign(lock, { isHeld: false }));
    return lock;
  }

  private async endpointsFlag() {
    const endpoints = typeof this.target === "string" ? await endpointsOf(this.target) : this.target;
    if (endpoints.length === 0) throw new Error(`No pod behind ${this.target} is ready.`);
    return `--endpoints=${endpoints.join()}`;
  }
}

/** One number from a member's own metrics, such as `etcd_server_quota_backend_bytes`. */
export async function metric(pod, name: string) {
  const page = await (await fetch(`http://${pod.status.podIP}:2379/metrics`)).text();
  return Number(new RegExp(`^${name} (.*)$`, "m").exec(page)?.[1]);
}

/**
 * Follows the named pods through every change. `stop` gives the fewest that were Ready, or that passed another `isUp`,
 * and the order of deletions.
 */
export async function watchMembers(names: string[], namespace: string, isUp = isReady) {
  const deleted = new Map<string, string>();
  let fewestReady = names.length;
  const pods: Cache<"Pod"> = new Cache(kube, "Pod", ({ metadata }: any) => {
    if (metadata.namespace !== namespace || !names.includes(metadata.name)) return;
    if (metadata.deletionTimestamp) deleted.set(metadata.uid, metadata.name);
    fewestReady = Math.min(fewestReady, names.filter((name) => isUp(pods.get(name, namespace))).length);
  });
  await pods.start();
  return {
    stop() {
      pods.stop();
      return { fewestReady, deleted: [...deleted.values()] };
    },
  };
}

/** Waits until etcd has exited in each pod because its volume is empty. */
export async function startedEmpty(names: string[], namespace: string) {
  for (const name of names) {
    await eventually(async () => {
      const pod: any = await kube.get("Pod", name, namespace);
      expect(pod.status.containerStatuses[0].lastState.terminated.message).toMatch("couldn't find local name");
    });
  }
}
