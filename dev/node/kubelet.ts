import type { Pod } from "../view";
import type { EtcdContainer } from "./etcd-container";
import { NODE_NAME } from "./identity";
import type { Machine } from "./launch";
import { PodWorker } from "./pod-worker";

/** Runs the pods that are bound to the node, reports their status, and finishes their deletion. */
export class Kubelet {
  /** By address, because a pod must wait for its predecessor of the same name to let go of it. */
  private readonly workers = new Map<string, PodWorker>();
  private isStopped = false;

  constructor(
    private readonly machine: Machine,
    private readonly onChange: () => void,
  ) {}

  /** Stops the processes of pods that are being deleted or are gone. */
  stopUnwanted(): void {
    for (const { pod, stop } of this.workers.values()) {
      const live = this.machine.cluster.pods.get(pod.metadata?.name, pod.metadata?.namespace)?.metadata;
      if (live?.uid !== pod.metadata?.uid || live?.deletionTimestamp) stop.abort();
    }
  }

  async sync(pod: Pod): Promise<void> {
    if (pod.spec?.nodeName !== NODE_NAME || this.isStopped) return;
    const { kube } = this.machine.cluster;
    const { name = "", namespace, uid, deletionTimestamp } = pod.metadata ?? {};
    const address = this.machine.network.addressOf(pod);
    if (deletionTimestamp && !this.workers.has(address)) {
      // A Job waits for the last word on its pod.
      const isUnfinished = pod.spec.restartPolicy !== "Always" && !/Succeeded|Failed/.test(pod.status?.phase ?? "");
      if (isUnfinished) await kube.patchStatus("Pod", pod, { phase: "Failed" });
      return kube.delete("Pod", name, namespace, { gracePeriodSeconds: 0, preconditions: { uid } });
    }
    const worker = this.workers.get(address) ?? this.start(pod, address);
    if (worker.pod.metadata?.uid === uid) await worker.sync(pod);
  }

  containerOf(pod: Pod, name: string): EtcdContainer | undefined {
    return this.workers.get(this.machine.network.addressOf(pod))?.processes.find((one) => one.container.name === name);
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    for (const { stop } of this.workers.values()) stop.abort();
    await Promise.all([...this.workers.values()].map(({ ended }) => ended));
  }

  private start(pod: Pod, address: string): PodWorker {
    const worker = new PodWorker(this.machine, pod, this.onChange);
    this.workers.set(address, worker);
    void worker.ended.then(() => {
      this.workers.delete(address);
      this.onChange();
    });
    return worker;
  }
}
