import type { Input } from "@pulumi/pulumi";
import type { CommonArgs, InputMap, LooseInputMap, MetadataArgs } from "../../pulumi/program/args";

/** Such as `"20Gi"` or `"100m"`. Quantities compare by exact value, so another spelling is no diff. */
export type QuantityInput = Input<string | number>;

export interface NamespacedMetadataArgs extends MetadataArgs {
  /**
   * Default: for a new resource, the stack's `kubernetes:namespace`, then the context's namespace, then `"default"`.
   * A resource in state stays where it is when those change. Changing it here replaces the resource with an empty etcd.
   */
  namespace?: Input<string>;
}

/** The arguments that all three etcd resources take. */
export interface EtcdCommonArgs extends CommonArgs {
  /** Default: the resource's name, in the default namespace. Changing the name or namespace makes a new, empty etcd. */
  metadata?: Input<NamespacedMetadataArgs>;
  /**
   * Whether destroy deletes the claims and their data. Default: `"Retain"`, which keeps the disks even if somebody
   * deletes the claims, and refuses every change that would erase data. Changing it restarts no member; apply
   * `"Delete"` before such a change.
   */
  volumeRetention?: Input<"Retain" | "Delete">;
  /**
   * Whether to wait until every member is Ready. Default: `true`. A rollout always waits between members. Changing
   * it updates the state alone.
   */
  waitForReady?: Input<boolean>;
}

export interface ClaimResourcesArgs {
  /** Each member's volume size. Required. A change to a larger one grows the claims; a smaller one erases the data. */
  requests: Input<{ storage: QuantityInput }>;
  /** Default: none. Changing it erases the data. */
  limits?: Input<{ storage: QuantityInput }>;
}

/** A bare PersistentVolumeClaim spec. A change that erases the data needs `volumeRetention: "Delete"` first. */
export interface ClaimTemplateArgs {
  /** Required, for the size. A change to a larger size grows the claims in place. */
  resources: Input<ClaimResourcesArgs>;
  /** Default: the cluster's default class; `""` means no class. Changing it to another class erases the data. */
  storageClassName?: Input<string | null>;
  /** Default: `["ReadWriteOnce"]`. Changing it erases the data. */
  accessModes?: Input<Input<string>[]>;
  /** Default: `"Filesystem"`, the only mode that etcd can use. A change is refused. */
  volumeMode?: Input<string>;
  /** A label selector for static volumes. Default: none. Changing it erases the data. */
  selector?: Input<object | null>;
  /** A static volume, for a single member. Default: none. Changing it erases the data. */
  volumeName?: Input<string>;
  /** What to fill new volumes from. Default: nothing. Changing it erases the data. */
  dataSource?: Input<object | null>;
  /** What to fill new volumes from. Default: nothing. Changing it erases the data. */
  dataSourceRef?: Input<object | null>;
  /** A VolumeAttributesClass. Default: none. Changes are patched in place on the claims. */
  volumeAttributesClassName?: Input<string>;
}

export interface ResourcesArgs {
  /** Default: none. Changing them restarts the members one at a time. */
  requests?: Input<Record<string, QuantityInput>>;
  /** Default: none. Changing them restarts the members one at a time. */
  limits?: Input<Record<string, QuantityInput>>;
}

export interface EnvVarArgs {
  /** Required. Changing it restarts the members one at a time. */
  name: Input<string>;
  /** Default: empty. Changing it restarts the members one at a time. */
  value?: Input<string>;
  /** A Kubernetes `EnvVarSource`. Default: none. Changing it restarts the members one at a time. */
  valueFrom?: Input<object>;
}

/** What `EtcdLockserver` and `VitessLockserver` share, under the names of Vitess's lockserver spec. */
export interface LockserverSpecArgs extends EtcdCommonArgs {
  /** Each member's claim. Required. A change to a larger size is made in place; most others erase the data. */
  dataVolumeClaimTemplate: Input<ClaimTemplateArgs>;
  /** Default: `"IfNotPresent"`, or Kubernetes' own under the operator. Changing it restarts the members one at a time. */
  imagePullPolicy?: Input<string>;
  /** Default: none. Changing them restarts the members one at a time. */
  imagePullSecrets?: Input<Input<{ name: Input<string> }>[]>;
  /** CPU and memory. Default: none, or the operator's. Changing them restarts the members one at a time. */
  resources?: Input<ResourcesArgs>;
  /** etcd flags by name, which beat the built-in ones. Default: none. Changing them restarts the members one at a time. */
  extraFlags?: LooseInputMap;
  /** Default: none. Changing it restarts the members one at a time. */
  extraEnv?: Input<Input<EnvVarArgs>[]>;
  /** Labels for the pods. Default: none. Changing them restarts the members one at a time. */
  extraLabels?: InputMap;
  /** Annotations for the pods. Default: none. Changing them restarts the members one at a time. */
  annotations?: InputMap;
  /** A Kubernetes `Affinity`. Default: spread over nodes and zones. Changing it restarts the members one at a time. */
  affinity?: Input<object>;
  /** Kubernetes `Toleration`s. Default: none. Changing them restarts the members one at a time. */
  tolerations?: Input<Input<object>[]>;
  /** Kubernetes `Volume`s. Default: none. Changing them restarts the members one at a time. */
  extraVolumes?: Input<Input<object>[]>;
  /** Kubernetes `VolumeMount`s. Default: none. Changing them restarts the members one at a time. */
  extraVolumeMounts?: Input<Input<object>[]>;
  /** Kubernetes `Container`s. Default: none. Changing them restarts the members one at a time. */
  initContainers?: Input<Input<object>[]>;
  /** Kubernetes `Container`s. Default: none. Changing them restarts the members one at a time. */
  sidecarContainers?: Input<Input<object>[]>;
  /** Default: `true`. Changing it creates or deletes the PodDisruptionBudget. */
  createPDB?: Input<boolean>;
  /** Default: `true`. Changing it creates or deletes `NAME-client`, which `address` names. */
  createClientService?: Input<boolean>;
  /** Default: `true`. Changing it creates or deletes `NAME-peer`; without it, you must supply that Service. */
  createPeerService?: Input<boolean>;
}

/** For a VitessCluster's `globalLockserver.external`, or a cell's `lockserver.external`. */
export interface ExternalLockserver {
  implementation: string;
  address: string;
  rootPath: string;
}
