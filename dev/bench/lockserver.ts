// Times the operations on one EtcdLockserver, and the longest pause in a client's writes during each.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { EtcdClients } from "../etcd-clients";
import { Kube } from "../kube";
import { markdownTable } from "../markdown";
import { PROVISIONER } from "../node/volumes";
import { type SandboxInfo, startSandbox } from "../sandbox";
import { type Command, measure, median, run, withSpread } from "./measure";
import { pulumiTool } from "./pulumi";

interface Shape {
  replicas: number;
  className: string;
  size: string;
  generation: string;
}

interface Sample {
  seconds: number;
  providerCpu: number;
  ownWaiting: number;
  /** A create has no clients. */
  clients?: { pause: number; writes: number };
}

const START: Shape = { replicas: 3, className: "bench-a", size: "10Gi", generation: "1" };

const OPERATIONS: [title: string, change: Partial<Shape>, losesVolume?: true][] = [
  ["Create", {}],
  ["Growth", { size: "20Gi" }],
  ["Roll", { generation: "2" }],
  ["Move to another class", { className: "bench-b" }],
  ["Move to a smaller size", { size: "5Gi" }],
  ["3 to 5 members", { replicas: 5 }],
  ["5 to 3", { replicas: 3 }],
  ["3 to 1", { replicas: 1 }],
  ["1 to 3", { replicas: 3 }],
  ["Repair of a lost volume", {}, true],
];

function programOf(namespace: string, { replicas, className, size, generation }: Shape): object {
  const dataVolumeClaimTemplate = { storageClassName: className, resources: { requests: { storage: size } } };
  const settings = { replicas, dataVolumeClaimTemplate, allowVolumeMigration: true, annotations: { generation } };
  return { topo: { metadata: { name: "topo", namespace }, tls: false, ...settings } };
}

async function loseVolume(kube: Kube, namespace: string): Promise<void> {
  await kube.delete("PersistentVolumeClaim", "data-topo-1", namespace);
  await kube.delete("Pod", "topo-1", namespace);
}

async function timeUpdate(kube: Kube, { argv, cwd, env }: Command): Promise<Sample> {
  const log = join(cwd, "pauses.tsv");
  writeFileSync(log, "");
  const NODE_OPTIONS = `--require ${JSON.stringify(require.resolve("./own-waiting"))}`;
  const command = { argv: [...argv, "--refresh"], cwd, env: { ...env, NODE_OPTIONS, KUBE_STORAGE_BENCH_PAUSES: log } };
  const { seconds, cpu } = await measure(kube, command);
  const pauses = readFileSync(log, "utf8").match(/^[\d.]+/gm) ?? [];
  return { seconds, providerCpu: cpu.provider, ownWaiting: pauses.reduce((sum, ms) => sum + Number(ms) / 1000, 0) };
}

async function underLoad(kube: Kube, namespace: string, update: () => Promise<Sample>): Promise<Sample> {
  const clients = await EtcdClients.start(kube, namespace);
  const sample = await update().catch((error: unknown) => {
    clients.abandon();
    throw error;
  });
  const { acknowledged, lost, holders, longestPauseMs } = await clients.stop();
  if (lost.length > 0 || holders.join() !== "holder,holder") {
    throw new Error(`${lost.length} writes were lost, and the lock was held by ${holders.join(", ")}.`);
  }
  return { ...sample, clients: { pause: longestPauseMs / 1000, writes: acknowledged } };
}

async function measureOperations(sandbox: SandboxInfo, kube: Kube, runs: number): Promise<Sample[][]> {
  for (const name of ["bench-a", "bench-b"]) {
    await kube.create("StorageClass", { metadata: { name }, provisioner: PROVISIONER, allowVolumeExpansion: true });
  }
  const tool = await pulumiTool(sandbox, "lockserver");
  const update = (): Promise<Sample> => timeUpdate(kube, tool.command("apply"));
  const samples = OPERATIONS.map((): Sample[] => []);
  for (let round = 0; round < runs; round++) {
    const namespace = `bench-${round}`;
    await kube.create("Namespace", { metadata: { name: namespace } });
    let shape = START;
    for (const [index, [title, change, losesVolume]] of OPERATIONS.entries()) {
      process.stderr.write(`${title}, run ${round + 1}\n`);
      shape = { ...shape, ...change };
      tool.declare(programOf(namespace, shape));
      if (losesVolume) await loseVolume(kube, namespace);
      samples[index]?.push(await (index === 0 ? update() : underLoad(kube, namespace, update)));
    }
    await run(tool.command("destroy"));
  }
  return samples;
}

function row(samples: Sample[], index: number): string[] {
  const clients = samples.flatMap((sample) => sample.clients ?? []);
  const share = median(samples.map(({ ownWaiting, seconds }) => ownWaiting / seconds));
  return [
    OPERATIONS[index]?.[0] ?? "",
    withSpread(samples.map(({ seconds }) => seconds)),
    median(samples.map(({ providerCpu }) => providerCpu)).toFixed(1),
    `${median(samples.map(({ ownWaiting }) => ownWaiting)).toFixed(1)} s, ${(100 * share).toFixed(0)}%`,
    clients.length > 0 ? Math.max(...clients.map(({ pause }) => pause)).toFixed(2) : "",
    clients.length > 0 ? clients.reduce((sum, { writes }) => sum + writes, 0).toLocaleString("en-US") : "",
  ];
}

/** It has a sandbox of its own, since the other tables can do without a node. */
export async function lockserverTable(runs: number): Promise<string> {
  const sandbox = await startSandbox({ node: true });
  const kube = new Kube(sandbox.kubeconfig);
  try {
    return markdownTable(
      ["Operation", "Wall, s", "Provider, CPU s", "Own waiting", "Longest pause in writes, s", "Writes, none lost"],
      (await measureOperations(sandbox, kube, runs)).map(row),
    );
  } finally {
    kube.close();
    await sandbox.stop();
  }
}
