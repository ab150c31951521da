// The lockserver's tables. They are measured on the hub of a cluster with real kubelets, which reaches no registry, so
// the project is installed before.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { startCluster } from "../cluster";
import { createProject } from "./pulumi";

export async function lockserverTable(table: "undisturbed" | "dead-node", runs: number): Promise<string> {
  const cluster = await startCluster();
  try {
    const project = await createProject(cluster, "lockserver");
    const script = [process.execPath, require.resolve("./lockserver-runs"), cluster.dir, table, String(runs)];
    const [program = "", ...args] = cluster.onHub(project, script);
    const child = spawn(program, args, { env: cluster.env, stdio: ["ignore", "pipe", "inherit"] });
    const [printed, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
    if (code !== 0) throw new Error("The lockserver's benchmark has failed.");
    return `${cluster.etcdImage}\n\n${printed.trim()}`;
  } finally {
    await cluster.stop();
  }
}
