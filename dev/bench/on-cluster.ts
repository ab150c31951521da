// The tables that are measured on the hub of a cluster with real kubelets. That reaches no registry, so the project
// is installed before.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { startCluster } from "../cluster";
import { createProject, type ProgramName } from "./pulumi";

export async function onCluster(name: ProgramName, runner: string, table: string, runs: number): Promise<string> {
  const cluster = await startCluster();
  try {
    const project = await createProject(cluster, name);
    const script = [process.execPath, require.resolve(runner), cluster.dir, table, String(runs)];
    const [program = "", ...args] = cluster.onHub(project, script);
    const child = spawn(program, args, { env: cluster.env, stdio: ["ignore", "pipe", "inherit"] });
    const [printed, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
    if (code !== 0) throw new Error(`The benchmark "${table}" has failed.`);
    return printed.trim();
  } finally {
    await cluster.stop();
  }
}
