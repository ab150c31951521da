import type { Kind } from "./operation";
import { storageClass } from "./storage-class/kind";

const KINDS: readonly Kind[] = [storageClass];

export function loadKind(type: string): Kind {
  const kind = KINDS.find(({ table }) => table.type === type);
  if (!kind) throw new Error(`This release of pulumi-kube-storage has no resource ${type}. Upgrade the package.`);
  return kind;
}
