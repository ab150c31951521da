// Makes a fresh clone runnable. Plain JavaScript, because it runs before the compiler is installed.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

function modified(path) {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

function npm(...args) {
  const { status } = spawnSync("npm", args, { stdio: ["ignore", process.stderr, "inherit"] });
  if (status !== 0) process.exit(status ?? 1);
}

// npm writes its hidden lockfile last, so an older or missing one means a stale or half-finished install.
if (modified("node_modules/.package-lock.json") < modified("package-lock.json")) {
  npm("ci", "--ignore-scripts", "--no-audit", "--no-fund");
}
npm("run", "--silent", "build");
