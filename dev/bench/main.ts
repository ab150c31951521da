// `npm run bench`: prints the tables of docs/contributing/benchmark.md.

import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import { Kube } from "../kube";
import { KUBERNETES_PLUGIN } from "../kubernetes-plugin";
import { startSandbox } from "../sandbox";
import { commandTable } from "./commands";
import { run } from "./measure";
import { onCluster } from "./on-cluster";
import { openTofuTool } from "./opentofu";
import { pulumiTool } from "./pulumi";
import { speedTables } from "./speed";
import type { Tool } from "./tool";
import { truthTable } from "./truth";

async function main(): Promise<void> {
  const { values } = parseArgs({
    options: {
      sizes: { type: "string", default: "1,50,500" },
      runs: { type: "string", default: "3" },
      tables: { type: "string", default: "fields,speed,commands" },
    },
  });
  const sizes = values.sizes.split(",").map(Number);
  const runs = Number(values.runs);
  if (![runs, ...sizes].every((number) => Number.isInteger(number) && number > 0)) {
    throw new Error("--runs and --sizes take whole numbers above zero, such as --runs 3 --sizes 1,50.");
  }
  // "pauses" is the name that the lockserver's table was released under.
  const chosen = values.tables.replace("pauses", "lockserver").split(",");
  // pulumi-kubernetes deletes in the foreground, which never ends without the garbage collector.
  const sandbox = await startSandbox({ node: KUBERNETES_PLUGIN !== undefined, isMeasured: true });
  const kube = new Kube(sandbox.kubeconfig);
  try {
    const compared = async (): Promise<Tool[]> => [
      ...(KUBERNETES_PLUGIN ? [await pulumiTool(sandbox, "pulumi-kubernetes")] : []),
      await openTofuTool(sandbox),
    ];
    const ours = (): Promise<Tool> => pulumiTool(sandbox, "kube-storage");
    const tables = {
      fields: async () => truthTable(kube, [await ours(), ...(await compared())]),
      speed: async () =>
        speedTables(kube, [await ours(), await pulumiTool(sandbox, "floor"), ...(await compared())], sizes, runs),
      lockserver: () => onCluster("lockserver", "./lockserver-runs", "undisturbed", runs),
      "dead-node": () => onCluster("lockserver", "./lockserver-runs", "dead-node", runs),
      move: () => onCluster("move", "./move-runs", "move", runs),
      copy: () => onCluster("move", "./copy-runs", "copy", runs),
      // Last, since it leaves its classes in the cluster.
      commands: () => commandTable(sandbox, kube, runs),
    };
    const engine = await run({ argv: [sandbox.tools.pulumi, "version"], cwd: sandbox.dir, env: sandbox.env });
    console.log(
      `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}, Kubernetes ${sandbox.kubernetes}, Pulumi ${engine.trim()}`,
    );
    for (const [name, table] of Object.entries(tables)) {
      if (chosen.includes(name)) console.log(`\n${await table()}`);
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
