// The scheduler and the kubelet, which start etcd's members as their flags and their volumes allow.
import type { PodRequest } from "../../provider/kube/transport";
import type { ApiServer } from "./api-server";
import { Denied } from "./auth";
import { claimNamesOf, isReady } from "./controllers";
import { Etcd, type Member } from "./etcd";
import { missingSecret } from "./files";
import { isJobPod } from "./jobs";
import { type Party, Process } from "./process";
import { Tools } from "./tools";

const containerOf = (spec: any) => spec.containers.find(({ name }) => name === "etcd") ?? spec.containers[0];
export const isRunning = (pod: any) =>
  !!pod?.status?.containerStatuses?.every(({ state }) => state?.running) && !pod.metadata.deletionTimestamp;

/** What is on a volume. */
interface Identity {
  etcd: Etcd;
  member: Member;
}

export class Node {
  /** A NOSPACE alarm, under which members vote but fail a probe that does not exclude it. */
  hasAlarm = false;
  /** What etcd reports if the tag of its image has no version. */
  untaggedVersion = "3.6.0";
  /** Each time that an etcd of several voters has lost its quorum. */
  readonly lostQuorums: string[] = [];
  private readonly data = new Map<string, Identity>();
  /** By the UID of their pods. */
  private readonly processes = new Map<string, Process>();
  private readonly stopping = new Set<string>();
  private readonly serving = new Set<Etcd>();
  /** The etcd that each list of peers has founded last. */
  private readonly founded = new Map<string, Etcd>();
  /** By volume, for the etcd-io operator's members, of which the model knows no more than that. */
  private readonly looseKeys = new Map<string, Map<string, string>>();

  readonly tools: Tools;

  constructor(
    private readonly server: ApiServer,
    private readonly runs: (pod: any) => boolean,
  ) {
    this.tools = new Tools(server, {
      download: (namespace, url, caller) => this.download(namespace, url, caller),
      fill: (volume, etcd, member) => !this.data.has(volume) && !!this.data.set(volume, { etcd, member }),
    });
  }

  /** Whether it has work left that no object shows. */
  get isBusy() {
    return this.stopping.size > 0;
  }

  run() {
    const { server } = this;
    this.count();
    for (const pod of server.list("Pod").filter(this.runs)) {
      if (pod.metadata.deletionTimestamp) this.stop(pod);
      else if (!pod.spec.nodeName) this.schedule(pod);
      else if (isJobPod(pod)) this.runToEnd(pod);
      else if (!isRunning(pod)) this.start(pod);
      else this.probe(pod);
    }
  }

  /** The etcds whose data is on these claims. */
  etcdsOn(claims: any[]) {
    return claims.flatMap(({ spec }) => {
      const { etcd, member } = this.data.get(spec.volumeName) ?? {};
      return member?.hasStarted && etcd.voters.includes(member) ? [etcd] : [];
    });
  }

  /** The data that these pods serve. It throws unless they are the voters of one etcd, and that has a quorum. */
  keysOf(pods: any[]): Map<string, string> {
    this.count();
    const volumes = pods.map((pod) => this.volumeOf(pod));
    const { etcd } = this.data.get(volumes[0]) ?? {};
    if (!etcd) return this.looseKeysOn(volumes[0]);
    const areVoters = volumes.every((volume) => etcd.voters.includes(this.data.get(volume)?.member));
    if (!areVoters || etcd.members.length !== pods.length || !etcd.hasQuorum)
      throw new Error("These pods are not the voters of one etcd with a quorum.");
    return etcd.keys;
  }

  /** Whether a member has ever served from this claim. */
  hasServed({ spec }: any) {
    return !!this.data.get(spec.volumeName)?.member.hasStarted || this.looseKeys.has(spec.volumeName);
  }

  accepts(pod: any, url: string, caller?: Party) {
    return isRunning(pod) && this.processes.get(pod.metadata.uid).clients.accepts(url, caller);
  }

  /** As somebody with etcdctl would. It says whether etcd had a quorum and that member. */
  removeMember(pod: any) {
    this.count();
    const { etcd, member } = this.data.get(this.volumeOf(pod)) ?? {};
    if (!etcd?.members.includes(member) || etcd.running.size < 3 || !etcd.hasQuorum) return false;
    etcd.members = etcd.members.filter((other) => other !== member);
    return true;
  }

  post({ pod: { name, namespace }, port, path, body, tls, grpc }: PodRequest) {
    this.count();
    const pod = this.server.find("Pod", name, namespace);
    if (isRunning(pod) && this.tools.keepsRunning(pod)) return this.tools.answer(path);
    const { etcd, member } = (isRunning(pod) && this.data.get(this.volumeOf(pod))) || {};
    const url = `${tls ? "https" : "http"}://${tls?.servername ?? name}:${port}`;
    if (!etcd?.running.has(member) || !this.accepts(pod, url, tls)) return { status: 502, text: "" };
    if (path === "/metrics") return { status: 200, text: etcd.metricsOf(member) };
    const version = /:v(3\.\d+\.\d+)/.exec(containerOf(pod.spec).image)?.[1] ?? this.untaggedVersion;
    try {
      const caller = { cert: tls?.cert, token: grpc?.metadata.token, isGateway: !grpc };
      return { status: 200, text: JSON.stringify(etcd.answer(member, version, path, body, caller)) };
    } catch (error: any) {
      return { status: error instanceof Denied ? 403 : 500, text: JSON.stringify({ message: error.message }) };
    } finally {
      this.count(`${path} on ${name}`);
    }
  }

