// `npm run sandbox`: a shell in which `pulumi` and `kubectl` talk to a sandbox. `npm run sandbox -- CMD` runs CMD.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { withQuickstart } from "./sandbox/quickstart";
import { root } from "./sandbox/root";

const WELCOME = `
The sandbox is up, with an empty stack of examples/quickstart. Try:

  pulumi up
  kubectl get storageclass,pvc,pod
  pulumi up --diff --config expansion=true --config size=40Gi

Type "exit" to stop and remove it.
`;

// Start-up files are skipped: one that sets KUBECONFIG or PATH would point these commands at a real cluster.
const SHELL = ["bash", "--norc", "--noprofile"];

void withQuickstart(async (sandbox) => {
  const given = process.argv.slice(2);
  if (given.length === 0) console.log(WELCOME);
  const [program = "", ...args] = given.length > 0 ? given : SHELL;
  const child = spawn(program, args, { cwd: root, env: { ...sandbox.env, PS1: "(sandbox) $ " }, stdio: "inherit" });
  process.once("exit", () => child.kill("SIGHUP"));
  const [code] = await once(child, "exit");
  process.exitCode = code ?? 1;
});
