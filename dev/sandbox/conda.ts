import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { installOnce } from "./install";

export function findOnPath(program: string): string | undefined {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .filter(Boolean)
    .map((dir) => join(dir, program))
    .find((path) => existsSync(path));
}

/** Installs conda-forge packages, such as `["etcd=3.3"]`, into a folder of their own and returns its `bin`. */
export async function installTools(packages: string[]): Promise<string> {
  return join(await installOnce(packages.join("_"), (prefix) => createEnvironment(prefix, packages)), "bin");
}

async function createEnvironment(prefix: string, packages: string[]): Promise<void> {
  const client = ["micromamba", "mamba", "conda"].map(findOnPath).find(Boolean);
  if (!client) {
    throw new Error(
      `The sandbox needs ${packages.join(", ")} from conda-forge. Install micromamba, mamba or conda, and put it on PATH.`,
    );
  }
  process.stderr.write(`Installing ${packages.join(", ")} from conda-forge into .tools/\n`);
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  await promisify(execFile)(client, [...args, ...packages], { maxBuffer: 2 ** 26 });
}
