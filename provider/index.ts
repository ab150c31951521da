export type { Cluster, ClusterArgs, CommonArgs, Metadata, MetadataArgs } from "./args";
export type {
  ClaimResourcesArgs,
  ClaimTemplateArgs,
  EnvVarArgs,
  EtcdCommonArgs,
  ExternalLockserver,
  LockserverSpecArgs,
  NamespacedMetadataArgs,
  ResourcesArgs,
} from "./lockserver/args";
export * from "./lockserver/etcd-operator/resource";
export * from "./lockserver/statefulset/resource";
export * from "./lockserver/vitess/resource";
export * from "./storage-class/resource";
