import { storageClass } from "./classes/storage-class/definition";
import { volumeAttributesClass } from "./classes/volume-attributes-class/definition";
import { volumeSnapshotClass } from "./classes/volume-snapshot-class/definition";
import type { ResourceDefinition } from "./core/definition";
import { etcdOperatorBackend } from "./etcd/backends/etcd-operator/backend";
import { statefulSetBackend } from "./etcd/backends/statefulset/backend";
import { vitessBackend } from "./etcd/backends/vitess/backend";
import { etcdDefinition } from "./etcd/definition";
import { statefulSetVolumes } from "./volumes/statefulset/definition";

/** Every resource. The runtime, the report and the reference pages all read this list. */
export const RESOURCES: readonly ResourceDefinition[] = [
  storageClass,
  volumeAttributesClass,
  volumeSnapshotClass,
  etcdDefinition(statefulSetBackend),
  etcdDefinition(vitessBackend),
  etcdDefinition(etcdOperatorBackend),
  statefulSetVolumes,
];

export function definitionOf(type: string): ResourceDefinition {
  const definition = RESOURCES.find(({ table }) => table.type === type);
  if (!definition) throw new Error(`This release of pulumi-kube-storage has no resource ${type}. Upgrade the package.`);
  return definition;
}
