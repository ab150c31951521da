import { etcdOperatorFlavour } from "./lockserver/etcd-operator/flavour";
import { lockserverKind } from "./lockserver/kind";
import { statefulSetFlavour } from "./lockserver/statefulset/flavour";
import { vitessFlavour } from "./lockserver/vitess/flavour";
import type { Kind } from "./operation";
import { storageClass } from "./storage-class/kind";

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
