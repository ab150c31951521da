import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { createAuthority } from "../../dev/sandbox/certificates";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { withFolder } from "../support/cli";

const HEAVY = ["@kubernetes/client-node", "node_modules/zod", "system-ca"];

function modulesLoadedBy(script: string) {
  const options = { cwd: join(__dirname, "../.."), env: { NODE_DEBUG: "module,esm" }, maxBuffer: 2 ** 28 };
  const { status, stderr } = spawnSync(process.execPath, ["-e", script], options);
  expect(status).toBe(0);
  return (name: string) => stderr.includes(name);
}

test("loading the package and its provider loads no heavy module", () => {
  const loaded = modulesLoadedBy(
    'require("pulumi-kube-storage"); require("pulumi-kube-storage/runtime").provider("StorageClass");',
  );
  expect(loaded("dist/runtime.js")).toBe(true);
  expect([...HEAVY, "@exodus/bytes"].filter(loaded)).toEqual([]);
});

test("the built package logs in from a kubeconfig file with a CA and an exec plugin, and loads no heavy module", async () => {
  const exec = { command: process.execPath, args: ["-p", 'JSON.stringify({ status: { token: "a" } })'] };
  const kubeconfig = kubeconfigFor({ server: "https://127.0.0.1:1", ca: await createAuthority() }, { exec });
  const loaded = await withFolder({ config: JSON.stringify(kubeconfig) }, async (folder) => {
    const choice = JSON.stringify({ kubeconfig: join(folder, "config") });
    return modulesLoadedBy(`require("./dist/kube/connection").Connection.open(${choice}, {}).then((c) => c.login());`);
  });
  expect(loaded("dist/kube/exec-plugin.js")).toBe(true);
  // Pulumi's SDK loads the proxy agents for itself, so only this script can show that we do not.
  expect([...HEAVY, "proxy-agent"].filter(loaded)).toEqual([]);
});