  private looseKeysOn(volume: string) {
    return this.looseKeys.get(volume) ?? this.looseKeys.set(volume, new Map()).get(volume);
  }

  /** Tells each etcd which of its members run. */
  private count(cause = "a pod that stopped") {
    const etcds = new Set([...this.data.values()].map(({ etcd }) => etcd));
    for (const etcd of etcds) etcd.running.clear();
    for (const pod of this.server.list("Pod").filter(isRunning)) {
      const { etcd, member } = this.data.get(this.volumeOf(pod)) ?? {};
      if (etcd?.members.includes(member)) etcd.running.set(member, this.processes.get(pod.metadata.uid));
    }
    for (const etcd of etcds) {
      if (etcd.hasQuorum) {
        this.serving.add(etcd);
        for (const member of etcd.running.keys()) member.hasStarted ||= etcd.isInQuorum(member);
      } else if (this.serving.delete(etcd) && etcd.voters.length > 1) {
        this.lostQuorums.push(`${cause} left ${etcd.running.size} of ${etcd.voters.length} voters`);
      }
    }
  }

  /** The address is a member's own, or that of the Service for clients. */
  private download(namespace: string, url: string, caller: Party) {
    const [first, second] = new URL(url).hostname.split(".");
    const service = this.server.find("Service", second === namespace ? first : second, namespace);
    const isSelected = ({ metadata }: any) =>
      Object.entries(service.spec.selector).every(([key, value]) => metadata.labels?.[key] === value);
    const pod = (service ? this.server.list("Pod", namespace).filter(isSelected) : []).find((one) =>
      second === namespace ? isReady(one) : one.metadata.name === first,
    );
    const { etcd, member } = (this.accepts(pod, url, caller) && this.data.get(this.volumeOf(pod))) || {};
    if (!etcd || member.isLearner) return undefined;
    const volumes = [...this.data].filter(([, one]) => one.etcd === etcd && etcd.members.includes(one.member));
    return {
      etcd,
      keys: new Map(etcd.keys),
      image: containerOf(pod.spec).image,
      volumes: volumes.map(([volume]) => volume),
    };
  }

