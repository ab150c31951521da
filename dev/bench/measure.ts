import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { Kube } from "../kube";

export interface Command {
  argv: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

export interface Measurement {
  seconds: number;
  requests: number;
  /** The provider process's peak resident memory. Zero where there is no /proc. */
  megabytes: number;
}

const SAMPLE_MS = 100;
const PROVIDER = /provider-host|dynamic-provider|terraform-provider-kubernetes/;
/** All that either tool asks about. The API server's own requests are for other resources. */
const COUNTED = /^apiserver_request_total\{.*resource="(storageclasses|persistentvolumes|selfsubjectaccessreviews)"/;

export async function run(
  { argv: [program = "", ...args], cwd, env }: Command,
  onStart?: (pid: number) => void,
): Promise<string> {
  const child = spawn(program, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
  if (child.pid) onStart?.(child.pid);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} failed:\n${stdout}${stderr}`);
  return stdout;
}

export async function measure(kube: Kube, command: Command): Promise<Measurement> {
  const before = await requestsServed(kube);
  let megabytes = 0;
  let sampler: NodeJS.Timeout | undefined;
  const start = performance.now();
  await run(command, (pid) => {
    sampler = setInterval(() => {
      megabytes = Math.max(megabytes, ...descendants(String(pid)).map(providerPeak));
    }, SAMPLE_MS);
  }).finally(() => clearInterval(sampler));
  const seconds = (performance.now() - start) / 1000;
  return { seconds, requests: (await requestsServed(kube)) - before, megabytes };
}

export function median(numbers: readonly number[]): number {
  const sorted = numbers.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? 0) + (sorted[Math.ceil(middle)] ?? 0)) / 2;
}

/** From the server's own counters, so that nothing stands between it and the tools. */
async function requestsServed(kube: Kube): Promise<number> {
  const lines = (await text(await kube.open("GET", "/metrics"))).split("\n");
  const counted = lines.filter((line) => COUNTED.test(line) && !line.includes('verb="WATCH"'));
  return counted.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

/** A process may end between any two reads. */
function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function descendants(pid: string): string[] {
  const threads = orNothing(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.flatMap(
    (id) => orNothing(() => readFileSync(`/proc/${pid}/task/${id}/children`, "utf8").match(/\d+/g)) ?? [],
  );
  return children.flatMap((child) => [child, ...descendants(child)]);
}

function providerPeak(pid: string): number {
  if (!PROVIDER.test(orNothing(() => readFileSync(`/proc/${pid}/cmdline`, "utf8")) ?? "")) return 0;
  return (
    Number(/VmHWM:\s*(\d+)/.exec(orNothing(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? "")?.[1] ?? 0) / 1024
  );
}
