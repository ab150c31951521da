import { existsSync, renameSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, relative } from "node:path";
import { findOnPath, installTools } from "./conda";
import { root } from "./root";

export interface Tools {
  etcd: string;
  apiServer: string;
  controllerManager: string;
  kubectl: string;
  pulumi: string;
}

export async function findTools(kubernetes: string): Promise<Tools> {
  const server = [`kubernetes-server=${kubernetes}`, `kubernetes-client=${kubernetes}`];
  return {
    etcd: await givenOrInstalled("etcd", ["etcd=3.4.16"]),
    apiServer: await givenOrInstalled("kube-apiserver", server),
    controllerManager: await givenOrInstalled("kube-controller-manager", server),
    kubectl: await givenOrInstalled("kubectl", server),
    pulumi: fullPulumi() ?? (await condaPulumi()),
  };
}

export function furtherEtcds(): string[] {
  return (process.env.KUBE_STORAGE_ETCDS ?? "").split(delimiter).filter(Boolean);
}

async function givenOrInstalled(program: string, packages: string[]): Promise<string> {
  const assets = process.env.KUBEBUILDER_ASSETS;
  if (assets && existsSync(join(assets, program))) return join(assets, program);
  return join(await installTools(packages), program);
}

function fullPulumi(): string | undefined {
  const pulumi = findOnPath("pulumi");
  return pulumi && existsSync(join(dirname(pulumi), "pulumi-language-nodejs")) ? pulumi : undefined;
}

/** conda-forge ships the engine alone. It finds the two Node.js plugins beside its own binary. */
async function condaPulumi(): Promise<string> {
  const bin = await installTools(["pulumi-core=3.125"]);
  writeLauncher(join(bin, "pulumi-language-nodejs"), "language-host.js");
  writeLauncher(join(bin, "pulumi-resource-pulumi-nodejs"), "provider-host.js");
  return join(bin, "pulumi");
}

function writeLauncher(path: string, script: string): void {
  if (existsSync(path)) return;
  const target = relative(dirname(path), join(root, "build/dev/sandbox", script));
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, `#!/bin/sh\nexec node "\${0%/*}/${target}" "$@"\n`, { mode: 0o755 });
  renameSync(draft, path);
}
