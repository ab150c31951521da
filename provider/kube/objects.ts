// The parts of Kubernetes objects that this package reads, as they are on the wire.

import type { Json, JsonObject, StringMap } from "../plan/json";

export type OwnerReference = { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean };

export type Metadata = {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: StringMap;
  annotations?: StringMap;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: { manager?: string }[];
};

export type KubeObject = { apiVersion?: string; kind?: string; metadata: Metadata };

export type Condition = { type: string; status: string; reason?: string; message?: string };

export type StorageClassObject = KubeObject & {
  provisioner: string;
  parameters?: StringMap;
  reclaimPolicy?: string;
  volumeBindingMode?: string;
  allowVolumeExpansion?: boolean;
  mountOptions?: string[];
  allowedTopologies?: { matchLabelExpressions?: { key: string; values: string[] }[] }[];
};

export type ClaimSpec = {
  accessModes?: string[];
  storageClassName?: string;
  volumeMode?: string;
  volumeName?: string;
  selector?: JsonObject;
  resources?: { requests?: { storage?: string }; limits?: { storage?: string } };
};

export type Claim = KubeObject & {
  spec: ClaimSpec;
  status?: {
    phase?: string;
    capacity?: { storage?: string };
    conditions?: Condition[];
    allocatedResourceStatuses?: StringMap;
  };
};

export type Volume = KubeObject & {
  spec: {
    storageClassName?: string;
    persistentVolumeReclaimPolicy?: string;
    capacity?: { storage?: string };
    claimRef?: { namespace?: string };
    nodeAffinity?: JsonObject;
  };
  status?: { phase?: string };
};

export type Container = {
  name: string;
  image?: string;
  imagePullPolicy?: string;
  command?: string[];
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: JsonObject }[];
  resources?: JsonObject;
};

export type PodSpec = {
  containers: Container[];
  nodeName?: string;
  nodeSelector?: StringMap;
  affinity?: JsonObject;
  tolerations?: JsonObject[];
  imagePullSecrets?: JsonObject[];
  priorityClassName?: string;
  volumes?: { name: string; persistentVolumeClaim?: { claimName: string } }[];
};

type ContainerState = {
  running?: JsonObject;
  waiting?: { reason?: string; message?: string };
  terminated?: { reason?: string; exitCode?: number; message?: string };
};

export type Pod = KubeObject & {
  spec: PodSpec;
  status?: {
    phase?: string;
    conditions?: Condition[];
    containerStatuses?: { name: string; state?: ContainerState; lastState?: ContainerState }[];
  };
};

export type PodTemplate = { metadata?: { labels?: StringMap; annotations?: StringMap }; spec: PodSpec };

export type StatefulSet = KubeObject & {
  spec: {
    replicas?: number;
    serviceName?: string;
    podManagementPolicy?: string;
    updateStrategy?: { type?: string };
    selector?: { matchLabels?: StringMap };
    template: PodTemplate;
    volumeClaimTemplates?: { metadata: Metadata; spec: ClaimSpec }[];
  };
  status?: { observedGeneration?: number; updateRevision?: string };
};

export type KubeEvent = KubeObject & {
  involvedObject: { kind?: string; name?: string; uid?: string };
  type?: string;
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  eventTime?: string | null;
};

/** Services, disruption budgets, nodes and custom resources, whose specs are read by path. */
export type SpecObject = KubeObject & { spec?: JsonObject; status?: Record<string, Json | undefined> };

/** Where a kind is served. `T` only types the results. */
export interface ApiType<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Defined by a CRD, which may not be installed. */
  custom?: boolean;
  readonly shape?: T;
}

function apiType<T extends KubeObject>(
  apiVersion: string,
  kind: string,
  plural = `${kind.toLowerCase()}s`,
): ApiType<T> {
  return { apiVersion, kind, plural };
}

function customType(apiVersion: string, kind: string): ApiType<SpecObject> {
  return { ...apiType<SpecObject>(apiVersion, kind), custom: true };
}

export const STORAGE_CLASSES = apiType<StorageClassObject>("storage.k8s.io/v1", "StorageClass", "storageclasses");
export const CLAIMS = apiType<Claim>("v1", "PersistentVolumeClaim");
export const VOLUMES = apiType<Volume>("v1", "PersistentVolume");
export const PODS = apiType<Pod>("v1", "Pod");
export const NODES = apiType<SpecObject>("v1", "Node");
export const EVENTS = apiType<KubeEvent>("v1", "Event");
export const SERVICES = apiType<SpecObject>("v1", "Service");
export const STATEFUL_SETS = apiType<StatefulSet>("apps/v1", "StatefulSet");
export const BUDGETS = apiType<SpecObject>("policy/v1", "PodDisruptionBudget");
/** For Kubernetes 1.20, which lacks `policy/v1`. */
export const BETA_BUDGETS = apiType<SpecObject>("policy/v1beta1", "PodDisruptionBudget");
export const ACCESS_REVIEWS = apiType<SpecObject>("authorization.k8s.io/v1", "SelfSubjectAccessReview");
export const VITESS_LOCKSERVERS = customType("planetscale.com/v2", "EtcdLockserver");
export const VITESS_CLUSTERS = customType("planetscale.com/v2", "VitessCluster");
export const ETCD_CLUSTERS = customType("operator.etcd.io/v1alpha1", "EtcdCluster");
