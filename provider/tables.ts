import { STORAGE_CLASS } from "./classes/storage-class/fields";
import type { FieldTable, ResourceType } from "./core/field";
import { ETCD_CLUSTER } from "./etcd/backends/etcd-operator/fields";
import { ETCD_LOCKSERVER } from "./etcd/backends/statefulset/fields";
import { VITESS_LOCKSERVER } from "./etcd/backends/vitess/fields";

export const TABLES: Record<ResourceType, FieldTable> = {
  StorageClass: STORAGE_CLASS,
  EtcdLockserver: ETCD_LOCKSERVER,
  VitessLockserver: VITESS_LOCKSERVER,
  EtcdCluster: ETCD_CLUSTER,
};
