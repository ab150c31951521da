export type { Cluster, ClusterArgs, CommonArgs, Metadata, MetadataArgs } from "./args";
export * from "./storage-class/resource";
