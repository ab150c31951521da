// A small JSON client for the sandbox and the tests. It shares no code with the provider, so it can judge it.
import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { text } from "node:stream/consumers";
import type * as k8s from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { parse } from "yaml";

export interface CustomObject extends k8s.KubernetesObject {
  spec?: unknown;
  status?: unknown;
}

export interface Kinds {
  ConfigMap: k8s.V1ConfigMap;
  NetworkPolicy: k8s.V1NetworkPolicy;
  Event: k8s.CoreV1Event;
  Namespace: k8s.V1Namespace;
  Node: k8s.V1Node;
  PersistentVolume: k8s.V1PersistentVolume;
  PersistentVolumeClaim: k8s.V1PersistentVolumeClaim;
  Pod: k8s.V1Pod;
  ResourceQuota: k8s.V1ResourceQuota;
  Secret: k8s.V1Secret;
  Service: k8s.V1Service;
  ServiceAccount: k8s.V1ServiceAccount;
  StatefulSet: k8s.V1StatefulSet;
  Deployment: k8s.V1Deployment;
  Job: k8s.V1Job;
  CronJob: k8s.V1CronJob;
  PodDisruptionBudget: k8s.V1PodDisruptionBudget;
  StorageClass: k8s.V1StorageClass;
  CSIDriver: k8s.V1CSIDriver;
  CSINode: k8s.V1CSINode;
  EndpointSlice: k8s.V1EndpointSlice;
  VolumeAttributesClass: k8s.V1VolumeAttributesClass;
  VolumeSnapshotClass: CustomObject;
  PriorityClass: k8s.V1PriorityClass;
  Role: k8s.V1Role;
  RoleBinding: k8s.V1RoleBinding;
  ClusterRole: k8s.V1ClusterRole;
  ClusterRoleBinding: k8s.V1ClusterRoleBinding;
  MutatingWebhookConfiguration: k8s.V1MutatingWebhookConfiguration;
  ValidatingWebhookConfiguration: k8s.V1ValidatingWebhookConfiguration;
  ValidatingAdmissionPolicy: k8s.V1ValidatingAdmissionPolicy;
  ValidatingAdmissionPolicyBinding: k8s.V1ValidatingAdmissionPolicyBinding;
  CustomResourceDefinition: k8s.V1CustomResourceDefinition;
  EtcdLockserver: CustomObject;
  EtcdCluster: CustomObject;
  VitessCluster: CustomObject;
}
export type Kind = keyof Kinds;

const API_VERSIONS: Record<string, Kind[]> = {
  "apps/v1": ["StatefulSet", "Deployment"],
  "batch/v1": ["Job", "CronJob"],
  "policy/v1": ["PodDisruptionBudget"],
  "networking.k8s.io/v1": ["NetworkPolicy"],
  "storage.k8s.io/v1": ["StorageClass", "VolumeAttributesClass", "CSIDriver", "CSINode"],
  "discovery.k8s.io/v1": ["EndpointSlice"],
  "snapshot.storage.k8s.io/v1": ["VolumeSnapshotClass"],
  "scheduling.k8s.io/v1": ["PriorityClass"],
  "rbac.authorization.k8s.io/v1": ["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"],
  "admissionregistration.k8s.io/v1": [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
  ],
  "apiextensions.k8s.io/v1": ["CustomResourceDefinition"],
  "planetscale.com/v2": ["EtcdLockserver", "VitessCluster"],
  "operator.etcd.io/v1alpha1": ["EtcdCluster"],
};

export function apiVersionOf(kind: Kind): string {
  return Object.keys(API_VERSIONS).find((version) => API_VERSIONS[version]?.includes(kind)) ?? "v1";
}

/** The URL path of a collection, or of one object. Leave `namespace` out for cluster-scoped kinds or all namespaces. */
export function pathOf(kind: Kind, name?: string, namespace?: string): string {
  const version = apiVersionOf(kind);
  const plural = `${kind.toLowerCase().replace(/s$/, "se").replace(/y$/, "ie")}s`;
  const parts = [version === "v1" ? "api" : "apis", version, namespace && `namespaces/${namespace}`, plural, name];
  return `/${parts.filter(Boolean).join("/")}`;
}

