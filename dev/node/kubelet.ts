import { rm } from "node:fs/promises";
import { NODE_NAME, type Pod } from "./cluster";
import { EtcdContainer } from "./etcd-container";
import { isEtcd, isPullable } from "./images";
import { type Machine, podFolder } from "./launch";
import { type ContainerStatus, runningStatus, summarise, waitingStatus } from "./status";

interface Worker {
  pod: Pod;
  containers: { status: ContainerStatus }[];
  stop: AbortController;
  ended: Promise<unknown>;
  reported?: string;
}

/** Runs the pods that are bound to the node, reports their status, and finishes their deletion. */
export class Kubelet {
  /** By address, because a pod must wait for its predecessor of the same name to let go of it. */
  private readonly workers = new Map<string, Worker>();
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
      return kube.delete("Pod", name, namespace, { gracePeriodSeconds: 0, preconditions: { uid } });
    }
    const worker = this.workers.get(address) ?? this.start(pod, address);
    if (worker.pod.metadata?.uid !== uid) return;

    const statuses = worker.containers.map(({ status }) => status);
    if (worker.reported === JSON.stringify(statuses)) return;
    worker.pod.status = summarise(statuses, worker.pod.status ?? {});
    await kube.patchStatus("Pod", pod, worker.pod.status);
    worker.reported = JSON.stringify(statuses);
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    for (const { stop } of this.workers.values()) stop.abort();
    await Promise.all([...this.workers.values()].map(({ ended }) => ended));
  }

  private start(scheduled: Pod, podIP: string): Worker {
    const { machine } = this;
    const startTime = new Date();
    const status = { podIP, podIPs: [{ ip: podIP }], hostIP: machine.network.nodeAddress, startTime };
    const pod = { ...scheduled, status };
    const stop = new AbortController();
    const work: Promise<unknown>[] = [new Promise((resolve) => stop.signal.addEventListener("abort", resolve))];
    const containers = (pod.spec?.containers ?? []).map((container) => {
      if (!isPullable(container)) {
        const message = `Failed to pull image "${container.image}": not found`;
        work.push(machine.cluster.warn("Pod", pod, "Failed", message));
        return { status: waitingStatus(container, "ImagePullBackOff", `Back-off pulling image "${container.image}"`) };
      }
      if (!isEtcd(container)) return { status: runningStatus(container, startTime) };
      const etcd = new EtcdContainer(machine, pod, container, this.onChange);
      work.push(etcd.run(stop.signal));
      return etcd;
    });
    const ended = Promise.allSettled(work).then(async () => {
      await rm(podFolder(machine, pod), { recursive: true, force: true });
      this.workers.delete(podIP);
      this.onChange();
    });
    const worker = { pod, containers, stop, ended };
    this.workers.set(podIP, worker);
    return worker;
  }
}
