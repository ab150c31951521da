// What the etcd-io operator makes for an EtcdCluster.
import type * as k8s from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { bytesOf } from "../csi/claims";
import { controllerReference, type Resource } from "./controller";

export interface ClusterSpec {
  size: number;
  version: string;
  imageRegistry?: string;
  etcdOptions?: string[];
  podTemplate?: { metadata?: k8s.V1ObjectMeta; spec?: Partial<k8s.V1PodSpec> };
  tls?: { providerCfg?: { autoCfg?: object; certManagerCfg?: object } };
  storageSpec?: {
    accessModes?: string;
    storageClassName?: string;
    pvcName?: string;
    volumeSizeRequest: string;
    volumeSizeLimit?: string;
  };
}

export type Cluster = Resource<ClusterSpec>;

const DATA_DIR = "/var/lib/etcd";
const VOLUME = "etcd-data";

const labelsOf = ({ metadata: { name } }: Cluster): Record<string, string> => ({ app: name, controller: name });
const flagOf = (argument: string): string | undefined => argument.split(/[= ]/)[0];

function metadataFor(cluster: Cluster, suffix = ""): k8s.V1ObjectMeta {
  const { name, namespace } = cluster.metadata;
  return { name: name + suffix, namespace, ownerReferences: [controllerReference("EtcdCluster", cluster)] };
}

export function memberNames({ metadata }: Cluster, replicas: number): string[] {
  return Array.from({ length: replicas }, (_, ordinal) => `${metadata.name}-${ordinal}`);
}

export function serviceFor(cluster: Cluster): k8s.V1Service {
  const labels = labelsOf(cluster);
  return { metadata: { ...metadataFor(cluster), labels }, spec: { clusterIP: "None", selector: labels } };
}

/** The bootstrap settings of the member that starts next. */
export function stateFor(cluster: Cluster, replicas: number): k8s.V1ConfigMap {
  const { name, namespace } = cluster.metadata;
  const peer = (pod: string): string => `${pod}=http://${pod}.${name}.${namespace}.svc.cluster.local:2380`;
  return {
    metadata: metadataFor(cluster, "-state"),
    data: {
      ETCD_INITIAL_CLUSTER_STATE: replicas > 1 ? "existing" : "new",
      ETCD_INITIAL_CLUSTER: memberNames(cluster, replicas).map(peer).join(),
      ETCD_DATA_DIR: DATA_DIR,
    },
  };
}

/** It has no probe, so it counts as Ready while its process lives. */
function etcdContainer({ metadata: { name }, spec }: Cluster): k8s.V1Container {
  const { etcdOptions = [], imageRegistry = "gcr.io/etcd-development/etcd" } = spec;
  const host = `http://$(POD_NAME).${name}.$(POD_NAMESPACE).svc.cluster.local`;
  const builtIn = [
    "--name=$(POD_NAME)",
    "--listen-peer-urls=http://0.0.0.0:2380",
    "--listen-client-urls=http://0.0.0.0:2379",
    `--initial-advertise-peer-urls=${host}:2380`,
    `--advertise-client-urls=${host}:2379`,
  ];
  return {
    name: "etcd",
    image: `${imageRegistry}:${spec.version}`,
    command: ["/usr/local/bin/etcd"],
    args: [...builtIn.filter((argument) => !etcdOptions.map(flagOf).includes(flagOf(argument))), ...etcdOptions],
    env: ["name", "namespace"].map((field) => ({
      name: `POD_${field.toUpperCase()}`,
      valueFrom: { fieldRef: { fieldPath: `metadata.${field}` } },
    })),
    envFrom: [{ configMapRef: { name: `${name}-state` } }],
    ports: [
      { name: "client", containerPort: 2379 },
      { name: "peer", containerPort: 2380 },
    ],
    volumeMounts: spec.storageSpec && [{ name: VOLUME, mountPath: DATA_DIR, subPathExpr: "$(POD_NAME)" }],
  };
}

/** Throws for storage that the API server accepted and the operator does not. */
function storageFor({ storageSpec }: ClusterSpec): {
  claims?: k8s.V1PersistentVolumeClaim[];
  volumes?: k8s.V1Volume[];
} {
  if (!storageSpec) return {};
  const { accessModes, storageClassName, pvcName, volumeSizeRequest, volumeSizeLimit } = storageSpec;
  if (bytesOf(String(volumeSizeRequest)) < bytesOf("1Mi")) throw new Error("The volume is smaller than 1Mi.");
  if (accessModes === "ReadWriteMany" && pvcName) {
    return { volumes: [{ name: VOLUME, persistentVolumeClaim: { claimName: pvcName } }] };
  }
  if (accessModes && accessModes !== "ReadWriteOnce") throw new Error(`Cannot use the access mode ${accessModes}.`);
  const resources = {
    requests: { storage: volumeSizeRequest },
    limits: { storage: volumeSizeLimit ?? volumeSizeRequest },
  };
  return {
    claims: [{ metadata: { name: VOLUME }, spec: { accessModes: ["ReadWriteOnce"], storageClassName, resources } }],
  };
}

export function statefulSetFor(cluster: Cluster, replicas: number): k8s.V1StatefulSet {
  const { metadata, spec } = cluster.spec.podTemplate ?? {};
  const { claims, volumes } = storageFor(cluster.spec);
  const labels = labelsOf(cluster);
  return {
    metadata: metadataFor(cluster),
    spec: {
      replicas,
      serviceName: cluster.metadata.name,
      selector: { matchLabels: labels },
      template: {
        metadata: { annotations: metadata?.annotations, labels: { ...metadata?.labels, ...labels } },
        spec: { ...spec, containers: [etcdContainer(cluster)], volumes },
      },
      volumeClaimTemplates: claims,
    },
  };
}
