// Claims that are being deleted or are gone, and the volumes that they have left.

import { OWN_POLICY_MARK } from "../../classes/storage-class/volume-changes";
import { idOf } from "../../core/common-fields";
import { controllerOf } from "../../core/objects";
import { holdsData } from "../../etcd/shared/claim-state";
import type { Claim, Pod, Volume } from "../../kube/objects";
import { isReady } from "../../kube/pods";
import { listed, quoted } from "../../util/wording";
import { isBound } from "../../volumes/claims";
import { CLAIM_PROTECTION, isKept } from "../../volumes/move/record";
import { type AskedEtcd, howToRejoin } from "./alarms";
import { type ClusterState, claimsOfPod } from "./cluster-state";
import { about, type Diagnosis, type Finding, kubectl } from "./finding";
import { lastCopies } from "./kept";
import { formerClaimOf, patching, retainedIn } from "./volumes";

export function terminatingFindings({ claims, volumes, holdingPods }: ClusterState): Finding[] {
  const holders = new Map<string, Pod[]>();
  for (const pod of holdingPods) {
    for (const id of new Set(claimsOfPod(pod))) holders.get(id)?.push(pod) ?? holders.set(id, [pod]);
  }
  return [...claims]
    .filter(([, claim]) => claim.metadata.deletionTimestamp)
    .map(([id, claim]) => {
      const pods = holders.get(id) ?? [];
      const { problem, fix } = whatHolds(claim, pods);
      const keep = howToKeep(volumes?.get(claim.spec.volumeName ?? ""));
      const diagnosis = { code: "claim-terminating", problem, fix: `${keep}${fix}` };
      // A claim that nothing holds is gone in a moment.
      const isHeld = pods.length > 0 || claim.metadata.finalizers?.some((finalizer) => finalizer !== CLAIM_PROTECTION);
      return about("PersistentVolumeClaim", claim.metadata, { severity: isHeld ? "warning" : "info", ...diagnosis });
    });
}

function whatHolds({ metadata }: Claim, pods: readonly Pod[]): Pick<Diagnosis, "problem" | "fix"> {
  const { namespace = "", finalizers = [] } = metadata;
  const names = pods.map((pod) => pod.metadata.name);
  if (pods.length > 0) {
    const [which, uses] = names.length === 1 ? ["pod", "uses"] : ["pods", "use"];
    const problem = `It was deleted, and stays Terminating while the ${which} ${listed(names.map(quoted))} ${uses} it.`;
    return pods.every((pod) => pod.metadata.deletionTimestamp)
      ? {
          problem,
          fix: `The ${which} must finish terminating. If that lasts, check the node and the finalizers: ${kubectl("-n", namespace, "describe", "pod", ...names)}`,
        }
      : {
          problem,
          fix: `The deletion cannot be undone. To finish it, run: ${kubectl("-n", namespace, "delete", "pod", ...names)}`,
        };
  }
  const others = finalizers.filter((finalizer) => finalizer !== CLAIM_PROTECTION);
  if (others.length > 0) {
    return {
      problem: `It was deleted, and stays Terminating until the finalizer ${listed(others.map(quoted))} is removed.`,
      fix: "Check that the controller which set the finalizer runs, and read its log.",
    };
  }
  return {
    problem: "It was deleted, and is still Terminating, although no pod uses it.",
    fix: "If this lasts more than a minute, check that kube-controller-manager runs.",
  };
}

function howToKeep(volume: Volume | undefined): string {
  if (volume?.spec.persistentVolumeReclaimPolicy !== "Delete") return "";
  const retain = patching(volume, { persistentVolumeReclaimPolicy: "Retain" });
  return `Its data goes with it, unless you first run: ${retain}\n`;
}

export function missingClaimFindings(state: ClusterState): Finding[] {
  const { claims, pendingPods, volumes, etcds } = state;
  const released = new Map([...lastCopies(state), ...latestReleased(volumes)]);
  return pendingPods
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .flatMap((pod) =>
      // Kubernetes itself makes the claim of an ephemeral volume, after the pod.
      (pod.spec.volumes ?? []).flatMap(({ persistentVolumeClaim }) => {
        const claim = { name: persistentVolumeClaim?.claimName ?? "", namespace: pod.metadata.namespace };
        if (!persistentVolumeClaim || claims.has(idOf(claim))) return [];
        const volume = released.get(idOf(claim));
        const kept = volume
          ? `${isKept(volume) ? "An out-of-date copy of its" : "Its"} data is still on the volume ${quoted(volume.metadata.name)}, so see to that first. `
          : "";
        return about("Pod", pod.metadata, {
          severity: "error",
          code: "claim-missing",
          problem: `It cannot start, because its claim ${quoted(claim.name)} does not exist.`,
          fix: `${kept}${howToGetClaim(pod, claim.name, etcds)}`,
        });
      }),
    );
}

