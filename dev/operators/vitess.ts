// A stand-in for the Vitess operator's EtcdLockserver controller (v2.17), with the edits that it ignores.
import { randomUUID } from "node:crypto";
import { bytesOf, requestOf } from "../csi/claims";
import { apiVersionOf, ignoreStatus, type Kinds, type Kube } from "../kube";
import { Controller, controllerReference } from "./controller";
import {
  budgetFor,
  claimFor,
  contains,
  INDEXES,
  isUpToDate,
  LOCKSERVER_LABEL,
  type Lockserver,
  type LockserverSpec,
  labelsOf,
  pendingDiff,
  podFor,
  serviceFor,
} from "./vitess-objects";

const SCHEDULED = "rollout.planetscale.com/scheduled";
const RELEASED = "rollout.planetscale.com/released";

type ChildKind = "Service" | "PersistentVolumeClaim" | "Pod" | "PodDisruptionBudget";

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
    const { spec, metadata } = lockserver;
    const indexes = INDEXES.filter((index) => (spec.localMemberIndex ?? index) === index);
    // What is switched off is no longer looked at, and stays.
    if (spec.createClientService !== false) await this.keepService(serviceFor(lockserver, "client"));
    if (spec.createPeerService !== false) await this.keepService(serviceFor(lockserver, "peer"));
    for (const index of indexes) await this.keepClaim(claimFor(lockserver, index));
    const pods = await Promise.all(indexes.map((index) => this.keepPod(index)));
    for (const index of INDEXES.filter((other) => !indexes.includes(other))) {
      for (const kind of ["PersistentVolumeClaim", "Pod"] as const) {
        await kube.delete(kind, `${metadata.name}-${index}`, metadata.namespace);
      }
    }
    if (spec.createPDB !== false) await this.keep("PodDisruptionBudget", budgetFor(lockserver));

    const ready = pods.filter((pod) => contains(pod?.status?.conditions, [{ type: "Ready", status: "True" }]));
    const available = ready.length > indexes.length / 2 ? "True" : "False";
    // The generation advances whatever has failed.
    const status = { observedGeneration: metadata.generation, available };
    if (!contains(lockserver.status, status)) await kube.patchStatus("EtcdLockserver", lockserver, status);
    return this.hasFailed;
  }

  private keepService(wanted: Kinds["Service"]): Promise<unknown> {
    return this.keep("Service", wanted, async (service) => {
      addMetadata(service, wanted);
      const { selector, ports } = wanted.spec ?? {};
      const isSame = contains(service.spec, { selector, ports }) && contains(selector, service.spec?.selector);
      if (!isSame) service.spec = { ...service.spec, selector, ports };
    });
  }

  /** Of the template, only a larger size reaches a claim that exists. */
  private keepClaim(wanted: Kinds["PersistentVolumeClaim"]): Promise<unknown> {
    return this.keep("PersistentVolumeClaim", wanted, async (claim) => {
      const storage = String(requestOf(wanted));
      Object.assign(claim.metadata?.labels ?? {}, wanted.metadata?.labels);
      if (bytesOf(storage) > bytesOf(requestOf(claim)))
        Object.assign(claim.spec?.resources?.requests ?? {}, { storage });
    });
  }

  /** A change waits until somebody releases the pod, which is then deleted without a thought for the quorum. */
  private keepPod(index: number): Promise<Kinds["Pod"] | undefined> {
    const wanted = podFor(this.lockserver, index);
    return this.keep("Pod", wanted, async (pod) => {
      const { name = "", namespace, uid, labels = {}, annotations = {} } = pod.metadata ?? {};
      Object.assign(labels, labelsOf(this.lockserver, index));
      if (isUpToDate(pod, wanted)) for (const key of [SCHEDULED, RELEASED]) delete annotations[key];
      else if (RELEASED in annotations) await this.kube.delete("Pod", name, namespace, { preconditions: { uid } });
      else annotations[SCHEDULED] = pendingDiff(pod, wanted);
    });
  }

  /** Creates the object, or takes it (back) into ownership and lets `edit` change it. Gives what was live. */
  private async keep<K extends ChildKind>(
    kind: K,
    wanted: Kinds[K],
    edit = async (object: Kinds[K]): Promise<void> => addMetadata(object, wanted),
  ): Promise<Kinds[K] | undefined> {
    const { kube, lockserver } = this;
    const { namespace } = lockserver.metadata;
    const owner = controllerReference("EtcdLockserver", lockserver);
    const subject = `${kind} ${wanted.metadata?.name}`;
    const live = await kube.find(kind, String(wanted.metadata?.name), namespace);
    if (!live) {
      await kube
        .create(kind, { ...wanted, metadata: { ...wanted.metadata, namespace, ownerReferences: [owner] } })
        .catch((error: Error) => this.fail("CreateFailed", `failed to create ${subject}: ${reasonOf(error)}`));
    } else if (live.metadata?.labels?.[LOCKSERVER_LABEL] !== lockserver.metadata.name) {
      await this.fail("NameCollision", `${subject} already exists, but does not have matching labels`);
    } else if (!live.metadata.deletionTimestamp) {
      const edited = structuredClone(live);
      await edit(edited);
      const owners = live.metadata.ownerReferences ?? [];
      if (!contains(owners, [owner])) {
        const others = owners.filter((other) => other.kind !== owner.kind || other.name !== owner.name);
        edited.metadata = { ...edited.metadata, ownerReferences: [...others, owner] };
      }
      if (JSON.stringify(edited) === JSON.stringify(live)) return live;
      await kube
        .replace(kind, edited)
        .catch((error: Error) => this.fail("UpdateFailed", `failed to update ${subject}: ${reasonOf(error)}`));
    }
    return live;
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

/** Labels and annotations are added, and never removed. */
function addMetadata({ metadata = {} }: Kinds[ChildKind], wanted: Kinds[ChildKind]): void {
  for (const map of ["labels", "annotations"] as const) {
    if (wanted.metadata?.[map]) metadata[map] = { ...metadata[map], ...wanted.metadata[map] };
  }
}

/** The API server's own sentence, out of the Status in a client's error. */
function reasonOf({ message }: Error): string {
  const quoted = /"message":("(?:[^"\\]|\\.)*")/.exec(message)?.[1];
  return quoted ? JSON.parse(quoted) : message;
}
