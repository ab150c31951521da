import { storageClass } from "./classes/storage-class/definition";
import { volumeAttributesClass } from "./classes/volume-attributes-class/definition";
import { volumeSnapshotClass } from "./classes/volume-snapshot-class/definition";
import type { ResourceDefinition } from "./core/definition";
import { lockserver } from "./etcd/lockserver/definition";
import { operatorDefinition } from "./etcd/operators/definition";
import { etcdIo } from "./etcd/operators/etcd-io/operator";
import { vitess } from "./etcd/operators/vitess/operator";
import { claimVolumes } from "./volumes/claim-volumes/definition";
import { statefulSetVolumes } from "./volumes/statefulset/definition";

/** Every resource. The runtime, the report and the reference pages all read this list. */
export const RESOURCES: readonly ResourceDefinition[] = [
  storageClass,
  volumeAttributesClass,
  volumeSnapshotClass,
  lockserver,
  operatorDefinition(vitess),
  operatorDefinition(etcdIo),
  statefulSetVolumes,
  claimVolumes,
];

export function definitionOf(type: string): ResourceDefinition {
  const definition = RESOURCES.find(({ table }) => table.type === type);
  if (!definition) throw new Error(`This release of pulumi-kube-storage has no resource ${type}. Upgrade the package.`);
  return definition;
}
