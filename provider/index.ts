export type { ClassMetadataArgs } from "./classes/args";
export * from "./classes/storage-class/resource";
export * from "./classes/volume-attributes-class/resource";
export * from "./classes/volume-snapshot-class/resource";
export type {
  ClaimResourcesArgs,
  ClaimTemplateArgs,
  EnvVarArgs,
  EtcdCommonArgs,
  ExternalLockserver,
  LockserverSpecArgs,
  NamespacedMetadataArgs,
  ResourcesArgs,
} from "./etcd/args";
export * from "./etcd/backends/etcd-operator/resource";
export * from "./etcd/backends/statefulset/resource";
export * from "./etcd/backends/vitess/resource";
export type { BackupArgs, RestoreArgs } from "./etcd/snapshots/args";
export type { TlsArgs } from "./etcd/tls/args";
export type { Cluster, ClusterArgs, CommonArgs, Metadata, MetadataArgs } from "./pulumi/program/args";
export { faultsOf } from "./pulumi/program/mocks";
export * from "./volumes/statefulset/resource";
