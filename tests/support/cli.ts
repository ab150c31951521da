import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { dispatch } from "../../provider/cli/entry/dispatch";
// The commands load on first use, which jest forbids once any concurrent test of a file has ended.
import "../../provider/cli/defrag/command";
import "../../provider/cli/doctor/command";
import "../../provider/cli/drift/command";
import "../../provider/cli/import/command";
import "../../provider/cli/preview/command";
import "../../provider/cli/report/command";
import "../../provider/cli/snapshot/command";
import "../../provider/cli/snapshots/command";
import "../../provider/cli/upload/command";
import "../../provider/cli/usage/command";

export const fixture = (path: string) => join(__dirname, "../fixtures", path);

/** Runs `kube-storage` in this process. It finds no cluster unless the arguments or `env` name one. */
export async function cli(args: string[], stdin: string | Buffer | Readable = "", env: NodeJS.ProcessEnv = {}) {
  const result = { code: -1, stdout: "", stderr: "" };
  const into = (stream: "stdout" | "stderr") => ({ write: (text: string) => (result[stream] += text) });
  result.code = await dispatch(args, {
    stdin: stdin instanceof Readable ? stdin : Readable.from([Buffer.from(stdin)]),
    stdout: into("stdout"),
    stderr: into("stderr"),
    env: { KUBECONFIG: fixture("no-such-kubeconfig"), ...env },
  });
  return result;
}

/** Runs a printed module against a recording StorageClass, and gives each class's arguments and options. */
export function declaredIn(module: string): Record<string, any> {
  const declared = {};
  function StorageClass(name, args, options) {
    declared[name] = { ...args, ...(options && { options }) };
  }
  function Config() {
    return { requireSecret: (key) => ({ secret: key }) };
  }
  const body = module.replace(/^import .*$/gm, "").replace(/^export /gm, "");
  new Function("StorageClass", "pulumi", `"use strict";${body}`)(StorageClass, { Config });
  return declared;
}

/** Calls `use` with a temporary folder that holds the files. */
export async function withFolder<T>(files: Record<string, string>, use: (folder: string) => Promise<T>) {
  const folder = mkdtempSync(join(tmpdir(), "kube-storage-"));
  try {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), content);
    }
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
