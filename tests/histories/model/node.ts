// The scheduler, the kubelet, and as much of etcd as decides whether a member starts and turns Ready.
import type { ApiServer } from "./api-server";
import { claimNamesOf } from "./controllers";
import { remembered } from "./json";

const etcdOf = (spec: any) => spec.containers.find(({ name }) => name === "etcd");
export const isRunning = (pod: any) =>
  !!pod?.status?.containerStatuses?.every(({ state }) => state?.running) && !pod.metadata.deletionTimestamp;

/** The names of all members of a pod's etcd. The etcd-io operator passes them in another way, which gives none. */
export const membersOf = remembered((spec): string[] => {
  const flag = etcdOf(spec)?.args?.find((argument) => argument.startsWith("--initial-cluster="));
  return (
    flag
      ?.slice("--initial-cluster=".length)
      .split(",")
      .map((member) => member.split("=")[0]) ?? []
  );
});

export class Node {
  /** A NOSPACE alarm, under which members vote but fail a probe that does not exclude it. */
  hasAlarm = false;
  /** The data on each volume: the members that its etcd has seen in the quorum. */
  private readonly data = new Map<string, Set<string>>();
  private readonly stopping = new Set<string>();

  constructor(private readonly server: ApiServer) {}

  /** Whether it has work left that no object shows. */
  get isBusy() {
    return this.stopping.size > 0;
  }

  run() {
    const { server } = this;
    for (const pod of server.list("Pod")) {
      if (pod.metadata.deletionTimestamp) this.stop(pod);
      else if (!pod.spec.nodeName) this.schedule(pod);
      else if (!isRunning(pod)) this.start(pod);
      else this.probe(pod);
    }
  }

  private stop(pod: any) {
    if (this.stopping.delete(pod.metadata.uid) || !pod.spec.nodeName) this.server.remove(pod);
    else this.stopping.add(pod.metadata.uid);
  }

  private claimsOf(pod: any) {
    return claimNamesOf(pod).map((name) => this.server.find("PersistentVolumeClaim", name, pod.metadata.namespace));
  }

  private volumeOf(pod: any): string {
    return this.claimsOf(pod)[0]?.spec.volumeName ?? pod.metadata.uid;
  }

  private runningPeersOf(pod: any) {
    return membersOf(pod.spec)
      .map((name) => this.server.find("Pod", name, pod.metadata.namespace))
      .filter(isRunning);
  }

  private schedule(pod: any) {
    if (this.claimsOf(pod).every((claim) => claim?.status.phase === "Bound" && !claim.metadata.deletionTimestamp)) {
      this.server.update(pod, { spec: { nodeName: "node" } });
    }
  }

  private start(pod: any) {
    const { name, namespace } = pod.metadata;
    const isEmpty = !this.data.has(this.volumeOf(pod));
    const isRemembered = this.runningPeersOf(pod).some((peer) => this.data.get(this.volumeOf(peer))?.has(name));
    if (etcdOf(pod.spec).image.includes("missing"))
      this.report(pod, { waiting: { reason: "ImagePullBackOff" } }, false);
    else if ((isEmpty && isRemembered) || !this.server.find("Service", pod.spec.subdomain, namespace)) {
      this.report(pod, { waiting: { reason: "CrashLoopBackOff" } }, false);
    } else this.report(pod, { running: { startedAt: this.server.timestamp } }, false);
  }

  private probe(pod: any) {
    const { readinessProbe } = etcdOf(pod.spec);
    const peers = this.runningPeersOf(pod).map(({ metadata }) => metadata.name);
    const hasQuorum = peers.length > membersOf(pod.spec).length / 2;
    const volume = this.volumeOf(pod);
    if (hasQuorum) this.data.set(volume, new Set([...(this.data.get(volume) ?? []), ...peers]));
    const isAlarmed = this.hasAlarm && !readinessProbe?.httpGet?.path.includes("exclude=NOSPACE");
    const [{ state, ready }] = pod.status.containerStatuses;
    const passes = !readinessProbe || (hasQuorum && !isAlarmed);
    if (ready !== passes) this.report(pod, state, passes);
  }

  private report(pod: any, state: any, ready: boolean) {
    const hasCrashed = state.waiting?.reason === "CrashLoopBackOff";
    const history = { restartCount: hasCrashed ? 1 : 0, lastState: hasCrashed ? { terminated: { exitCode: 1 } } : {} };
    const containerStatuses = pod.spec.containers.map(({ name, image }) => ({
      name,
      image,
      ready,
      started: !!state.running,
      state,
      ...history,
    }));
    const status = ready ? "True" : "False";
    const unchanged = pod.status.conditions?.find((condition) => condition.status === status);
    const conditions = [unchanged ?? { type: "Ready", status, lastTransitionTime: this.server.timestamp }];
    const phase = state.running || hasCrashed ? "Running" : "Pending";
    this.server.update(pod, { status: { phase, containerStatuses, conditions } });
  }
}
