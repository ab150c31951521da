import { ETCD_CLUSTER } from "./lockserver/etcd-operator/fields";
import { ETCD_LOCKSERVER } from "./lockserver/statefulset/fields";
import { VITESS_LOCKSERVER } from "./lockserver/vitess/fields";
import type { FieldTable, ResourceType } from "./plan/field";
import { STORAGE_CLASS } from "./storage-class/fields";

export const TABLES: Record<ResourceType, FieldTable> = {
  StorageClass: STORAGE_CLASS,
  EtcdLockserver: ETCD_LOCKSERVER,
  VitessLockserver: VITESS_LOCKSERVER,
  EtcdCluster: ETCD_CLUSTER,
};