function howToGetClaim({ metadata }: Pod, claim: string, etcds: readonly AskedEtcd[]): string {
  const etcd = etcds.find(({ pods }) => pods.some((pod) => pod.metadata.uid === metadata.uid));
  if (etcd && claim.endsWith(metadata.name)) return `This member has lost its volume. ${howToRejoin(etcd)}`;
  if (controllerOf({ metadata })?.kind === "StatefulSet" && claim.endsWith(`-${metadata.name}`)) {
    return `Its StatefulSet makes the claim together with a new pod, so run: ${kubectl("-n", metadata.namespace ?? "", "delete", "pod", metadata.name)}`;
  }
  return "Create the claim in the pod's namespace, or correct claimName in the workload.";
}

/** A Released volume is only information, unless a pod is waiting for its claim or an etcd is down without it. */
export function releasedFindings({ namespace, claims, volumes, pendingPods, etcds }: ClusterState): Finding[] {
  const awaited = new Set(pendingPods.flatMap(claimsOfPod));
  const memberOf = new Map(etcds.flatMap((etcd) => etcd.pods.flatMap(claimsOfPod).map((id) => [id, etcd] as const)));
  const inUse = new Set([...claims.values()].map(({ metadata }) => metadata.namespace));
  const latest = latestReleased(volumes);
  return releasedIn(volumes)
    .filter((volume) => !namespace || formerClaimOf(volume).namespace === namespace)
    .map((volume) => {
      const id = idOf(formerClaimOf(volume));
      const [claim, etcd] = [claims.get(id), memberOf.get(id)];
      const whose = etcd ? `, of a member of the ${etcd.kind} ${quoted(etcd.metadata.name)}` : "";
      // Claims are listed before volumes, so the list may still have the very claim that released this one.
      const isReplaced = claim !== undefined && isBound(claim) && claim.spec.volumeName !== volume.metadata.name;
      const { storageClassName = "", capacity } = volume.spec;
      const like = `with the class ${quoted(storageClassName)} and at most ${capacity?.storage}`;
      const reserve = (name?: string): string =>
        patching(volume, { claimRef: { name, uid: null, resourceVersion: null } });
      const free = `Once the data is not needed, this deletes the volume and its disk: ${patching(volume, { persistentVolumeReclaimPolicy: "Delete" })}`;
      const mayBeOnlyCopy = isReplaced && etcd !== undefined && !holdsData(claim) && !etcd.pods.some(isReady);
      // An etcd's disk whose namespace has no claim left holds data that nothing else has.
      const isAbandoned = volume.metadata.annotations?.[OWN_POLICY_MARK] && !inUse.has(formerClaimOf(volume).namespace);
      const isMissed = !isReplaced && (awaited.has(id) || isAbandoned);
      const later = latest.get(id)?.metadata.name ?? "";
      const instead =
        later === volume.metadata.name
          ? ""
          : `Reserve the later volume ${quoted(later)} of that claim instead of this one, unless you know that it is empty. No etcd starts from a disk that a move or a repair has left behind. `;
      const afterReplacement = mayBeOnlyCopy
        ? `${instead}No member is Ready, so this may be the only copy of that member's data. If the new claim is empty, reserve this volume, and then delete that claim and its pod. To reserve it, run: ${reserve()}`
        : `To read the data, make a claim named "recovered" in that namespace, ${like}, after running: ${reserve("recovered")}\n${free}`;
      return about("PersistentVolume", volume.metadata, {
        severity: mayBeOnlyCopy || isMissed ? "warning" : "info",
        code: "volume-released",
        problem: `It is Released, and keeps the data of the deleted claim ${quoted(id)}${whose}. It was made at ${volume.metadata.creationTimestamp}. ${isReplaced ? "A new claim of that name has another volume." : "A new claim of that name does not get it by itself."}`,
        fix: isReplaced
          ? afterReplacement
          : `${instead}To bind it again, reserve it for that name, and only then create the claim or its lockserver or workload, ${like}. To reserve it, run: ${reserve()}${isMissed ? "" : `\n${free}`}`,
      });
    });
}

/** A volume that a move has kept is out of date, and has a finding of its own. */
function releasedIn(volumes: ClusterState["volumes"]): Volume[] {
  return retainedIn(volumes).filter((volume) => !isKept(volume));
}

/** By claim, the last volume that it has had. */
function latestReleased(volumes: ClusterState["volumes"]): Map<string, Volume> {
  const madeAt = ({ metadata }: Volume): number => Date.parse(metadata.creationTimestamp ?? "");
  const oldestFirst = releasedIn(volumes).sort((a, b) => madeAt(a) - madeAt(b));
  return new Map(oldestFirst.map((volume) => [idOf(formerClaimOf(volume)), volume]));
}
