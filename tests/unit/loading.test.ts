import { spawnSync } from "node:child_process";
import { join } from "node:path";

test("loading the package and its provider loads neither the Kubernetes client nor zod", () => {
  const script = 'require("pulumi-kube-storage"); require("pulumi-kube-storage/runtime").provider("StorageClass");';
  const options = { cwd: join(__dirname, "../.."), env: { NODE_DEBUG: "module,esm" }, maxBuffer: 2 ** 28 };
  const { status, stderr } = spawnSync(process.execPath, ["-e", script], options);
  const loaded = (name: string) => stderr.includes(name);
  expect([status, loaded("dist/runtime.js")]).toEqual([0, true]);
  expect(["@kubernetes/client-node", "node_modules/zod"].filter(loaded)).toEqual([]);
});
