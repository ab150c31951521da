// Runs on the cluster's hub, for its rsync and BusyBox. It sets the script of a move's pod beside plain rsync.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { readCluster } from "../cluster/layout";
import { main } from "../cluster/run";
import { markdownTable } from "../markdown";
import { root } from "../sandbox/root";
import { checkFiles, fill } from "./files";
import { run } from "./measure";
import { watchMemory } from "./processes";

const COUNTS = [50_000, 500_000];

const [dir = ""] = process.argv.slice(2);
const { env } = readCluster(dir).programs;
const { COPY_SCRIPT, FINISH } = require(join(root, "dist/volumes/move/script")) as Record<string, string>;

/** The seconds of the first pass and of the last, and the peak memory in MB. */
type Sample = [number, number, number];

const secondsSince = (start: number): number => (performance.now() - start) / 1000;
const stop = (source: string): Promise<string> => run({ argv: ["sh", join(source, "on-stop")], cwd: dir, env });

async function withScript(source: string, target: string): Promise<Sample> {
  const argv = ["sh", "-c", COPY_SCRIPT ?? "", "copy", source, target, mkdtempSync(join(dir, "work-")), "0"];
  const child = spawn("busybox", argv, { env, stdio: ["pipe", "pipe", "inherit"] });
  const [exit, memory] = [once(child, "exit"), watchMemory(child.pid ?? 0)];
  const passes: number[] = [];
  let start = performance.now();
  for await (const line of createInterface(child.stdout)) {
    if (line === "ready" || line === "verified") passes.push(secondsSince(start));
    if (line !== "ready") continue;
    await stop(source);
    start = performance.now();
    child.stdin.write(`${FINISH}\n`);
  }
  if ((await exit)[0] !== 0) throw new Error("The script has failed.");
  return [passes[0] ?? 0, passes[1] ?? 0, memory()];
}

async function withRsync(source: string, target: string): Promise<Sample> {
  let megabytes = 0;
  const pass = async (): Promise<number> => {
    const start = performance.now();
    let memory = (): number => 0;
    const argv = ["sh", "-c", 'rsync -aHAXS --delete "$0/" "$1/" && sync -f "$1"', source, target];
    await run({ argv, cwd: dir, env }, (pid) => {
      memory = watchMemory(pid);
    });
    megabytes = Math.max(megabytes, memory());
    return secondsSince(start);
  };
  const first = await pass();
  await stop(source);
  return [first, await pass(), megabytes];
}

main(async () => {
  const tools = Object.entries({ "The pod's script": withScript, rsync: withRsync });
  const samples = new Map(tools.map(([name]): [string, Sample[]] => [name, []]));
  for (const count of COUNTS) {
    const [source = "", target = ""] = ["source", "target"].map((name) => join(dir, name));
    fill(source, count);
    for (const [turn, [name, copy]] of tools.entries()) {
      mkdirSync(target);
      // Files of the last two seconds count as changing.
      await Promise.all([run({ argv: ["sync"], cwd: dir, env }), sleep(2000)]);
      samples.get(name)?.push(await copy(source, target));
      checkFiles(target, count, turn + 1);
      rmSync(target, { recursive: true });
    }
    rmSync(source, { recursive: true });
  }
  const rows = [...samples].map(([name, [few = [], many = []]]) => [
    name,
    ...few.map(
      (figure, i) => `${figure.toFixed(1)} to ${many[i]?.toFixed(1)} (${((many[i] ?? 0) / figure).toFixed(1)} times)`,
    ),
  ]);
  console.log(
    markdownTable([`From ${COUNTS.join(" to ")} files`, "Before the stop, s", "Last pass, s", "Peak MB"], rows),
  );
});
