import { type Claim, type ClusterView, claimNamesOf, type Pod } from "../view";

export const SELECTED_NODE = "volume.kubernetes.io/selected-node";

/** Reads a quantity in the canonical form that the API server returns. */
export function bytesOf(quantity = "0"): number {
  const [, digits, suffix = "", binary] = /^(.*?)(?:([mkKMGTPE])(i)?)?$/.exec(quantity) ?? [];
  const power = suffix === "m" ? -1 : " KMGTPE".indexOf(suffix.toUpperCase());
  return Number(digits) * (binary ? 1024 : 1000) ** power;
}

export function requestOf(claim: Claim): string | undefined {
  return claim.spec?.resources?.requests?.storage;
}

export function classNameOf({ metadata, spec }: Claim): string | undefined {
  return metadata?.annotations?.["volume.beta.kubernetes.io/storage-class"] ?? spec?.storageClassName;
}

/** Whether the disk has grown, and the rest is the node's. Kubernetes 1.20 has only the condition to say so. */
export function isNodesTurn({ status }: Claim): boolean {
  return status?.conditions?.some(({ type }) => type === "FileSystemResizePending") ?? false;
}

/** The pods that name the claim and have not ended. */
export function usersOf({ pods }: ClusterView, { metadata }: Claim): Pod[] {
  return pods
    .all()
    .filter(
      (pod) => pod.metadata?.namespace === metadata?.namespace && !/Succeeded|Failed/.test(pod.status?.phase ?? ""),
    )
    .filter((pod) => claimNamesOf(pod).includes(metadata?.name ?? ""));
}
