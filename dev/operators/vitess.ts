// A stand-in for the Vitess operator's EtcdLockserver controller (v2.17), with the edits that it ignores.
// It knows no VitessClusters or VitessCells, so tests write those owner references themselves. It gives pods no
// PriorityClass, and does not replace evicted ones. Of a webhook's changes to a pod, it notices only images and variables.
import { randomUUID } from "node:crypto";
import { apiVersionOf, ignoreStatus, type Kube } from "../kube";
import { Controller } from "./controller";
import { contains, type Lockserver, type LockserverSpec } from "./vitess-objects";
import { type Child, type ChildObject, childrenOf, statusOf, stepFor } from "./vitess-reconcile";

export function startVitessOperator(kube: Kube, namespace: string): Promise<Controller<LockserverSpec>> {
  const reported = new Set<string>();
  return new Controller<LockserverSpec>(kube, namespace, {
    kind: "EtcdLockserver",
    watches: ["Service", "PersistentVolumeClaim", "Pod", "PodDisruptionBudget"],
    reconcile: (lockserver) => new Pass(kube, lockserver, reported).run(),
  }).start();
}

/** One reconciliation. A step that fails leaves an event, and the others go on. */
class Pass {
  private hasFailed = false;

  constructor(
    private readonly kube: Kube,
    private readonly lockserver: Lockserver,
    private readonly reported: Set<string>,
  ) {}

  async run(): Promise<boolean> {
    const { kube, lockserver } = this;
    const pods: (ChildObject | undefined)[] = [];
    for (const child of childrenOf(lockserver)) {
      const live = await kube.find(child.kind, child.name, lockserver.metadata.namespace);
      await this.keep(child, live);
      if (child.kind === "Pod" && child.wanted) pods.push(live);
    }
    const status = statusOf(lockserver, pods);
    if (!contains(lockserver.status, status)) await kube.patchStatus("EtcdLockserver", lockserver, status);
    return this.hasFailed;
  }

  private async keep(child: Child, live?: ChildObject): Promise<void> {
    const step = stepFor(this.lockserver, child, live);
    if (!step) return;
    if (step.verb === "warn") return this.fail(step.reason, step.message);
    if (step.verb === "delete") {
      const { namespace, uid } = live?.metadata ?? {};
      return this.kube.delete(child.kind, child.name, namespace, { preconditions: { uid } });
    }
    const [reason, what] = step.failure;
    await this.kube[step.verb](child.kind, step.object).catch((error) =>
      this.fail(reason, `${what}: ${reasonOf(error)}`),
    );
  }

  private async fail(reason: string, message: string): Promise<void> {
    this.hasFailed = true;
    const { name, namespace, uid } = this.lockserver.metadata;
    if (this.reported.has(uid + message)) return;
    this.reported.add(uid + message);
    const involvedObject = { apiVersion: apiVersionOf("EtcdLockserver"), kind: "EtcdLockserver", name, namespace, uid };
    const metadata = { name: `${name}.${randomUUID().slice(0, 8)}`, namespace };
    await this.kube
      .create("Event", { metadata, involvedObject, type: "Warning", reason, message, lastTimestamp: new Date() })
      .catch(ignoreStatus(403, 404)); // The namespace is going away.
  }
}

/** The API server's own sentence, out of the Status in a client's error. */
function reasonOf({ message }: Error): string {
  const quoted = /"message":("(?:[^"\\]|\\.)*")/.exec(message)?.[1];
  return quoted ? JSON.parse(quoted) : message;
}
