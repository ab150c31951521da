// `npm run sandbox`: a shell in which `pulumi` and `kubectl` talk to a sandbox. `npm run sandbox -- CMD` runs CMD.
import { attach, commandOrShell, startWithStandIn, withQuickstart } from "./sandbox/quickstart";

const WELCOME = `
The sandbox is up, with an empty stack of examples/quickstart. Try:

  pulumi up
  kubectl get storageclass,pvc,pod
  pulumi up --diff --config expansion=true --config size=40Gi

Type "exit" to stop and remove it.
`;

void withQuickstart(startWithStandIn, ({ env }) => attach(commandOrShell(WELCOME), { ...env, PS1: "(sandbox) $ " }));
