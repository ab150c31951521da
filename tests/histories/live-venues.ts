// The venues on the sandbox's real API server: one with the in-process driver, and one with the real engine.
import { setTimeout as sleep } from "node:timers/promises";
import { Cache } from "../../dev/cache";
import { startEtcdOperator } from "../../dev/operators/etcd-io";
import { startVitessOperator } from "../../dev/operators/vitess";
import { FaultProxy } from "../../dev/proxy";
import { server } from "../faults/server-world";
import { eventually, kube, sandbox, unique } from "../support/cluster";
import { Stack } from "../support/engine";
import { ETCDCTL, isReady } from "../support/etcd";
import type { History } from "./moves";
import { driven, KINDS, type StackParts, type Venue } from "./venue";

/** No controller says that it has come to rest. So nothing may change for this long, or for longer if work is left. */
const QUIET_MS = 400;
const PATIENCE_MS = 5000;

/** Watches the cluster for all the histories of a test, which run side by side. */
export class LiveVenues {
  private readonly caches = new Map<string, Cache<any>>();
  private readonly podListeners = new Map<string, (pod: any, isGone: boolean) => void>();

  async start() {
    for (const kind of [...KINDS, "Namespace"] as const) {
      this.caches.set(
        kind,
        await new Cache(kube, kind, kind === "Pod" ? (pod) => this.notice(pod) : undefined).start(),
      );
    }
  }

  stop() {
    for (const cache of this.caches.values()) cache.stop();
  }

  server = async (history: History): Promise<Venue> => {
    const shared = await this.cluster(history);
    return { ...shared, ...driven(server, shared.id) };
  };

  engine = async (history: History): Promise<Venue> => {
    const shared = await this.cluster(history);
    const proxy = await FaultProxy.start(sandbox);
    const options = { project: shared.id, env: { KUBECONFIG: proxy.kubeconfig } };
    const stack = new Stack(options);
    await stack.pulumi(["version"]);
    return {
      ...shared,
      stack,
      async exportState() {
        const exported = await stack.export();
        return () => stack.import(exported);
      },
      namesake: () => new Stack(options),
      run(writes, command) {
        proxy.reset();
        proxy.intercept = (request) => {
          const wasAlive = !writes.hasStruck;
          const verdict = writes.verdict(request.method, request.path, request.isWrite);
          const isDue = () => expect(verdict === "hold" || request.status).toBeTruthy();
          if (wasAlive && writes.hasStruck) void eventually(isDue).then(() => stack.killProvider());
          return verdict;
        };
        return command({}).finally(() => proxy.hangUp());
      },
      async close() {
        await Promise.all([proxy.stop(), shared.close()]);
      },
    };
  };

  private async cluster({ type }: History): Promise<Omit<Venue, StackParts>> {
    const id = unique("h");
    const operator =
      type === "VitessLockserver"
        ? await startVitessOperator(kube, id)
        : type === "EtcdCluster"
          ? await startEtcdOperator(kube, id, { etcdctl: ETCDCTL })
          : undefined;
    const isOurs = ({ kind, metadata }: any) =>
      kind === "StorageClass" ? JSON.stringify(metadata).includes(id) : metadata.namespace === id;
    // The items of a list do not say their kind.
    const gather = (lists: any[][]) =>
      KINDS.flatMap((kind, i) => lists[i].map((object) => ({ ...object, kind }))).filter(isOurs);
    const cached = () => gather(KINDS.map((kind) => this.caches.get(kind).all()));
    const objects = async () =>
      gather(await Promise.all(KINDS.map((kind) => kube.list(kind, kind === "StorageClass" ? undefined : id))));
    return {
      id,
      world: server,
      timeouts: { short: "6s", long: "90s" },
      objects,
      settle: async () => {
        if (type === "StorageClass") return objects();
        for (let last = "", since = 0; ; await sleep(100)) {
          const now = cached();
          const picture = now
            .map((one) => [
              one.metadata.uid,
              one.metadata.deletionTimestamp,
              one.metadata.generation,
              isReady(one),
              one.status?.capacity?.storage,
            ])
            .join();
          if (picture !== last) [last, since] = [picture, Date.now()];
          const isLeaving = this.caches.get("Namespace").get(id)?.metadata.deletionTimestamp;
          if (!isLeaving && since > 0 && Date.now() - since > (hasWorkLeft(now) ? PATIENCE_MS : QUIET_MS))
            return objects();
          since ||= Date.now();
        }
      },
      onPod: (listener) => this.podListeners.set(id, listener),
      close: async () => {
        this.podListeners.delete(id);
        await operator?.stop();
        // A namespace takes several seconds to get to its pods, whose processes would slow the other histories.
        const left = (await objects()).filter(({ kind }) => KINDS.indexOf(kind) <= KINDS.indexOf("Pod"));
        for (const { kind, metadata } of left) await kube.delete(kind, metadata.name, metadata.namespace);
        await kube.delete("Namespace", id);
      },
    };
  }

  private notice(pod: any) {
    const { name, namespace, uid } = pod.metadata;
    this.podListeners.get(namespace)?.(pod, this.caches.get("Pod")?.get(name, namespace)?.metadata.uid !== uid);
  }
}

function hasWorkLeft(objects: any[]) {
  const uids = objects.map(({ metadata }) => metadata.uid);
  const ownedBy = (uid: string, kind: string) =>
    objects.filter((one) => one.kind === kind && one.metadata.ownerReferences?.some((owner) => owner.uid === uid));
  const cannotStart = (pod: any) =>
    pod.status.containerStatuses?.some(({ state }) => state.waiting?.reason === "ImagePullBackOff");
  return objects.some((object) => {
    const { kind, metadata, spec, status } = object;
    if (metadata.deletionTimestamp || metadata.ownerReferences?.some(({ uid }) => !uids.includes(uid))) return true;
    if (kind === "Pod") return !isReady(object) && !cannotStart(object);
    if (kind === "StatefulSet") return ownedBy(metadata.uid, "Pod").length !== spec.replicas;
    if (kind === "EtcdCluster") return ownedBy(metadata.uid, "StatefulSet")[0]?.spec.replicas !== spec.size;
    if (kind === "EtcdLockserver")
      return status?.observedGeneration !== metadata.generation || ownedBy(metadata.uid, "Pod").length < 3;
    return (
      kind === "PersistentVolumeClaim" &&
      status.capacity &&
      !status.conditions &&
      status.capacity.storage !== spec.resources.requests.storage
    );
  });
}
