import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Sandbox, startSandbox } from "./index";
import { root } from "./root";

/** Runs a command in the checkout against the sandbox, and throws if it fails. */
export async function run(sandbox: Sandbox, [program = "", ...args]: string[], quiet = false): Promise<void> {
  const output = quiet ? "ignore" : "inherit";
  const child = spawn(program, args, { cwd: root, env: sandbox.env, stdio: ["ignore", output, "inherit"] });
  const abandon = (): boolean => child.kill("SIGKILL");
  process.once("exit", abandon);
  const [code, signal] = await once(child, "exit");
  process.off("exit", abandon);
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} ended with ${signal ?? `exit code ${code}`}.`);
}

/** Gives `work` a sandbox in which an empty stack of the root `Pulumi.yaml` is selected. */
export async function withQuickstart(work: (sandbox: Sandbox) => Promise<void>): Promise<void> {
  let sandbox: Sandbox | undefined;
  try {
    console.log("Starting etcd, kube-apiserver, kube-controller-manager and a stand-in node on loopback.");
    sandbox = await startSandbox({ node: true });
    // Named after the port, because the settings of sandboxes that run side by side share one folder.
    const stack = `sandbox-${new URL(sandbox.server).port}`;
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
