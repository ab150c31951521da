// A machine of the cluster, the hub or a node: a tree of processes in namespaces of its own.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { root } from "../sandbox/root";
import type { Cgroup, ClusterInfo } from "./layout";

const SHARED = ["--net", "--mount", "--uts", "--ipc", "--pid"];

/** The first process joins its groups before it takes them for the root, and then reaps the orphans. */
const FIRST_PROCESS = `while [ "$1" != -- ]; do echo 0 > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"`;

export function scriptPath(name: string): string {
  return join(root, "build/dev/cluster", `${name}.js`);
}

export class Machine {
  private constructor(
    private readonly unshare: ChildProcess,
    /** The id of its first process. When that ends, the kernel ends the others and drops the mounts and the links. */
    readonly pid: number,
    readonly ended: Promise<unknown>,
  ) {}

  /** Runs one of this folder's scripts, which has to end when its stdin does. */
  static async start(
    { dir, programs }: ClusterInfo,
    { name, script, cgroups }: { name: string; script: string; cgroups: readonly Cgroup[] },
  ): Promise<Machine> {
    const log = openSync(join(dir, `${name}.log`), "a");
    const first = [
      ...["sh", "-c", FIRST_PROCESS, name, ...cgroups.map(({ path }) => path), "--"],
      ...(cgroups.length > 0 ? ["unshare", "--cgroup"] : []),
      ...["catatonit", "--", process.execPath, scriptPath(script), dir, name],
    ];
    const unshare = spawn("unshare", [...SHARED, "--fork", "--kill-child", "--mount-proc", ...first], {
      env: programs.env,
      stdio: ["pipe", log, log],
    });
    closeSync(log);
    const ended = once(unshare, "exit");
    const children = `/proc/${unshare.pid}/task/${unshare.pid}/children`;
    for (; unshare.exitCode === null && existsSync(children); await Promise.race([ended, sleep(10)])) {
      const pid = Number(readFileSync(children, "utf8"));
      if (pid) return new Machine(unshare, pid, ended);
    }
    throw new Error(`${name} did not start:\n${readFileSync(join(dir, `${name}.log`), "utf8")}`);
  }

  /** Lets the script go on from `awaitGo`. */
  go(): void {
    this.unshare.stdin?.write("\n");
  }

  /** Like a power cut, it gives no process the time to say goodbye. */
  async kill(): Promise<void> {
    if (this.unshare.exitCode === null && this.unshare.signalCode === null) process.kill(this.pid, "SIGKILL");
    await this.ended;
  }
}

/** For a machine's script: waits until its starter has prepared it, and from then on ends it with its starter. */
export async function awaitGo(): Promise<void> {
  process.stdin.on("end", () => process.exit(1));
  await once(process.stdin, "data");
}

/** The command that runs another one inside the machine with this first process. */
export function inside(pid: number, cwd: string, command: readonly string[]): string[] {
  return ["nsenter", `--target=${pid}`, ...SHARED, "env", `--chdir=${cwd}`, ...command];
}
