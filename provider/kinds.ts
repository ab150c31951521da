import { storageClass } from "./classes/storage-class/kind";
import { etcdOperatorFlavour } from "./etcd/backends/etcd-operator/flavour";
import { statefulSetFlavour } from "./etcd/backends/statefulset/flavour";
import { vitessFlavour } from "./etcd/backends/vitess/flavour";
import { lockserverKind } from "./etcd/kind";
import type { Kind } from "./operation";

const KINDS: readonly Kind[] = [
  storageClass,
  lockserverKind(statefulSetFlavour),
  lockserverKind(vitessFlavour),
  lockserverKind(etcdOperatorFlavour),
];

export function loadKind(type: string): Kind {
  const kind = KINDS.find(({ table }) => table.type === type);
  if (!kind) throw new Error(`This release of pulumi-kube-storage has no resource ${type}. Upgrade the package.`);
  return kind;
}
