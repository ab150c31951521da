// The kubelet of workloads that write all the time, and of the pods that copy their volumes.
import { bytesOf } from "../../dev/csi/claims";
import { PodUnreachable } from "../../provider/kube/errors";
import type { ApiServer } from "./api-server";
import { claimNamesOf } from "./controllers";

export const WRITER_IMAGE = "example.com/writer";

/** A pod that has been told to stop goes on writing for this many rounds. */
const STOPPING_ROUNDS = 3;
/** The states that a copy goes through by itself, one in each round. */
const NEXT_STATE = { measuring: "copying", copying: "checking", checking: "catching-up", "catching-up": "ready" };

/** What is on a volume: the first `rows` writes that were made under the name of a claim. */
interface Content {
  claim: string;
  rows: number;
}

interface Running {
  /** By the name of the claim. A mount outlasts whatever happens to that claim. */
  volumes: Record<string, string>;
  stopsIn: number;
  /** The last line that a copy has printed. */
  state?: string;
}

const isCopy = ({ spec }: any) => spec.containers[0].name === "copy";
const hasEnded = ({ status }: any) => ["Succeeded", "Failed"].includes(status.phase);

export class Writers {
  /** The node answers nobody, and its containers keep running. */
  isCutOff = false;
  /** The state in which every copy fails, and that in which it stays. */
  copyFailsAt?: string;
  copyStallsAt?: string;
  /** How much each volume holds. */
  bytes = 2 ** 20;
  /** Each time that a pod has found other data than it should. */
  readonly violations: string[] = [];
  /** The volumes that a workload has written to. */
  readonly served = new Set<string>();
  /** Whether it has work left that no object shows. */
  isBusy = false;
  private readonly contents = new Map<string, Content>();
  /** By claim. */
  private readonly acknowledged = new Map<string, number>();
  /** By the UID of their pods. */
  private readonly running = new Map<string, Running>();

  constructor(private readonly server: ApiServer) {}

  runs(pod: any) {
    return isCopy(pod) || pod.spec.containers[0].image === WRITER_IMAGE;
  }

  run() {
    this.isBusy = false;
    this.write();
    for (const pod of this.server.list("Pod").filter((one) => this.runs(one))) {
      const process = this.running.get(pod.metadata.uid);
      if (this.isCutOff && pod.spec.nodeName) this.loseSightOf(pod);
      else if (pod.metadata.deletionTimestamp) this.stop(pod, process);
      else if (!pod.spec.nodeName) this.schedule(pod);
      else if (process) this.keepUp(pod, process);
      else if (!hasEnded(pod)) this.start(pod);
    }
  }

  /** Each workload's pod adds a row to each of its volumes. */
  write() {
    for (const { volumes, state } of this.running.values()) {
      for (const [claim, volume] of state ? [] : Object.entries(volumes)) {
        if (!this.isComplete(claim, volume))
          this.violations.push(`A pod ran on ${volume}, which lacks rows of ${claim}.`);
        const rows = (this.acknowledged.get(claim) ?? 0) + 1;
        this.acknowledged.set(claim, rows);
        this.contents.set(volume, { claim, rows });
        this.served.add(volume);
      }
    }
  }

  /** Whether the volume has every write that was acknowledged under the claim's name. */
  isComplete(claim: string, volume: string) {
    const content = this.contents.get(volume) ?? { claim, rows: 0 };
    return content.claim === claim && content.rows === (this.acknowledged.get(claim) ?? 0);
  }

  logOf(pod: any) {
    return this.isCutOff ? undefined : this.running.get(pod.metadata.uid)?.state;
  }

  tell(uid: string, line: string) {
    const process = this.isCutOff ? undefined : this.running.get(uid);
    if (process?.state !== "ready") throw new PodUnreachable("the container did not answer");
    if (line.trim() === "finish") process.state = "finishing";
    this.copy(process);
    this.isBusy = true;
  }

  private claimsOf(pod: any) {
    return claimNamesOf(pod).map((name) => this.server.find("PersistentVolumeClaim", name, pod.metadata.namespace));
  }

  /** The scheduler and the kubelet both refuse a claim that is being deleted. */
  private canMount(pod: any) {
    return this.claimsOf(pod).every((claim) => claim?.status.phase === "Bound" && !claim.metadata.deletionTimestamp);
  }

  private schedule(pod: any) {
    const others = this.server.list("Pod").filter((other) => other.spec.nodeName && !hasEnded(other));
    const isTaken = ({ metadata, spec }: any) =>
      spec.accessModes.includes("ReadWriteOncePod") && others.flatMap(claimNamesOf).includes(metadata.name);
    if (!this.isCutOff && this.canMount(pod) && !this.claimsOf(pod).some(isTaken))
      this.server.update(pod, { spec: { nodeName: "node" } });
  }

  private start(pod: any) {
    const [{ image, command }] = pod.spec.containers;
    if (!this.canMount(pod)) return this.report(pod, "Pending", { waiting: { reason: "ContainerCreating" } });
    if (image.includes("missing")) return this.report(pod, "Pending", { waiting: { reason: "ImagePullBackOff" } });
    if (command?.includes("--version")) return this.end(pod);
    const volumes = Object.fromEntries(
      this.claimsOf(pod).map(({ metadata, spec }) => [metadata.name, spec.volumeName]),
    );
    this.running.set(pod.metadata.uid, { volumes, stopsIn: STOPPING_ROUNDS, state: isCopy(pod) ? "measuring" : "" });
    this.report(pod, "Running", { running: {} }, isCopy(pod));
  }

  private keepUp(pod: any, process: Running) {
    const { state, volumes } = process;
    this.report(pod, "Running", { running: {} }, true);
    if (!state || state === this.copyStallsAt) return;
    if (state === this.copyFailsAt) return this.end(pod, "rsync: read errors: Input/output error (5)");
    const room = bytesOf(this.server.find("PersistentVolume", Object.values(volumes)[1])?.spec.capacity.storage);
    if (state === "measuring" && this.bytes > room)
      return this.end(pod, `its data takes ${this.bytes / 2 ** 20}Mi, and the new volume has room for less`);
    if (state === "verified") return this.end(pod);
    if (state === "ready") return;
    if (state === "checking") this.copy(process);
    process.state = NEXT_STATE[state] ?? "verified";
    this.isBusy = true;
  }

  private copy({ volumes }: Running) {
    const [source, target] = Object.values(volumes);
    if (this.served.has(target)) this.violations.push(`A copy has overwritten ${target}, which a pod had used.`);
    if (this.contents.has(source)) this.contents.set(target, this.contents.get(source));
  }

  private stop(pod: any, process?: Running) {
    if (process && --process.stopsIn > 0) this.isBusy = true;
    else if (pod.spec.nodeName && !hasEnded(pod)) this.end(pod, "terminated");
    else this.server.update(pod, { metadata: { deletionGracePeriodSeconds: 0 } });
  }

  private end(pod: any, failure?: string) {
    this.running.delete(pod.metadata.uid);
    this.report(pod, failure ? "Failed" : "Succeeded", { terminated: { exitCode: failure ? 1 : 0, message: failure } });
  }

  /** The node controller changes only the condition. */
  private loseSightOf(pod: any) {
    this.server.update(pod, { status: { conditions: [{ type: "Ready", status: "False" }] } });
  }

  private report(pod: any, phase: string, state: object, ready = false) {
    const containerStatuses = pod.spec.containers.map(({ name }) => ({ name, ready, state }));
    const conditions = [{ type: "Ready", status: ready ? "True" : "False" }];
    this.server.update(pod, { status: { phase, containerStatuses, conditions } });
  }
}