  private runToEnd(pod: any) {
    const { initContainers = [], containers } = pod.spec;
    const all = [...initContainers, ...containers];
    if (pod.status.phase !== "Pending") return;
    if (missingSecret(this.server, pod)) return this.wait(pod, "ContainerCreating");
    if (all.some(({ image }) => image.includes("missing"))) return this.wait(pod, "ImagePullBackOff");
    const message = all.reduce((failure, container) => failure ?? this.tools.run(pod, container), undefined);
    if (!message && this.tools.keepsRunning(pod))
      return this.report(pod, { running: { startedAt: this.server.timestamp } }, true);
    const state = { terminated: { exitCode: message ? 1 : 0, message } };
    const containerStatuses = containers.map(({ name }) => ({ name, state }));
    this.server.update(pod, { status: { phase: message ? "Failed" : "Succeeded", containerStatuses } });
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

  private schedule(pod: any) {
    if (this.claimsOf(pod).every((claim) => claim?.status.phase === "Bound" && !claim.metadata.deletionTimestamp)) {
      this.server.update(pod, { spec: { nodeName: "node" } });
    }
  }

  private start(pod: any) {
    const flags = this.flagsOf(pod);
    const hasService = this.server.find("Service", pod.spec.subdomain, pod.metadata.namespace);
    if (missingSecret(this.server, pod)) return this.wait(pod, "ContainerCreating");
    if (containerOf(pod.spec).image.includes("missing")) return this.wait(pod, "ImagePullBackOff");
    if (this.isHeld(pod)) return this.wait(pod, "PodInitializing");
    if (!flags) return this.wait(pod, "CreateContainerConfigError");
    const started = new Process(this.server, pod, containerOf(pod.spec), flags);
    if (started.clients.lacksFiles || started.peers.lacksFiles)
      return this.wait(pod, "CrashLoopBackOff", "no PEM data");
    this.processes.set(pod.metadata.uid, started);
    const exit = hasService ? this.identify(pod, flags) : "no such host";
    if (exit) return this.wait(pod, "CrashLoopBackOff", exit);
    this.report(pod, { running: { startedAt: this.server.timestamp } }, false);
  }

  /** Whether a key of a ConfigMap is in the way of an init container's sub-path. Init containers run only once. */
  private isHeld({ metadata, spec, status }: any) {
    const mount = spec.initContainers?.[0]?.volumeMounts?.find(({ subPathExpr }) => subPathExpr);
    const source = spec.volumes?.find(({ name }) => name === mount?.name)?.configMap?.name;
    const keys = this.server.find("ConfigMap", source, metadata.namespace)?.data ?? {};
    return status.phase !== "Running" && metadata.name in keys;
  }

  /** Undefined if a variable comes from a ConfigMap that is missing. */
  private flagsOf({ metadata, spec }: any): Record<string, string> | undefined {
    const { args = [], env = [] } = containerOf(spec);
    const variables = {};
    for (const { name, valueFrom } of env.filter((variable) => variable.valueFrom?.configMapKeyRef)) {
      const { name: source, key } = valueFrom.configMapKeyRef;
      variables[name] = this.server.find("ConfigMap", source, metadata.namespace)?.data?.[key];
      if (variables[name] === undefined) return undefined;
    }
    const expanded = args.map((flag) => flag.replace(/\$\((\w+)\)/g, (whole, name) => variables[name] ?? whole));
    return Object.fromEntries(expanded.map((flag) => /^--([^=]*)=?(.*)/.exec(flag).slice(1)));
  }

  /** Gives an empty volume its identity, or says why etcd exits. */
  private identify(pod: any, flags: Record<string, string>): string | undefined {
    const { name, namespace } = pod.metadata;
    const list = flags["initial-cluster"];
    // The etcd-io operator passes its members in another way, and they have no probe.
    if (!list) return void this.looseKeysOn(this.volumeOf(pod));
    const known = this.data.get(this.volumeOf(pod));
    if (known) return known.etcd.members.includes(known.member) ? undefined : "the member has been permanently removed";
    const peers = Object.fromEntries(list.split(",").map((peer) => peer.split("=")));
    if (!peers[name]) return `couldn't find local name "${name}" in the initial cluster configuration`;

    const others = Object.keys(peers).map((peer) => this.server.find("Pod", peer, namespace));
    const isNew = flags["initial-cluster-state"] !== "existing";
    if (isNew && flags["initial-advertise-peer-urls"]?.startsWith(peers[name].slice(0, 5)) === false)
      return "--initial-cluster has another URL than --initial-advertise-peer-urls";
    const processOf = ({ metadata }: any) => this.processes.get(metadata.uid);
    const answers = (peer: any) =>
      isRunning(peer) && processOf(pod).reaches(processOf(peer), peers[peer.metadata.name]);
    const seen = others.filter(answers).flatMap((peer) => this.data.get(this.volumeOf(peer))?.etcd ?? []);
    if (seen.some((etcd) => etcd.named(name)?.hasStarted)) return "member has already been bootstrapped";
    const urlsOf = ({ members }: Etcd) => members.map(({ url }) => url).sort();
    const etcd = !isNew
      ? seen.find((one) => urlsOf(one).join() === Object.values(peers).sort().join())
      : this.found(list, peers, name);
    if (!etcd) return "error validating peerURLs: member count is unequal";
    this.data.set(this.volumeOf(pod), { etcd, member: etcd.named(name) });
    return undefined;
  }

  private found(list: string, peers: Record<string, string>, name: string) {
    const last = this.founded.get(list);
    const volumes = this.server.list("PersistentVolumeClaim").map(({ spec }) => spec.volumeName);
    const isThere = volumes.some((volume) => this.data.get(volume)?.etcd === last);
    if (!last || !isThere || last.named(name)?.hasStarted !== false) this.founded.set(list, new Etcd(peers));
    return this.founded.get(list);
  }

  private probe(pod: any) {
    const { readinessProbe } = containerOf(pod.spec);
    const { etcd, member } = this.data.get(this.volumeOf(pod)) ?? {};
    if (etcd && !etcd.members.includes(member)) return this.start(pod);
    const isReadyz = readinessProbe?.httpGet?.path === "/readyz";
    const isAlarmed = this.hasAlarm && !isReadyz && !readinessProbe?.httpGet?.path.includes("exclude=NOSPACE");
    const [{ state, ready }] = pod.status.containerStatuses;
    const passes = !readinessProbe || (!!etcd?.isInQuorum(member) && !isAlarmed && !(isReadyz && member.isLearner));
    if (ready !== passes) this.report(pod, state, passes);
  }

  private wait(pod: any, reason: string, exit?: string) {
    this.report(pod, { waiting: { reason } }, false, exit);
  }

  private report(pod: any, state: any, ready: boolean, exit?: string) {
    const history = {
      restartCount: exit ? 1 : 0,
      lastState: exit ? { terminated: { exitCode: 1, message: exit } } : {},
    };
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
    const phase = state.running || exit ? "Running" : "Pending";
    this.server.update(pod, { status: { phase, podIP: "10.0.0.1", containerStatuses, conditions } });
  }
}
