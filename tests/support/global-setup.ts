import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startSandbox } from "../../dev/sandbox";
import { installTools } from "../../dev/sandbox/conda";

export default async function setup() {
  const sandbox = await startSandbox({
    node: process.env.KUBE_STORAGE_NODE !== "0",
    etcds: [join(await installTools(["etcd=3.3"]), "etcd")],
  });
  const description = join(sandbox.dir, "sandbox.json");
  writeFileSync(description, JSON.stringify(sandbox));
  process.env.KUBE_STORAGE_SANDBOX = description;
  (globalThis as any).sharedSandbox = sandbox;
}
