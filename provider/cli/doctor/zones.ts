import { classNameOf, type Pod, type Volume } from "../../kube/objects";
import { hasVolumeConflict, schedulerMessage } from "../../kube/pods";
import { listed, quoted } from "../../util/wording";
import { isBound } from "../../volumes/claims";
import { placesOf, podFits, volumeFits } from "../../volumes/placement";
import { zoneOf } from "../../volumes/provisioning";
import { type ClusterState, claimsOfPod } from "./cluster-state";
import { about, type Diagnosis, type Finding } from "./finding";

/** Pods whose volumes exist, but not where the pod can run. */
export function zoneFindings(state: ClusterState): Finding[] {
  return state.pendingPods.flatMap((pod) => {
    const diagnosis = diagnose(pod, state);
    return diagnosis ? [about("Pod", pod.metadata, diagnosis)] : [];
  });
}

function diagnose(pod: Pod, { claims, volumes, classes, nodes }: ClusterState): Diagnosis | undefined {
  const bound = claimsOfPod(pod)
    .flatMap((id) => claims.get(id) ?? [])
    .filter(isBound)
    .map((claim) => ({ claim, volume: volumes?.get(claim.spec.volumeName ?? "") }));
  if (bound.length === 0) return undefined;
  const tied = bound.filter(
    (one): one is typeof one & { volume: Volume } => !!one.volume && placesOf(one.volume).length > 0,
  );
  const eligible = nodes?.filter((node) => podFits(pod, node)) ?? [];
  const isStranded =
    eligible.length > 0 && !eligible.some((node) => bound.every(({ volume }) => !volume || volumeFits(volume, node)));
  // The scheduler also knows of full nodes and of other pods, and needs no right to list nodes or volumes.
  const message = schedulerMessage(pod) ?? "";
  if (!isStranded && !hasVolumeConflict(pod)) return undefined;

  const where = tied.map(
    ({ claim, volume }) => `The volume of the claim ${quoted(claim.metadata.name)} is in ${listed(placesOf(volume))}.`,
  );
  const zones = [...new Set(eligible.map((node) => zoneOf(node) ?? node.metadata.name))].sort();
  const why = isStranded ? `The pod can run only in ${listed(zones, "or")}.` : `The scheduler says: ${message}`;
  const eager = bound
    .map(({ claim }) => classNameOf(claim) ?? "")
    .find((name) => classes?.get(name)?.volumeBindingMode === "Immediate");
  const prevention = eager
    ? ` The class ${quoted(eager)} makes volumes before their pods are placed: give it volumeBindingMode: "WaitForFirstConsumer".`
    : "";
  return {
    severity: "error",
    code: "volume-zone-conflict",
    problem: ["It cannot run where its volumes are.", ...where, why].join(" "),
    fix: `A volume cannot move. Let the pod run there, by adding a node or loosening its selector, affinity or tolerations, or restore a snapshot into a new claim.${prevention}`,
  };
}
