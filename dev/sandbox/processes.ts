import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const START_TIMEOUT_MS = 180_000;

/** Dozens of Go programs share a few processors. With one thread each and rarer collections, they use far less of them. */
export const FRUGAL_GO = { GOMAXPROCS: "1", GOGC: "400" };

/**
 * Runs the program, beside a watcher that reads a pipe from us. When the pipe closes, the watcher kills the process
 * group. So nothing outlives its owner, even one that was killed with no chance to clean up.
 */
const WATCHED = '(read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&-';

/** A background program that logs to `<dir>/<name>.log`. */
export class Daemon {
  private readonly child: ChildProcess;
  private readonly logFile: string;
  private readonly exited: Promise<unknown>;

  constructor(
    private readonly name: string,
    dir: string,
    command: string[],
    options: Pick<SpawnOptions, "cwd" | "env"> = {},
  ) {
    this.logFile = join(dir, `${name}.log`);
    const log = openSync(this.logFile, "w");
    this.child = spawn("sh", ["-c", WATCHED, name, ...command], {
      ...options,
      detached: true,
      stdio: ["ignore", log, log, "pipe"],
    });
    this.exited = once(this.child, "exit");
    closeSync(log);
  }

  log(): string {
    return readFileSync(this.logFile, "utf8");
  }

  async waitUntil(ready: () => boolean | Promise<boolean>): Promise<void> {
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!(await ready())) {
      if (this.child.exitCode !== null || this.child.signalCode !== null || Date.now() > deadline) {
        throw new Error(`${this.name} did not start. The end of its log:\n${this.log().slice(-3000)}`);
      }
      await sleep(100);
    }
  }

  /** Sends the signal, waits a little for the program to leave, then ends whatever is left of its process group. */
  async stop(signal: NodeJS.Signals): Promise<void> {
    this.child.kill(signal);
    await Promise.race([this.exited, sleep(5000, undefined, { ref: false })]);
    this.child.stdio[3]?.destroy();
    await this.exited;
  }
}

/** Removes the folder once this process is gone or calls the returned function. The pause lets the daemons die first. */
export function removeOnExit(dir: string): () => void {
  const janitor = spawn("sh", ["-c", 'read -r _; [ ! -d "$0" ] || { sleep 1; rm -rf "$0"; }', dir], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  return () => janitor.stdin.destroy();
}

export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}
