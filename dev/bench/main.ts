// `npm run bench`: prints the tables of docs/benchmark.md.

import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { Kube } from "../kube";
import { startSandbox } from "../sandbox";
import { commandTable } from "./commands";
import { openTofuTool } from "./opentofu";
import { pauseTable } from "./pauses";
import { pulumiTool } from "./pulumi";
import { speedTable } from "./speed";
import { truthTable } from "./truth";

async function main(): Promise<void> {
  const { values } = parseArgs({
    options: {
      sizes: { type: "string", default: "1,50,500" },
      runs: { type: "string", default: "3" },
      tables: { type: "string", default: "fields,speed,pauses,commands" },
    },
  });
  const sizes = values.sizes.split(",").map(Number);
  const runs = Number(values.runs);
  if (![runs, ...sizes].every((number) => Number.isInteger(number) && number > 0)) {
    throw new Error("--runs and --sizes take whole numbers above zero, such as --runs 3 --sizes 1,50.");
  }
  const sandbox = await startSandbox();
  const kube = new Kube(sandbox.kubeconfig);
  try {
    const ours = await pulumiTool(sandbox, "kube-storage");
    const floor = await pulumiTool(sandbox, "floor");
    const peer = await openTofuTool(sandbox);
    const tables = {
      fields: () => truthTable(kube, [ours, peer]),
      speed: () => speedTable(kube, [ours, floor, peer], sizes, runs),
      pauses: () => pauseTable(runs),
      // Last, since it leaves its classes in the cluster.
      commands: () => commandTable(sandbox, kube, runs),
    };
    console.log(
      `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}, Kubernetes ${sandbox.kubernetes}`,
    );
    for (const [name, table] of Object.entries(tables)) {
      if (values.tables.split(",").includes(name)) console.log(`\n${await table()}`);
    }
  } finally {
    kube.close();
    await sandbox.stop();
  }
}

main().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
