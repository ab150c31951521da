import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ignoreStatus, Kube } from "../../dev/kube";
import { startSandbox } from "../../dev/sandbox";
import { installTools } from "../../dev/sandbox/conda";
import { installDefinitions } from "./definitions";

export default async function setup() {
  const sandbox = await startSandbox({
    node: process.env.KUBE_STORAGE_NODE !== "0",
    etcds: [join(await installTools(["etcd=3.3"]), "etcd")],
    // The garbage collector takes up to 30 s to notice a CRD that comes after it has started.
    async prepare({ kubeconfig }) {
      const kube = new Kube(kubeconfig);
      // Kubernetes 1.20 refuses the operators' current CRDs, and the lifecycles that run on it need none.
      await installDefinitions(kube).catch(ignoreStatus(422));
      kube.close();
    },
  });
  const description = join(sandbox.dir, "sandbox.json");
  writeFileSync(description, JSON.stringify(sandbox));
  process.env.KUBE_STORAGE_SANDBOX = description;
  (globalThis as any).sharedSandbox = sandbox;
}
