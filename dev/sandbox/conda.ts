import { execFile } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { lock } from "proper-lockfile";
import { root } from "./root";

const toolsDir = join(root, ".tools");

export function findOnPath(program: string): string | undefined {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .filter(Boolean)
    .map((dir) => join(dir, program))
    .find((path) => existsSync(path));
}

/**
 * Installs conda-forge packages, such as `["etcd=3.3"]`, into a folder of their own under `.tools/` and returns its
 * `bin`. Each set is installed once, also when several processes ask at the same time.
 */
export async function installTools(packages: string[]): Promise<string> {
  const prefix = join(toolsDir, packages.join("_").replace(/[^\w.-]+/g, "-"));
  const finished = join(prefix, ".installed");
  if (!existsSync(finished)) {
    mkdirSync(toolsDir, { recursive: true });
    const release = await lock(toolsDir, {
      lockfilePath: join(toolsDir, "install.lock"),
      stale: 60_000,
      retries: { retries: 3600, factor: 1, minTimeout: 250 },
    });
    try {
      if (!existsSync(finished)) {
        await createEnvironment(prefix, packages);
        writeFileSync(finished, "");
      }
    } finally {
      await release();
    }
  }
  return join(prefix, "bin");
}

async function createEnvironment(prefix: string, packages: string[]): Promise<void> {
  const client = ["micromamba", "mamba", "conda"].map(findOnPath).find(Boolean);
  if (!client) {
    throw new Error(
      `The sandbox needs ${packages.join(", ")} from conda-forge. Install micromamba, mamba or conda, and put it on PATH.`,
    );
  }
  process.stderr.write(`Installing ${packages.join(", ")} from conda-forge into .tools/\n`);
  rmSync(prefix, { recursive: true, force: true });
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  await promisify(execFile)(client, [...args, ...packages], { maxBuffer: 2 ** 26 });
}
