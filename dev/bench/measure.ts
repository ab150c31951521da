import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import type { Kube } from "../kube";
import { type Usage, watchUsage } from "./processes";

export interface Command {
  argv: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

export interface Measurement extends Usage {
  seconds: number;
  requests: number;
}

/** All that the tools ask about. The API server's own requests are for other resources. */
const COUNTED = /^apiserver_request_total\{.*resource="(storageclasses|persistentvolumes|selfsubjectaccessreviews)"/;

export class CommandFailed extends Error {
  constructor(
    message: string,
    readonly stdout: string,
  ) {
    super(message);
  }
}

export async function run(
  { argv: [program = "", ...args], cwd, env }: Command,
  onStart?: (pid: number) => void,
): Promise<string> {
  const child = spawn(program, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
  if (child.pid) onStart?.(child.pid);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  if (code !== 0) throw new CommandFailed(`${program} ${args.join(" ")} failed:\n${stdout}${stderr}`, stdout);
  return stdout;
}

export async function measure(kube: Kube, command: Command): Promise<Measurement> {
  const before = await requestsServed(kube);
  let stopWatching: (() => Usage) | undefined;
  let usage: Usage | undefined;
  const start = performance.now();
  await run(command, (pid) => {
    stopWatching = watchUsage(pid);
  }).finally(() => {
    usage = stopWatching?.();
  });
  const seconds = (performance.now() - start) / 1000;
  return { ...(usage as Usage), seconds, requests: (await requestsServed(kube)) - before };
}

/** The median, with the lowest and the highest figure in brackets. */
export function withSpread(numbers: readonly number[]): string {
  const digits = median(numbers) < 10 ? 2 : 1;
  const [middle, low, high] = [median(numbers), Math.min(...numbers), Math.max(...numbers)].map((n) =>
    n.toFixed(digits),
  );
  return numbers.length > 1 ? `${middle} (${low}–${high})` : String(middle);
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
