export type { ClassMetadataArgs } from "./classes/args";
export * from "./classes/storage-class/resource";
export * from "./classes/volume-attributes-class/resource";
export * from "./classes/volume-snapshot-class/resource";
export type * from "./etcd/lockserver/model/args";
export type * from "./etcd/lockserver/model/snapshot-args";
export * from "./etcd/lockserver/resource";
export * from "./etcd/operators/etcd-io/resource";
export * from "./etcd/operators/vitess/resource";
export type {
  ClaimResourcesArgs,
  ClaimTemplateArgs,
  EnvVarArgs,
  EtcdCommonArgs,
  ExternalLockserver,
  LockserverSpecArgs,
  NamespacedMetadataArgs,
  ResourcesArgs,
} from "./etcd/shared/args";
export type { Cluster, ClusterArgs, CommonArgs, Metadata, MetadataArgs } from "./pulumi/program/args";
export { faultsOf } from "./pulumi/program/mocks";
export * from "./volumes/claim-volumes/resource";
export type { CopyPodArgs } from "./volumes/foreign/args";
export * from "./volumes/statefulset/resource";
