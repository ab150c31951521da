import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { lock } from "proper-lockfile";
import { root } from "./root";

const toolsDir = join(root, ".tools");

/** Has `install` make a folder under `.tools/` and returns it. That happens once, also when several processes ask. */
export async function installOnce(name: string, install: (folder: string) => Promise<void>): Promise<string> {
  const folder = join(toolsDir, name.replace(/[^\w.-]+/g, "-"));
  const finished = join(folder, ".installed");
  if (existsSync(finished)) return folder;
  mkdirSync(toolsDir, { recursive: true });
  const release = await lock(toolsDir, {
    lockfilePath: join(toolsDir, "install.lock"),
    stale: 60_000,
    retries: { retries: 3600, factor: 1, minTimeout: 250 },
  });
  try {
    if (!existsSync(finished)) {
      rmSync(folder, { recursive: true, force: true });
      await install(folder);
      writeFileSync(finished, "");
    }
  } finally {
    await release();
  }
  return folder;
}
