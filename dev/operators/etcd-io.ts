// A stand-in for the etcd-io operator, with the edits that it ignores. It makes no certificates.
// Its pods get no volumes for them either. It takes each step at once, whereas the real operator pauses for seconds.
// Only its imitation of v0.2.0 is compared with the real program, and not that of the main branch at 77c7f108.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Kinds, Kube } from "../kube";
import { Controller } from "./controller";
import { type Cluster, type ClusterSpec, memberNames, serviceFor, stateFor, statefulSetFor } from "./etcd-io-objects";

export interface EtcdOperatorOptions {
  /** The path of an etcdctl of 3.4 or later. */
  etcdctl: string;
  /** Write a status, as the operator's main branch does. v0.2.0 writes none. */
  writesStatus?: boolean;
  /** Do as v0.2.0 does: leave `podTemplate.spec` out of the pods, and fail on a `tls` without settings. */
  asReleased?: boolean;
  /** Holds a learner back while it gives false. The real operator comes back to one at doubling intervals. */
  mayPromote?: () => boolean;
}

interface Member {
  id: string;
  name: string;
  isLearner: boolean;
}

export function startEtcdOperator(
  kube: Kube,
  namespace: string,
  options: EtcdOperatorOptions,
): Promise<Controller<ClusterSpec>> {
  return new Controller<ClusterSpec>(kube, namespace, {
    kind: "EtcdCluster",
    watches: ["StatefulSet", "Service", "ConfigMap"],
    reconcile: (cluster) => new Pass(kube, options.asReleased ? withoutPodSpec(cluster) : cluster, options).run(),
  }).start();
}

function withoutPodSpec(cluster: Cluster): Cluster {
  return { ...cluster, spec: { ...cluster.spec, podTemplate: { metadata: cluster.spec.podTemplate?.metadata } } };
}

/** One reconciliation, which takes at most one step towards the wanted size. */
class Pass {
  private replicas = 0;
  /** As they were before this pass's step. */
  private members?: Member[];

  constructor(
    private readonly kube: Kube,
    private readonly cluster: Cluster,
    private readonly options: EtcdOperatorOptions,
  ) {}

  async run(): Promise<boolean> {
    try {
      return await this.step();
    } finally {
      const { kube, cluster, members, replicas } = this;
      const status = { observedGeneration: cluster.metadata.generation, currentReplicas: replicas };
      const listed = members && { memberCount: members.length, members: members.map(withHealth) };
      if (this.options.writesStatus) await kube.patchStatus("EtcdCluster", cluster, { ...status, ...listed });
    }
  }

  private async step(): Promise<boolean> {
    const { kube, cluster } = this;
    const { name, namespace, uid } = cluster.metadata;
    const statefulSet = await kube.find("StatefulSet", name, namespace);
    if (statefulSet && statefulSet.metadata?.ownerReferences?.[0]?.uid !== uid) {
      throw new Error(`The StatefulSet ${name} has another owner.`);
    }
    this.replicas = statefulSet?.spec?.replicas ?? 0;
    const isNew = this.replicas === 0;
    if (isNew) await this.rewrite(statefulSet ? 1 : 0);
    if (!(await kube.find("Service", name, namespace))) await kube.create("Service", serviceFor(cluster));
    if (isNew) return true;

    const { replicas } = this;
    const members = await this.listMembers();
    await this.checkHealth(Math.min(replicas, members.length));
    if (members.length !== replicas) return this.rewrite(replicas + Math.sign(members.length - replicas));
    const learner = members.find(({ isLearner }) => isLearner);
    if (learner && this.options.mayPromote?.() === false) return true;
    if (learner) await this.etcdctl("member", "promote", learner.id);
    // At the wanted size nothing is written, whatever else the spec now says.
    if (replicas === cluster.spec.size) return false;

    if (replicas < cluster.spec.size) {
      const joining = `${name}-${replicas}`;
      const peerUrl = `http://${joining}.${name}.${namespace}.svc.cluster.local:2380`;
      await this.etcdctl("member", "add", joining, "--learner", `--peer-urls=${peerUrl}`);
      return this.rewrite(replicas + 1);
    }
    await this.etcdctl("member", "remove", String(members.find((one) => one.name === `${name}-${replicas - 1}`)?.id));
    return this.rewrite(replicas - 1);
  }

  /** The only write to the StatefulSet. It carries every edit that has waited, and fails on a changed claim template. */
  private async rewrite(replicas: number): Promise<true> {
    await this.put("ConfigMap", stateFor(this.cluster, replicas));
    const { tls } = this.cluster.spec;
    if (this.options.asReleased && tls && !tls.providerCfg?.autoCfg && !tls.providerCfg?.certManagerCfg) {
      throw new Error("patching certificate secret: it is not found");
    }
    await this.put("StatefulSet", statefulSetFor(this.cluster, replicas));
    this.replicas = replicas;
    return true;
  }

  private async put<K extends "ConfigMap" | "StatefulSet">(kind: K, object: Kinds[K]): Promise<void> {
    const live = await this.kube.find(kind, String(object.metadata?.name), object.metadata?.namespace);
    await (live ? this.kube.replace(kind, object) : this.kube.create(kind, object));
  }

  private async listMembers(): Promise<Member[]> {
    const rows = (await this.etcdctl("member", "list")).split("\n").map((line) => line.split(", "));
    this.members = rows.map(([id = "", , name = "", , , learner]) => ({ id, name, isLearner: learner === "true" }));
    return this.members;
  }

  /** Nothing changes while a member does not answer, or reports an alarm or the lack of a leader. */
  private async checkHealth(count: number): Promise<void> {
    try {
      for (const name of memberNames(this.cluster, count)) {
        const [{ Status }] = JSON.parse(await this.etcdctlAt(name, "endpoint", "status", "--write-out=json"));
        if (Status.errors) throw new Error(Status.errors.join());
      }
    } catch (error) {
      throw new Error(`health check failed: ${(error as Error).message}`);
    }
  }

  /** Asks the first member, which is never a learner and the last to be removed. */
  private etcdctl(...args: string[]): Promise<string> {
    return this.etcdctlAt(`${this.cluster.metadata.name}-0`, ...args);
  }

  private async etcdctlAt(name: string, ...args: string[]): Promise<string> {
    const pod = await this.kube.get("Pod", name, this.cluster.metadata.namespace);
    if (!pod.status?.containerStatuses?.[0]?.ready) throw new Error(`${name} is not running.`);
    const flags = [`--endpoints=${pod.status.podIP}:2379`, "--command-timeout=3s"];
    return (await promisify(execFile)(this.options.etcdctl, [...flags, ...args], { env: {} })).stdout.trim();
  }
}

/** The CRD requires `isHealthy`. A member has no name until it has started. */
function withHealth(member: Member): Member & { isHealthy: boolean } {
  return { ...member, isHealthy: member.name !== "" };
}
