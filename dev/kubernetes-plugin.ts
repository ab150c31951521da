// The plugin of @pulumi/kubernetes, which no package manager has. Tests and the benchmark use it where it is given.

import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import type { SandboxInfo } from "./sandbox";
import { root } from "./sandbox/root";

export const KUBERNETES_PLUGIN = process.env.KUBE_STORAGE_KUBERNETES_PLUGIN;

/** The version of a package as this repository has it installed. */
export function installedVersion(name: string): string {
  return JSON.parse(readFileSync(join(root, "node_modules", name, "package.json"), "utf8")).version as string;
}

/** Puts the plugin where the engine looks for the version that the SDK asks for, so that nothing is downloaded. */
export function installKubernetesPlugin(sandbox: SandboxInfo): void {
  if (!KUBERNETES_PLUGIN) throw new Error("Set KUBE_STORAGE_KUBERNETES_PLUGIN to pulumi-resource-kubernetes.");
  const name = `resource-kubernetes-v${installedVersion("@pulumi/kubernetes")}`;
  const folder = join(sandbox.env.PULUMI_HOME ?? sandbox.dir, "plugins", name);
  if (existsSync(folder)) return;
  mkdirSync(folder, { recursive: true });
  symlinkSync(resolve(KUBERNETES_PLUGIN), join(folder, "pulumi-resource-kubernetes"));
}
