// A stand-in for the etcd-io operator, with the edits that it ignores. It makes no certificates.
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
  /** Leave `podTemplate.spec` out of the pods, as v0.2.0 does. The main branch passes it on. */
  ignoresPodSpec?: boolean;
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
    reconcile: (cluster) => new Pass(kube, options.ignoresPodSpec ? withoutPodSpec(cluster) : cluster, options).run(),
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
    if (!(await kube.find("Service", name, namespace))) await kube.create("Service", serviceFor(cluster));
    if (this.replicas === 0) return this.rewrite(statefulSet ? 1 : 0);

    const { replicas } = this;
    const members = await this.listMembers();
    if (members.length !== replicas) return this.rewrite(replicas + Math.sign(members.length - replicas));
    const learner = members.find(({ isLearner }) => isLearner);
    if (learner) await this.etcdctl("member", "promote", learner.id);
    // At the wanted size nothing is written, whatever else the spec now says.
    if (replicas === cluster.spec.size) return false;

    // Without a quorum, the size never changes.
    await this.etcdctl("endpoint", "health");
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

  /** Asks the first member, which is never a learner and the last to be removed. */
  private async etcdctl(...args: string[]): Promise<string> {
    const [first = ""] = memberNames(this.cluster, 1);
    const pod = await this.kube.get("Pod", first, this.cluster.metadata.namespace);
    if (!pod.status?.containerStatuses?.[0]?.ready) throw new Error(`${first} is not running.`);
    const flags = [`--endpoints=${pod.status.podIP}:2379`, "--command-timeout=3s"];
    return (await promisify(execFile)(this.options.etcdctl, [...flags, ...args], { env: {} })).stdout.trim();
  }
}

/** The CRD requires `isHealthy`. A member has no name until it has started. */
function withHealth(member: Member): Member & { isHealthy: boolean } {
  return { ...member, isHealthy: member.name !== "" };
}
