import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { type Sandbox, type SandboxInfo, startSandbox } from "./index";
import { root } from "./root";

/** Runs a command in the checkout against the sandbox, and throws if it fails. */
export async function run({ env }: SandboxInfo, [program = "", ...args]: string[], quiet = false): Promise<void> {
  const output = quiet ? "ignore" : "inherit";
  const child = spawn(program, args, { cwd: root, env, stdio: ["ignore", output, "inherit"] });
  const abandon = (): boolean => child.kill("SIGKILL");
  process.once("exit", abandon);
  const [code, signal] = await once(child, "exit");
  process.off("exit", abandon);
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} ended with ${signal ?? `exit code ${code}`}.`);
}

export function startWithStandIn(): Promise<Sandbox> {
  console.log("Starting etcd, kube-apiserver, kube-controller-manager and a stand-in node on loopback.");
  return startSandbox({ node: true });
}

/** Gives `work` a cluster in which an empty stack of the root `Pulumi.yaml` is selected. */
export async function withQuickstart<T extends Sandbox>(
  start: () => Promise<T>,
  work: (sandbox: T) => Promise<void>,
): Promise<void> {
  let sandbox: T | undefined;
  try {
    sandbox = await start();
    // The settings of sandboxes that run side by side share one folder.
    const stack = basename(sandbox.dir).replace("kube-storage", "sandbox");
    const settings = join(root, "build/stacks");
    mkdirSync(settings, { recursive: true });
    process.once("exit", () => rmSync(join(settings, `Pulumi.${stack}.yaml`), { force: true }));
    await run(sandbox, ["pulumi", "stack", "init", stack], true);
    await work(sandbox);
  } catch (error) {
    console.error(error instanceof Error ? error.message : error);
    process.exitCode = 1;
  } finally {
    await sandbox?.stop();
  }
}

// Start-up files are skipped: one that sets KUBECONFIG or PATH would point these commands at a real cluster.
const SHELL = ["bash", "--norc", "--noprofile"];

/** The command that this script was given. Without one it prints the welcome, and gives a shell. */
export function commandOrShell(welcome: string): string[] {
  const given = process.argv.slice(2);
  if (given.length === 0) console.log(welcome);
  return given.length > 0 ? given : SHELL;
}

/** Hands the terminal to a command, and takes over its exit code. */
export async function attach([program = "", ...args]: string[], env: Record<string, string>): Promise<void> {
  const child = spawn(program, args, { cwd: root, env, stdio: "inherit" });
  process.once("exit", () => child.kill("SIGHUP"));
  const [code] = await once(child, "exit");
  process.exitCode = code ?? 1;
}
