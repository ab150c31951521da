import type { KubeObject } from "../core/objects";

/** The current label, then the deprecated one. */
const ZONE_LABELS: readonly string[] = ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"];

export function zoneOf(node: KubeObject): string | undefined {
  return ZONE_LABELS.map((label) => node.metadata.labels?.[label]).find(Boolean);
}

export function zonesOf(nodes: readonly KubeObject[]): string[] {
  return [...new Set(nodes.flatMap((node) => zoneOf(node) ?? []))].sort();
}