class KubeError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** For `.catch()`: turns the given HTTP statuses into `undefined`. */
export function ignoreStatus(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof KubeError && statuses.includes(error.status)) return undefined;
    throw error;
  };
}

export interface Connection {
  server: string;
  ca?: Buffer;
  token: string;
}

/** Reads the first cluster and the first user of a kubeconfig file that authenticates with a token. */
function readKubeconfig(file: string): Connection {
  const config = parse(readFileSync(file, "utf8"));
  const cluster: Record<string, string | undefined> = config.clusters[0].cluster;
  const { "certificate-authority-data": caData, "certificate-authority": caFile } = cluster;
  const ca = caData ? Buffer.from(caData, "base64") : caFile ? readFileSync(caFile) : undefined;
  return { server: String(cluster.server), ca, token: config.users[0].user.token };
}

const MERGE_PATCH = "application/merge-patch+json";

export class Kube {
  readonly connection: Connection;
  private readonly agent: Agent;

  /** Takes the path of a kubeconfig, or its parts. */
  constructor(source: string | Connection) {
    this.connection = typeof source === "string" ? readKubeconfig(source) : source;
    this.agent = new Agent({ keepAlive: true, ca: this.connection.ca });
  }

  /** Sends a request and gives the unread response. Throws a KubeError unless it succeeded. */
  async open(method: string, path: string, body?: unknown, type = "application/json"): Promise<IncomingMessage> {
    const payload = body === undefined ? "" : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.connection.token}`,
      "content-type": type,
      "content-length": Buffer.byteLength(payload),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(this.connection.server + path, { method, headers, agent: this.agent }, resolve)
        .on("error", reject)
        .end(payload);
    });
    const status = response.statusCode ?? 0;
    if (status >= 300) throw new KubeError(status, `${method} ${path}: ${status} ${await text(response)}`);
    return response;
  }

  async request<T>(method: string, path: string, body?: unknown, type?: string): Promise<T> {
    return JSON.parse(await text(await this.open(method, path, body, type)));
  }

  get<K extends Kind>(kind: K, name: string, namespace?: string): Promise<Kinds[K]> {
    return this.request("GET", pathOf(kind, name, namespace));
  }

  /** Like `get`, but `undefined` when there is no such object. */
  find<K extends Kind>(kind: K, name: string, namespace?: string): Promise<Kinds[K] | undefined> {
    return this.get(kind, name, namespace).catch(ignoreStatus(404));
  }

  async list<K extends Kind>(kind: K, namespace?: string, labelSelector = ""): Promise<Kinds[K][]> {
    const path = `${pathOf(kind, undefined, namespace)}?${new URLSearchParams({ labelSelector })}`;
    return (await this.request<{ items: Kinds[K][] }>("GET", path)).items;
  }

  create<K extends Kind>(kind: K, object: Kinds[K]): Promise<Kinds[K]> {
    const path = pathOf(kind, undefined, object.metadata?.namespace);
    return this.request("POST", path, { apiVersion: apiVersionOf(kind), kind, ...object });
  }

  replace<K extends Kind>(kind: K, object: Kinds[K]): Promise<Kinds[K]> {
    const path = pathOf(kind, object.metadata?.name, object.metadata?.namespace);
    return this.request("PUT", path, { apiVersion: apiVersionOf(kind), kind, ...object });
  }

  /** A JSON merge patch: `null` removes a key, and lists are replaced. */
  patch<K extends Kind>(kind: K, name: string, patch: object, namespace?: string): Promise<Kinds[K]> {
    return this.request("PATCH", pathOf(kind, name, namespace), patch, MERGE_PATCH);
  }

  /** Merges into the status of this very object, never into a later one of the same name. */
  patchStatus<K extends Kind>(kind: K, object: Kinds[K], status: object): Promise<Kinds[K]> {
    const { name, namespace, uid } = object.metadata ?? {};
    return this.request("PATCH", `${pathOf(kind, name, namespace)}/status`, { metadata: { uid }, status }, MERGE_PATCH);
  }

  /** Succeeds also when the object is already gone. */
  async delete(kind: Kind, name: string, namespace?: string, options: k8s.V1DeleteOptions = {}): Promise<void> {
    await this.request("DELETE", pathOf(kind, name, namespace), options).catch(ignoreStatus(404));
  }

  close(): void {
    this.agent.destroy();
  }
}
