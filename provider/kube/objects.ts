// The kinds of Kubernetes objects that the resources use, and where each is served.

import type * as k8s from "@kubernetes/client-node" with { "resolution-mode": "import" };
import type { ApiType, KubeObject, Metadata, Wire, With } from "../core/objects";
import type { Json, JsonObject } from "../util/json";

type Stored<T> = Omit<Wire<T>, "metadata"> & { metadata: Metadata };

export type OwnerReference = Wire<k8s.V1OwnerReference>;
export type StorageClassObject = Stored<k8s.V1StorageClass>;
export type AttributesClassObject = Stored<k8s.V1VolumeAttributesClass>;
export type SnapshotClassObject = KubeObject & { driver: string; deletionPolicy: string };
export type ClaimSpec = Wire<k8s.V1PersistentVolumeClaimSpec>;
export type Claim = With<Stored<k8s.V1PersistentVolumeClaim>, "spec">;
export type Volume = With<Stored<k8s.V1PersistentVolume>, "spec">;
export type Container = Wire<k8s.V1Container>;
export type ContainerStatus = Wire<k8s.V1ContainerStatus>;
export type PodSpec = Wire<k8s.V1PodSpec>;
export type Pod = With<Stored<k8s.V1Pod>, "spec">;
export type PodTemplate = { metadata?: Pick<Metadata, "labels" | "annotations">; spec: PodSpec };
export type StatefulSet = Omit<Stored<k8s.V1StatefulSet>, "spec"> & {
  spec: Omit<Wire<k8s.V1StatefulSetSpec>, "template" | "volumeClaimTemplates"> & {
    template: PodTemplate;
    volumeClaimTemplates?: Claim[];
  };
};
export type Revision = KubeObject & { revision: number; data?: JsonObject };
export type KubeEvent = Stored<k8s.CoreV1Event>;
export type ConfigMap = Stored<k8s.V1ConfigMap>;
export type Secret = Stored<k8s.V1Secret>;
export type Job = With<Stored<k8s.V1Job>, "spec">;
export type CronJob = With<Stored<k8s.V1CronJob>, "spec">;
export type Budget = With<Stored<k8s.V1PodDisruptionBudget>, "spec">;
export type ResourceQuota = Stored<k8s.V1ResourceQuota>;

/** Services, disruption budgets, nodes and custom resources, whose specs are read by path. */
export type SpecObject = KubeObject & { spec?: JsonObject; status?: Record<string, Json | undefined> };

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
export const ATTRIBUTES_CLASSES: ApiType<AttributesClassObject> = {
  ...apiType<AttributesClassObject>("storage.k8s.io/v1", "VolumeAttributesClass", "volumeattributesclasses"),
  custom: true,
  protection: "kubernetes.io/vac-protection",
};
export const SNAPSHOT_CLASSES: ApiType<SnapshotClassObject> = {
  ...apiType<SnapshotClassObject>("snapshot.storage.k8s.io/v1", "VolumeSnapshotClass", "volumesnapshotclasses"),
  custom: true,
};
export const CLAIMS: ApiType<Claim> = { ...apiType<Claim>("v1", "PersistentVolumeClaim"), isGated: true };
export const VOLUMES: ApiType<Volume> = { ...apiType<Volume>("v1", "PersistentVolume"), isGated: true };
export const PODS = apiType<Pod>("v1", "Pod");
export const NODES = apiType<SpecObject>("v1", "Node");
export const EVENTS = apiType<KubeEvent>("v1", "Event");
export const NAMESPACES = apiType<KubeObject>("v1", "Namespace");
export const QUOTAS = apiType<ResourceQuota>("v1", "ResourceQuota");
export const CONFIG_MAPS = apiType<ConfigMap>("v1", "ConfigMap");
export const SECRETS = apiType<Secret>("v1", "Secret");
export const JOBS = apiType<Job>("batch/v1", "Job");
/** Kubernetes 1.20 lacks it. */
export const CRON_JOBS: ApiType<CronJob> = { ...apiType<CronJob>("batch/v1", "CronJob"), custom: true };
export const NETWORK_POLICIES = apiType<SpecObject>("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies");
export const SERVICES = apiType<SpecObject>("v1", "Service");
export const STATEFUL_SETS = apiType<StatefulSet>("apps/v1", "StatefulSet");
export const REVISIONS = apiType<Revision>("apps/v1", "ControllerRevision");
export const BUDGETS = apiType<SpecObject>("policy/v1", "PodDisruptionBudget");
/** For Kubernetes 1.20, which lacks `policy/v1`. */
export const BETA_BUDGETS = apiType<SpecObject>("policy/v1beta1", "PodDisruptionBudget");
/** Kubernetes serves it from 1.30 on. */
export const ADMISSION_POLICIES = apiType<SpecObject>(
  "admissionregistration.k8s.io/v1",
  "ValidatingAdmissionPolicy",
  "validatingadmissionpolicies",
);
export const ACCESS_REVIEWS = apiType<SpecObject>("authorization.k8s.io/v1", "SelfSubjectAccessReview");
export const VITESS_LOCKSERVERS = customType("planetscale.com/v2", "EtcdLockserver");
export const VITESS_CLUSTERS = customType("planetscale.com/v2", "VitessCluster");
export const ETCD_CLUSTERS = customType("operator.etcd.io/v1alpha1", "EtcdCluster");

export const BETA_CLASS = "volume.beta.kubernetes.io/storage-class";

/** Kubernetes still prefers the beta annotation to the field. */
export function classNameOf({ metadata, spec }: Claim): string | undefined {
  return metadata.annotations?.[BETA_CLASS] ?? spec.storageClassName;
}
