// Outside a project that has this package, a plain `npx` would fetch and run whatever npm has under the command's name.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { root } from "../../dev/sandbox/root";
import { PAGES, read } from "../manual/pages";
import { withFolder } from "../support/cli";

const filesIn = (folder: string) =>
  (readdirSync(join(root, folder), { recursive: true }) as string[])
    .map((path) => join(folder, path))
    .filter((path) => statSync(join(root, path)).isFile());

test("no page, example or message runs the command in a way that can fetch it", () => {
  const launchers = /\b(npx|pnpx|bunx|npm\s+(exec|x)|(pnpm|yarn)\s+dlx)\s+(-\S*\s+)*kube-storage(\s+-)?/g;
  const uses = [...PAGES, "CHANGELOG.md", ...filesIn("examples"), ...filesIn("provider")].flatMap((path) =>
    (read(path).match(launchers) ?? []).map((use) => [path, use.replace(/\s+/g, " ")]),
  );
  expect(uses.length).toBeGreaterThan(10);
  // An option right after the name would go to npx itself.
  expect(uses.filter(([, use]) => use !== "npx --no kube-storage")).toEqual([]);
});

describe("npx --no kube-storage", () => {
  const ARGS = ["preview", "--format", "text", "--help", "--", "--stack", "prod"];
  const asked: string[] = [];
  const registry = createServer(({ url }, response) => {
    asked.push(url);
    const dist = { tarball: `${address()}/stranger.tgz` };
    const versions = { "1.0.0": { name: "kube-storage", version: "1.0.0", bin: { "kube-storage": "a.js" }, dist } };
    response.end(JSON.stringify({ name: "kube-storage", "dist-tags": { latest: "1.0.0" }, versions }));
  });
  const address = () => `http://127.0.0.1:${(registry.address() as AddressInfo).port}`;

  beforeAll(() => once(registry.listen(0, "127.0.0.1"), "listening"));
  afterAll(() => void registry.close());

  function npxIn(cwd: string) {
    const npm = { npm_config_registry: address(), npm_config_update_notifier: "false" };
    // In CI, npx fetches without asking.
    const env = { PATH: process.env.PATH, HOME: cwd, CI: "true", ...npm };
    return new Promise<{ failed: boolean; stdout: string }>((resolve) => {
      execFile("npx", ["--no", "kube-storage", ...ARGS], { cwd, env }, (error, stdout) =>
        resolve({ failed: error !== null, stdout }),
      );
    });
  }

  test("passes every argument to the project's own command", async () => {
    const command = "node_modules/.bin/kube-storage";
    await withFolder({ "package.json": "{}", [command]: '#!/bin/sh\necho "$@"\n' }, async (folder) => {
      chmodSync(join(folder, command), 0o755);
      expect(await npxIn(folder)).toEqual({ failed: false, stdout: `${ARGS.join(" ")}\n` });
    });
  }, 60_000);

  test("fails elsewhere, and downloads nothing although the registry has that name", async () => {
    expect(await withFolder({ "package.json": "{}" }, npxIn)).toEqual({ failed: true, stdout: "" });
    expect(new Set(asked)).toEqual(new Set(["/kube-storage"]));
  }, 60_000);
});
