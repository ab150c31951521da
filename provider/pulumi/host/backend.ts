// Pulumi does not tell a provider where the stack's state is kept, so this looks where the CLI does.

import { existsSync, readFileSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { dirname, join } from "node:path";
import { digestOf } from "../../util/digest";
import type { Json } from "../../util/json";
import { getAt } from "../../util/path";

/** A digest of the backend's URL, without its options and credentials. Undefined if no backend is named. */
export async function findBackend(env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const folder = env.PULUMI_CREDENTIALS_PATH || env.PULUMI_HOME || join(env.HOME ?? homedir(), ".pulumi");
  const url =
    env.PULUMI_BACKEND_URL ||
    (await setting(projectFile(process.cwd()), "backend.url")) ||
    (await setting(join(folder, "credentials.json"), "current"));
  if (!url) return undefined;
  const place = url.replace(/\/\/[^/]*@/, "//").replace(/\/*(\?.*)?$/, "");
  // `pulumi login --local` gives the same URL on every machine.
  return digestOf(place.startsWith("file://~") ? [place, hostname()] : place.replace("://app.", "://api."));
}

function projectFile(folder: string): string | undefined {
  const found = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"].map((name) => join(folder, name)).find(existsSync);
  return found ?? (dirname(folder) === folder ? undefined : projectFile(dirname(folder)));
}

/** The CLI has read these files already, so one that cannot be read here just names no backend. */
async function setting(file: string | undefined, path: string): Promise<string | undefined> {
  const { load } = await import("js-yaml");
  try {
    const value = file && getAt(load(readFileSync(file, "utf8")) as Json, path);
    return typeof value === "string" ? value : undefined;
  } catch {
    return undefined;
  }
}
