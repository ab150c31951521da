import { type Claim, classNameOf, type StatefulSet } from "../../kube/objects";
import { listed, quoted } from "../../util/wording";
import { isBound, sizeOf, tooSmall } from "../../volumes/claims";
import { hasFailed, howToGrowOffline, type OpenChange, openChanges } from "../../volumes/driver";
import { isClaimOf } from "../../volumes/statefulset/live";
import type { ClusterState } from "./cluster-state";
import { about, type Finding, kubectl } from "./finding";
import type { Workload } from "./workloads";

/** Claims that ask for less than their workload does. One that got a larger volume anyway is no trouble. */
export function undersizedFindings(workloads: readonly Workload[], state: ClusterState): Finding[] {
  return workloads.flatMap((workload) => {
    const { kind, metadata, role, asked, claims } = workload;
    const small = tooSmall(claims, { resources: { requests: { storage: asked } } });
    if (small.length === 0) return [];
    const sizes = small.map(
      (claim) => `${quoted(claim.metadata.name)} has ${claim.status?.capacity?.storage ?? sizeOf(claim.spec)}`,
    );
    return about(kind, metadata, {
      severity: "error",
      code: "claim-too-small",
      problem: `It${role ? ` (${role})` : ""} asks for ${asked}, but the claim ${listed(sizes)}.`,
      fix: [...new Set(small.flatMap((claim) => obstacle(claim, state) ?? [])), howToGrow(workload, small)].join(" "),
    });
  });
}

function obstacle(claim: Claim, { classes }: ClusterState): string | undefined {
  const name = classNameOf(claim);
  if (!isBound(claim)) return "A claim that is not Bound cannot grow: delete it, so that it is made again.";
  if (!name) return "A claim without a class cannot grow: copy its data to a larger volume.";
  if (!classes || classes.get(name)?.allowVolumeExpansion) return undefined;
  return classes.has(name)
    ? `First set allowVolumeExpansion: true on the class ${quoted(name)}.`
    : `First create the class ${quoted(name)} again, with allowVolumeExpansion: true.`;
}

function howToGrow({ kind, metadata, asked, grows }: Workload, claims: readonly Claim[]): string {
  if (grows) return grows;
  const patch = JSON.stringify({ spec: { resources: { requests: { storage: asked } } } });
  const words = ["-n", metadata.namespace ?? "", "patch", "pvc", ...claims.map((claim) => claim.metadata.name)];
  const declare =
    kind === "StatefulSet" ? "declare a StatefulSetVolumes (docs/reference/statefulset-volumes.md), or " : "";
  return `Nothing resizes existing claims by itself, so ${declare}run: ${kubectl(...words, "-p", patch)}`;
}

/** Claims whose volumes have not caught up with their own size or attributes class. */
export function resizeFindings({ claims, statefulSets }: ClusterState): Finding[] {
  return [...claims.values()]
    .flatMap((claim) => openChanges([claim], claim.spec))
    .map((open) => {
      const { claim, change, stage, state } = open;
      const hasError = claim.status?.conditions?.some(
        ({ type, status }) => type.endsWith("Error") && status === "True",
      );
      return about("PersistentVolumeClaim", claim.metadata, {
        severity: hasFailed(open) || (hasError && stage === "working") ? "error" : "warning",
        code: change === "size" ? "resize-unfinished" : "attributes-unfinished",
        problem: `It ${state}.`,
        fix: howToFinish(
          open,
          statefulSets.find((set) => isMadeBy(set, claim)),
        ),
      });
    });
}

function isMadeBy({ metadata, spec }: StatefulSet, claim: Claim): boolean {
  const isOfTemplate = (template: Claim): boolean => isClaimOf(metadata.name, template.metadata.name, claim);
  return metadata.namespace === claim.metadata.namespace && (spec.volumeClaimTemplates ?? []).some(isOfTemplate);
}

function howToFinish({ claim, change, stage, wanted }: OpenChange, statefulSet?: StatefulSet): string {
  if (stage === "inUse")
    return howToGrowOffline(claim.metadata.namespace, statefulSet?.metadata.name).replaceAll("`", '"');
  if (stage === "awaitsMount")
    return "The disk has grown, and its file system follows when a pod mounts it. If one has it mounted and this lasts, restart that pod.";
  if (stage === "lacksClass") return `Create the VolumeAttributesClass ${quoted(wanted)}, or give the claim another.`;
  if (stage === "working") return "If this lasts, read the log of the driver's resizer.";
  return `The driver has refused this. Fix the cause, or ask for ${change === "size" ? "a size" : "a class"} that it accepts.`;
}
