// What the processes of one command use, read from /proc while they run.

import { readdirSync, readFileSync } from "node:fs";

export const ROLES = ["engine", "program", "provider"] as const;
export type Role = (typeof ROLES)[number];

export interface Usage {
  /** User and system seconds. The language host counts as the engine. */
  cpu: Record<Role, number>;
  /** The provider's peak resident memory. */
  megabytes: number;
}

const SAMPLE_MS = 40;
/** Finding new processes is dearer than reading the known ones, so only every few samples do it. */
const SAMPLES_PER_SEARCH = 4;
const TICKS_PER_SECOND = 100;
const PROVIDER = /provider-host|dynamic-provider|terraform-provider-kubernetes|pulumi-resource-kubernetes/;
const PROGRAM = /@pulumi\/pulumi\/cmd\/run/;

/** A process may end between any two reads. */
function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function procFile(pid: string, name: string): string | undefined {
  return orNothing(() => readFileSync(`/proc/${pid}/${name}`, "utf8")) || undefined;
}

function descendants(pid: string): string[] {
  const threads = orNothing(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.flatMap((id) => procFile(pid, `task/${id}/children`)?.match(/\d+/g) ?? []);
  return children.flatMap((child) => [child, ...descendants(child)]);
}

function cpuSeconds(pid: string): number | undefined {
  const fields = procFile(pid, "stat")?.split(") ").at(-1)?.split(" ");
  return fields && (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

function peakMegabytes(pid: string): number {
  return Number(/VmHWM:\s*(\d+)/.exec(procFile(pid, "status") ?? "")?.[1] ?? 0) / 1024;
}

/**
 * Follows a process and its descendants until the returned function is called. The engine does not wait for all of its
 * plugins, so the kernel's own total would miss some.
 */
export function watchUsage(root: number): () => Usage {
  const seen = new Map<string, { role: Role; seconds: number }>();
  let running: string[] = [];
  let megabytes = 0;
  let samples = 0;
  const timer = setInterval(() => {
    if (samples++ % SAMPLES_PER_SEARCH === 0) running = [String(root), ...descendants(String(root))];
    for (const pid of running) {
      const [command, seconds] = [procFile(pid, "cmdline"), cpuSeconds(pid)];
      if (command === undefined || seconds === undefined) continue;
      const role = PROVIDER.test(command) ? "provider" : PROGRAM.test(command) ? "program" : "engine";
      seen.set(pid, { role, seconds });
      if (role === "provider") megabytes = Math.max(megabytes, peakMegabytes(pid));
    }
  }, SAMPLE_MS);
  return () => {
    clearInterval(timer);
    const cpu = { engine: 0, program: 0, provider: 0 };
    for (const { role, seconds } of seen.values()) cpu[role] += seconds;
    return { cpu, megabytes };
  };
}

/** Like `watchUsage`, for the most memory that the processes have had together. Shared pages count once. */
export function watchMemory(root: number): () => number {
  let megabytes = 0;
  const sizeOf = (pid: string): number => Number(/^Pss:\s*(\d+)/m.exec(procFile(pid, "smaps_rollup") ?? "")?.[1] ?? 0);
  const timer = setInterval(() => {
    const kibibytes = [String(root), ...descendants(String(root))].reduce((sum, pid) => sum + sizeOf(pid), 0);
    megabytes = Math.max(megabytes, kibibytes / 1024);
  }, SAMPLE_MS * SAMPLES_PER_SEARCH);
  return () => {
    clearInterval(timer);
    return megabytes;
  };
}
