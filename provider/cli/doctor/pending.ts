// Why a claim has no volume.

import { defaultClasses } from "../../classes/storage-class/default-class";
import { type Claim, classNameOf, type KubeEvent, type Pod, type StorageClassObject } from "../../kube/objects";
import { schedulerMessage } from "../../kube/pods";
import { quoted, suggestion } from "../../util/wording";
import { isBound } from "../../volumes/claims";
import { classesThereAre } from "./classes";
import { type ClusterState, claimsOfPod } from "./cluster-state";
import { about, type Diagnosis, type Finding } from "./finding";

const NO_PROVISIONER = "kubernetes.io/no-provisioner";
const RECREATE = "then delete this claim, which holds no data yet, and its pod, so that they are made again";

/** The objects around a claim that can explain why it is Pending. */
interface Circumstances {
  state: ClusterState;
  pod?: Pod;
  warning?: KubeEvent;
}

export function pendingFindings(state: ClusterState): Finding[] {
  const podOf = new Map(state.pendingPods.flatMap((pod) => claimsOfPod(pod).map((id) => [id, pod] as const)));
  const timeOf = (event: KubeEvent): string => event.lastTimestamp ?? event.eventTime ?? "";
  const oldestFirst = state.claimWarnings.toSorted((a, b) => timeOf(a).localeCompare(timeOf(b)));
  const warningOf = new Map(oldestFirst.map((event) => [event.involvedObject.uid, event]));
  return [...state.claims].flatMap(([id, claim]) => {
    if (isBound(claim) || claim.metadata.deletionTimestamp) return [];
    const diagnosis = diagnose(claim, { state, pod: podOf.get(id), warning: warningOf.get(claim.metadata.uid) });
    return [about("PersistentVolumeClaim", claim.metadata, diagnosis)];
  });
}

function error(code: string, problem: string, fix: string): Diagnosis {
  return { severity: "error", code, problem, fix };
}

function diagnose(claim: Claim, circumstances: Circumstances): Diagnosis {
  const { classes } = circumstances.state;
  const { volumeName } = claim.spec;
  const className = classNameOf(claim);
  if (claim.status?.phase === "Lost") {
    return error(
      "volume-lost",
      `Its volume ${quoted(volumeName ?? "")} is gone.`,
      "Create the PersistentVolume again for the same disk, or restore the data into a new claim.",
    );
  }
  if (volumeName) return waitsForVolume(`It names the volume ${quoted(volumeName)}, which has not been bound to it`);
  if (className === "")
    return waitsForVolume('Its storageClassName is "", which rules out every class and the default');
  if (!classes) {
    return {
      severity: "warning",
      code: "pending",
      problem: `Pending with ${className ? `the class ${quoted(className)}` : "no class"}.${lastWarning(circumstances)}`,
      fix: "Run this again with the right to list storageclasses, to learn why.",
    };
  }
  if (className === undefined) return withoutClass(classes);
  const storageClass = classes.get(className);
  if (storageClass) return withClass(claim, storageClass, circumstances);
  return error(
    "class-missing",
    `Pending: its StorageClass ${quoted(className)} does not exist.${suggestion(className, [...classes.keys()])}`,
    `Create that class, or a PersistentVolume with that class name. Or name another class in the workload, ${RECREATE}. ${classesThereAre(classes)}`,
  );
}

function waitsForVolume(reason: string): Diagnosis {
  return error(
    "no-matching-volume",
    `Pending: ${reason}. Nothing will provision a volume for it.`,
    `Create a free PersistentVolume with the claim's class, size and access modes. Or give the workload a class that provisions, ${RECREATE}.`,
  );
}

function withoutClass(classes: ReadonlyMap<string, StorageClassObject>): Diagnosis {
  const [fallback] = defaultClasses([...classes.values()]);
  if (fallback) {
    return error(
      "made-before-default",
      `Pending: it names no StorageClass, and was made before ${quoted(fallback.metadata.name)} became the default. Kubernetes before 1.26 never fills that in.`,
      "Delete this claim, which holds no data yet, and its pod, so that they are made again.",
    );
  }
  return error(
    "no-class",
    "Pending: it names no StorageClass and the cluster has no default. Zones and binding modes play no part: no volume has been made. If you did configure a class, the setting never reached the claim.",
    `Make a class the default, which is enough from Kubernetes 1.26. Or set storageClassName in the workload's claim template, ${RECREATE}. ${classesThereAre(classes)}`,
  );
}

function withClass(claim: Claim, storageClass: StorageClassObject, circumstances: Circumstances): Diagnosis {
  const { pod, warning } = circumstances;
  const { provisioner, volumeBindingMode } = storageClass;
  const name = quoted(storageClass.metadata.name);
  const hasNode = claim.metadata.annotations?.["volume.kubernetes.io/selected-node"] !== undefined;
  // After a failure the provisioner removes the selected node, so the claim looks as if it still waits for a pod.
  const hasFailed = warning?.reason === "ProvisioningFailed" && pod !== undefined;
  if (volumeBindingMode === "WaitForFirstConsumer" && !hasNode && !hasFailed) {
    if (pod) return waitsForPod(pod, name);
    return {
      severity: "info",
      code: "waiting-for-consumer",
      problem: `Pending, which is normal: the class ${name} waits for the first pod that uses the claim.`,
      fix: "Nothing to fix. Start a pod that uses it.",
    };
  }
  if (provisioner === NO_PROVISIONER) return waitsForVolume(`Its class ${name} only has volumes that are made by hand`);
  return {
    severity: warning ? "error" : "warning",
    code: warning ? "provisioning-failed" : "waiting-for-provisioner",
    problem: `Pending: ${quoted(provisioner)}, the provisioner of the class ${name}, has not made its volume.${lastWarning(circumstances)}`,
    fix: warning
      ? "Fix what the event names. The provisioner then tries again."
      : "If this lasts more than a minute, check that the driver is installed and running, and that the class spells its name correctly.",
  };
}

function waitsForPod(pod: Pod, className: string): Diagnosis {
  const start = `Pending: the class ${className} waits for the scheduler to place the pod ${quoted(pod.metadata.name)}`;
  if (pod.spec.nodeName) {
    return error(
      "pod-skips-scheduler",
      `${start}, but the pod sets nodeName and so never meets the scheduler.`,
      "Replace nodeName with a nodeSelector on kubernetes.io/hostname.",
    );
  }
  const message = schedulerMessage(pod);
  return {
    severity: message ? "error" : "info",
    code: message ? "pod-unschedulable" : "waiting-for-consumer",
    problem: `${start}.${message ? ` The scheduler says: ${message}` : ""}`,
    fix: message ? "Fix what the scheduler names. The volume follows." : "Nothing to fix, unless this lasts.",
  };
}

function lastWarning({ warning }: Circumstances): string {
  return warning ? ` Its last event is ${warning.reason}: ${warning.message}` : "";
}
