// `npm run cluster`: a shell on a cluster with real kubelets. `npm run cluster -- CMD` runs CMD there.
import { attach, commandOrShell, run, withQuickstart } from "../sandbox/quickstart";
import { root } from "../sandbox/root";
import { startCluster } from "./index";
import { LOOP_DRIVER } from "./layout";

const WELCOME = `
Three nodes are up, with an empty stack of examples/quickstart. Try:

  pulumi up
  kubectl get pvc,pod -o wide
  nodes kill node-b
  nodes start node-b

Type "exit" to stop and remove the cluster.
`;

void withQuickstart(startCluster, async (cluster) => {
  await run(cluster, ["pulumi", "config", "set", "provisioner", LOOP_DRIVER]);
  await attach(cluster.onHub(root, commandOrShell(WELCOME)), { ...cluster.env, PS1: "(cluster) $ " });
});
