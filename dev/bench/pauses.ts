// The longest pause in a client's writes while `pulumi up` changes the members of an EtcdLockserver.

import { EtcdClients } from "../etcd-clients";
import { Kube } from "../kube";
import { markdownTable } from "../markdown";
import { PROVISIONER } from "../node/volumes";
import { type SandboxInfo, startSandbox } from "../sandbox";
import { median, run } from "./measure";
import { pulumiTool } from "./pulumi";

interface Shape {
  replicas: number;
  className: string;
  size: string;
  generation: string;
}

const START: Shape = { replicas: 3, className: "pauses-a", size: "10Gi", generation: "1" };

const OPERATIONS: [title: string, change: Partial<Shape>, losesVolume?: true][] = [
  ["3 to 5 members", { replicas: 5 }],
  ["5 to 3", { replicas: 3 }],
  ["3 to 1", { replicas: 1 }],
  ["1 to 3", { replicas: 3 }],
  ["Repair of a lost volume", {}, true],
  ["Move to another class", { className: "pauses-b" }],
  ["Move to a smaller size", { size: "5Gi" }],
  ["Roll", { generation: "2" }],
];

function programOf(namespace: string, { replicas, className, size, generation }: Shape): object {
  const dataVolumeClaimTemplate = { storageClassName: className, resources: { requests: { storage: size } } };
  const settings = { replicas, dataVolumeClaimTemplate, allowVolumeMigration: true, annotations: { generation } };
  return { topo: { metadata: { name: "topo", namespace }, ...settings } };
}

async function loseVolume(kube: Kube, namespace: string): Promise<void> {
  await kube.delete("PersistentVolumeClaim", "data-topo-1", namespace);
  await kube.delete("Pod", "topo-1", namespace);
}

/** It has a sandbox of its own, since a node would take processor time from the other tables. */
export async function pauseTable(runs: number): Promise<string> {
  const sandbox = await startSandbox({ node: true });
  const kube = new Kube(sandbox.kubeconfig);
  try {
    return await measurePauses(sandbox, kube, runs);
  } finally {
    kube.close();
    await sandbox.stop();
  }
}

async function measurePauses(sandbox: SandboxInfo, kube: Kube, runs: number): Promise<string> {
  for (const name of ["pauses-a", "pauses-b"]) {
    await kube.create("StorageClass", { metadata: { name }, provisioner: PROVISIONER });
  }
  const results = OPERATIONS.map(() => ({ pauses: [] as number[], seconds: [] as number[], writes: 0 }));
  for (let round = 0; round < runs; round++) {
    const namespace = `pauses-${round}`;
    await kube.create("Namespace", { metadata: { name: namespace } });
    const tool = await pulumiTool(sandbox, "lockserver");
    const apply = tool.command("apply");
    let shape = START;
    tool.declare(programOf(namespace, shape));
    await run(apply);
    for (const [index, [title, change, losesVolume]] of OPERATIONS.entries()) {
      process.stderr.write(`${title}, run ${round + 1}\n`);
      shape = { ...shape, ...change };
      tool.declare(programOf(namespace, shape));
      if (losesVolume) await loseVolume(kube, namespace);
      const clients = await EtcdClients.start(kube, namespace);
      const start = performance.now();
      await run({ ...apply, argv: [...apply.argv, "--refresh"] }).catch((error: unknown) => {
        clients.abandon();
        throw error;
      });
      const seconds = (performance.now() - start) / 1000;
      const { acknowledged, lost, holders, longestPauseMs } = await clients.stop();
      if (lost.length > 0 || holders.join() !== "holder,holder") {
        throw new Error(`${title} lost ${lost.length} writes, and the lock was held by ${holders.join(", ")}.`);
      }
      const result = results[index] as (typeof results)[number];
      result.pauses.push(longestPauseMs / 1000);
      result.seconds.push(seconds);
      result.writes += acknowledged;
    }
    await run(tool.command("destroy"));
  }
  return markdownTable(
    ["Operation", "`pulumi up --refresh`, median", "Longest pause in writes", "Writes, none lost"],
    results.map(({ pauses, seconds, writes }, index) => [
      OPERATIONS[index]?.[0] ?? "",
      `${median(seconds).toFixed(0)} s`,
      `${Math.max(...pauses).toFixed(2)} s`,
      writes.toLocaleString("en-US"),
    ]),
  );
}
