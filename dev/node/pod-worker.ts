import { once } from "node:events";
import { rm } from "node:fs/promises";
import type { Container, Pod } from "../view";
import { EtcdContainer } from "./etcd-container";
import { FileSet } from "./files";
import { isPullable, isRunnable } from "./images";
import { type Machine, podFolder, volumeFolder } from "./launch";
import { filesOf } from "./projection";
import { type ContainerStatus, completedStatus, runningStatus, summarise, waitingStatus } from "./status";

/** One pod's life on the node: its volumes, then its init containers in order, then its containers. */
export class PodWorker {
  readonly pod: Pod;
  readonly processes: EtcdContainer[] = [];
  readonly stop = new AbortController();
  /** Resolves once `stop` has fired and nothing of the pod is left. */
  readonly ended: Promise<void>;
  private readonly containers = new Map<string, { status: ContainerStatus }>();
  private readonly volumes = new Map<string, FileSet>();
  private running?: Promise<void>;
  private reported?: string;

  constructor(
    private readonly machine: Machine,
    scheduled: Pod,
    private readonly onChange: () => void,
  ) {
    const podIP = machine.network.addressOf(scheduled);
    const status = { podIP, podIPs: [{ ip: podIP }], hostIP: machine.network.nodeAddress, startTime: new Date() };
    this.pod = { ...scheduled, status };
    this.ended = once(this.stop.signal, "abort").then(async () => {
      await this.running;
      await rm(podFolder(machine, scheduled), { recursive: true, force: true });
    });
  }

  async sync(live: Pod): Promise<void> {
    if (!this.stop.signal.aborted) {
      if (this.mount(live)) this.running ??= this.run();
      for (const process of this.processes) process.publishHosts();
    }
    const { initContainers = [], containers = [] } = this.pod.spec ?? {};
    const reason = initContainers.length > 0 ? "PodInitializing" : "ContainerCreating";
    const statusOf = (container: Container): ContainerStatus =>
      this.containers.get(container.name)?.status ?? waitingStatus(container, reason);
    const init = initContainers.map((container) => {
      const status = statusOf(container);
      return { ...status, ready: hasSucceeded(status) };
    });
    const main = containers.map(statusOf);
    const report = JSON.stringify([init, main]);
    if (this.reported === report) return;
    this.pod.status = summarise(init, main, this.pod.status ?? {});
    await this.machine.cluster.kube.patchStatus("Pod", live, this.pod.status);
    this.reported = report;
  }

  /** Whether every volume is current. One whose source is missing keeps the files that it has. */
  private mount(live: Pod): boolean {
    let isCurrent = true;
    for (const volume of live.spec?.volumes ?? []) {
      if (volume.persistentVolumeClaim) continue;
      const files = this.volumes.get(volume.name) ?? new FileSet(volumeFolder(this.machine, live, volume.name));
      this.volumes.set(volume.name, files);
      try {
        files.write(filesOf(this.machine.cluster, live, volume));
      } catch (error) {
        isCurrent = false;
        this.warn("FailedMount", `MountVolume.SetUp failed for volume "${volume.name}" : ${(error as Error).message}`);
      }
    }
    return isCurrent;
  }

  private async run(): Promise<void> {
    const { initContainers = [], containers = [], restartPolicy = "Always" } = this.pod.spec ?? {};
    for (const container of initContainers) {
      await this.start(container, restartPolicy === "Never" ? "Never" : "OnFailure", completedStatus);
      if (!hasSucceeded(this.containers.get(container.name)?.status)) return this.onChange();
    }
    const running = containers.map((container) => this.start(container, restartPolicy, runningStatus));
    this.onChange();
    await Promise.all(running);
  }

  /** A container that this machine cannot run gets the status that `pretend` gives. */
  private async start(container: Container, restartPolicy: string, pretend: typeof runningStatus): Promise<void> {
    const { name, image } = container;
    if (!isPullable(container)) {
      this.warn("Failed", `Failed to pull image "${image}": not found`);
      this.containers.set(name, {
        status: waitingStatus(container, "ImagePullBackOff", `Back-off pulling image "${image}"`),
      });
    } else if (isRunnable(container)) {
      const process = new EtcdContainer(this.machine, this.pod, container, this.onChange);
      this.containers.set(name, process);
      this.processes.push(process);
      await process.run(restartPolicy, this.stop.signal);
    } else {
      this.containers.set(name, { status: pretend(container, new Date()) });
    }
  }

  private warn(reason: string, message: string): void {
    this.machine.cluster.warn("Pod", this.pod, reason, message).catch(console.error);
  }
}

function hasSucceeded(status?: ContainerStatus): boolean {
  return status?.state?.terminated?.exitCode === 0;
}
