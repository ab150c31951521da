// The cluster's names, addresses and files. Its addresses exist only in its own network namespaces.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { SandboxInfo } from "../sandbox";
import type { S3Programs } from "../sandbox/s3";

/** The hub runs the control plane, DNS and the users' commands, and routes between the nodes. */
export const HUB_ADDRESS = "10.200.0.1";
export const API_PORT = 6443;
export const API_SERVICE_ADDRESS = "10.96.0.1";
export const POD_NETWORK = "10.244.0.0/16";

export const ZONE_LABEL = "topology.kubernetes.io/zone";
export const LOOP_DRIVER = "loop.example.com";

export interface NodeLayout {
  name: string;
  zone: string;
  address: string;
  podNetwork: string;
}

export const NODES: readonly NodeLayout[] = ["a", "b", "c"].map((letter, index) => ({
  name: `node-${letter}`,
  zone: `zone-${letter}`,
  address: `10.200.0.${11 + index}`,
  podNetwork: `10.244.${1 + index}.0/24`,
}));

export function nodeNamed(name: string | undefined): NodeLayout {
  const node = NODES.find((one) => one.name === name);
  if (!node) throw new Error(`There is no node "${name}". Name one of ${NODES.map((one) => one.name).join(", ")}.`);
  return node;
}

export interface Programs {
  /** Where Debian's packages are unpacked. */
  debian: string;
  /** The environment in which the hub and the nodes find their programs. */
  env: Record<string, string>;
  helm: string;
  s3: S3Programs;
}

/** One of the machine's cgroup hierarchies, and the cluster's own group in it. */
export interface Cgroup {
  /** Empty in the unified hierarchy of cgroup v2. */
  controllers: string;
  path: string;
}

export interface ClusterInfo extends SandboxInfo {
  programs: Programs;
  /** Archives that each node imports. */
  archives: string[];
  /** The newest etcd image whose tag is true. */
  etcdImage: string;
  /** Whether the default image has an older etcd than its tag says. */
  lacksDefaultEtcd: boolean;
  cgroups: Cgroup[];
  /** The machine's loop devices before the start. */
  loopDevices: string[];
}

export const filesIn = (dir: string) => ({
  description: join(dir, "cluster.json"),
  /** The machine's id of the hub's first process. */
  hubPid: join(dir, "hub.pid"),
  control: join(dir, "control.sock"),
  nodeKubeconfig: join(dir, "node.kubeconfig"),
  disks: join(dir, "disks"),
  /** The loop devices that the nodes have used, one to a line. */
  usedLoopDevices: join(dir, "loop-devices"),
});

export function readCluster(dir: string): ClusterInfo {
  return JSON.parse(readFileSync(filesIn(dir).description, "utf8"));
}
