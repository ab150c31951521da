import { createRequire } from "node:module";
import type { ResourceType } from "../../core/field";

export const TYPE_PREFIX = "pulumi-nodejs:dynamic/kube-storage:";

const RUNTIME = "pulumi-kube-storage/runtime";

/** `createRequire` also resolves the package from inside its own repository. */
const FROM_PROJECT = `require("module").createRequire(process.cwd() + "/")("${RUNTIME}")`;

/**
 * Under pnpm, or with `main` in another package, only the package that depends on this one can load it. This looks
 * for that package, nearest first, by way of `main`, the dependencies and the folders above. A stored path would not
 * survive an upgrade.
 */
const FROM_DEPENDENT = `(() => {
const fs = require("fs"), path = require("path"), folders = new Set([process.cwd()]);
const add = (folder) => folder && fs.existsSync(folder) && folders.add(fs.realpathSync(folder));
for (const folder of folders) {
const file = path.join(folder, "package.json"), load = require("module").createRequire(file);
const find = (name) => load.resolve.paths(name + "/").map((base) => path.join(base, name)).find(fs.existsSync);
if (find("pulumi-kube-storage")) return load("${RUNTIME}");
const { main, dependencies, devDependencies } = fs.existsSync(file) ? load(file) : {};
if (typeof main === "string") [main, path.dirname(main)].forEach((part) => add(path.resolve(folder, part)));
for (const name in { ...dependencies, ...devDependencies }) add(find(name));
add(path.dirname(folder));
}
throw new Error("No dependency of this project has pulumi-kube-storage installed. Install it, and try again.");
})()`.replaceAll("\n", " ");

let runtime: string | undefined;

/**
 * The provider text that Pulumi keeps in state and runs for refresh and destroy. It only finds the installed package,
 * so an upgrade needs no update. Written out, because Pulumi's closure serialiser loads the TypeScript compiler and
 * its output varies with the SDK.
 */
export function stubFor(type: ResourceType): string {
  runtime ??= resolvesFromProject() ? FROM_PROJECT : FROM_DEPENDENT;
  return `exports.handler = () => ${runtime}.provider("${type}");`;
}

function resolvesFromProject(): boolean {
  try {
    createRequire(`${process.cwd()}/package.json`).resolve(RUNTIME);
    return true;
  } catch {
    return false;
  }
}
