// The loop that both stand-in operators run in. See docs/contributing/stand-ins.md.
import { setTimeout as sleep } from "node:timers/promises";
import type * as k8s from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { Cache } from "../cache";
import { apiVersionOf, type CustomObject, type Kind, type Kube } from "../kube";

const REQUEUE_MS = 300;

/** A custom resource as the API server returns it. */
export interface Resource<Spec> extends CustomObject {
  metadata: k8s.V1ObjectMeta & { name: string; namespace: string; uid: string };
  spec: Spec;
}

export interface Reconciler<Spec> {
  kind: Kind;
  /** A change to one of these is a reason to look at its resource again. */
  watches: Kind[];
  /** Resolves to true to be called again soon. So does throwing. */
  reconcile(resource: Resource<Spec>): Promise<boolean>;
}

export function controllerReference(kind: Kind, { metadata: { name, uid } }: Resource<unknown>): k8s.V1OwnerReference {
  return { apiVersion: apiVersionOf(kind), kind, name, uid, controller: true, blockOwnerDeletion: true };
}

/** Reconciles the resources of one namespace, each in a loop of its own. */
export class Controller<Spec = unknown> {
  private readonly failures = new Map<string, string>();
  private readonly resources: Cache<Kind>;
  private readonly caches: Cache<Kind>[];
  private readonly due = new Set<string>();
  private readonly running = new Map<string, Promise<void>>();
  /** As in controller-runtime, a change ends the pause before a retry. */
  private readonly pauses = new Map<string, AbortController>();
  private isStopped = false;

  constructor(
    private readonly kube: Kube,
    private readonly namespace: string,
    private readonly reconciler: Reconciler<Spec>,
  ) {
    const cacheOf = (kind: Kind): Cache<Kind> => new Cache(kube, kind, (object) => this.notice(object));
    this.resources = cacheOf(reconciler.kind);
    this.caches = [this.resources, ...reconciler.watches.map(cacheOf)];
  }

  async start(): Promise<this> {
    await Promise.all(this.caches.map((cache) => cache.start()));
    return this;
  }

  /** The last failure for each resource: what a real operator would only log. */
  log(): string {
    return [...this.failures.values()].join("\n");
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    for (const cache of this.caches) cache.stop();
    await Promise.all(this.running.values());
  }

  /** Both operators put the resource's name into the name of all that they make. */
  private notice({ metadata: changed }: k8s.KubernetesObject): void {
    if (changed?.namespace !== this.namespace) return;
    for (const { metadata } of this.resources.all()) {
      const name = metadata?.name ?? "";
      if (metadata?.namespace !== this.namespace || !changed.name?.includes(name)) continue;
      this.due.add(name);
      this.pauses.get(name)?.abort();
      if (!this.running.has(name) && !this.isStopped) this.running.set(name, this.work(name));
    }
  }

  private async work(name: string): Promise<void> {
    while (!this.isStopped && this.due.delete(name)) {
      const pause = new AbortController();
      this.pauses.set(name, pause);
      if (await this.attempt(name)) {
        this.due.add(name);
        await sleep(REQUEUE_MS, undefined, { signal: pause.signal }).catch(() => undefined);
      }
    }
    this.running.delete(name);
  }

  private async attempt(name: string): Promise<boolean> {
    try {
      const resource = await this.kube.find(this.reconciler.kind, name, this.namespace);
      return resource !== undefined && (await this.reconciler.reconcile(resource as Resource<Spec>));
    } catch (error) {
      this.failures.set(name, (error as Error).message);
      return true;
    }
  }
}
