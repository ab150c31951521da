// Which of other providers' changes are known to take claims along. Where a preview cannot tell, they count.

import { parseUrn } from "../../pulumi/urn";
import { isObject } from "../../util/json";
import { getAt } from "../../util/path";
import { someOf } from "../../util/wording";
import type { State, Step } from "./preview";
import { kindOf, objectsOf, subjectOf, tableOf } from "./subjects";
import type { Update } from "./update";

/** Volumes, their snapshots, and the custom resources whose operators own claims. */
const HOLDERS: readonly string[] = [
  "PersistentVolume",
  "PersistentVolumeClaim",
  "VolumeSnapshot",
  "VolumeSnapshotContent",
  "EtcdCluster",
  "EtcdLockserver",
  "VitessCluster",
  "VitessCell",
  "VitessKeyspace",
  "VitessShard",
];

/** A Helm release lists only the names of its objects, so a StatefulSet's retention policy cannot be seen. */
const HOLDERS_IN_RELEASE: readonly string[] = [...HOLDERS, "Namespace", "CustomResourceDefinition", "StatefulSet"];

const CLUSTERS: readonly string[] = [
  "aws:eks/cluster:Cluster",
  "aws-native:eks:Cluster",
  "azure:containerservice/kubernetesCluster:KubernetesCluster",
  "azure-native:containerservice:ManagedCluster",
  "digitalocean:index/kubernetesCluster:KubernetesCluster",
  "gcp:container/cluster:Cluster",
];

const MAX_NAMED = 10;

/** Why deleting the resource can delete data. It is empty if nothing of the kind is known. */
export function dataAtStake(urn: string, state: State, update: Update): string[] {
  const { type } = parseUrn(urn);
  if (CLUSTERS.includes(type)) return ["Deleting a cluster deletes every claim in it, whatever volumeRetention says."];
  if (!type.startsWith("kubernetes:")) return [];
  const kind = kindOf(urn);
  if (type === "kubernetes:helm.sh/v3:Release") return ofRelease(urn, state, update);
  if (kind === "Namespace") return ofNamespace(objectsOf(urn, state), update);
  if (kind === "CustomResourceDefinition") {
    return ["Deleting a CustomResourceDefinition deletes every object of its kind, and the claims that those own."];
  }
  if (kind === "StatefulSet" && deletesClaims(state)) {
    return ["Its persistentVolumeClaimRetentionPolicy lets its claims be deleted with it."];
  }
  return HOLDERS.includes(kind) ? [`Deleting this ${kind} can delete the data on its volumes.`] : [];
}

/** The same for an update. */
export function dataAtStakeInUpdate({ urn, oldState, newState }: Step): string[] {
  const { type } = parseUrn(urn);
  if (!type.startsWith("kubernetes:") || kindOf(urn) !== "StatefulSet") return [];
  const [before = 1, after = 1] = [oldState, newState].map((state) => getAt(state?.inputs, "spec.replicas"));
  const mayShrink = typeof before === "number" && typeof after === "number" ? after < before : true;
  const policy = getAt(newState?.inputs, "spec.persistentVolumeClaimRetentionPolicy.whenScaled") ?? "Retain";
  return mayShrink && policy !== "Retain"
    ? ["Its persistentVolumeClaimRetentionPolicy deletes the claims of the replicas that it loses."]
    : [];
}

function ofNamespace(namespaces: readonly string[], { states }: Update): string[] {
  const held = [...states].flatMap(([urn, state]) => {
    if (!tableOf(urn) && !HOLDERS.includes(kindOf(urn))) return [];
    const [namespace, name] = state.id?.split("/") ?? [];
    return name && namespaces.includes(`Namespace ${namespace}`)
      ? [`${tableOf(urn) ? subjectOf(urn, state).type : kindOf(urn)} ${state.id}`]
      : [];
  });
  const known = held.length > 0 ? `It holds ${some(held)}, and may hold more.` : "A preview cannot show all it holds.";
  return [`Deleting a Namespace deletes every claim in it, whatever volumeRetention says. ${known}`];
}

function ofRelease(urn: string, state: State, update: Update): string[] {
  if (!isObject(state.outputs?.resourceNames)) return ["Its objects are not listed, and can include claims."];
  const objects = objectsOf(urn, state);
  const holders = objects.filter((object) => HOLDERS_IN_RELEASE.some((kind) => object.startsWith(`${kind} `)));
  if (holders.length === 0) return [];
  const hasNamespace = holders.some((object) => object.startsWith("Namespace "));
  return [
    `Uninstalling it deletes ${some(holders)}, which can delete the data on volumes.`,
    ...(hasNamespace ? ofNamespace(holders, update) : []),
  ];
}

function deletesClaims({ inputs, outputs }: State): boolean {
  const spec = outputs?.spec ?? inputs?.spec;
  // A spec that is secret as a whole could have any policy, so assume that it deletes claims.
  if (!isObject(spec)) return spec !== undefined;
  return (getAt(spec, "persistentVolumeClaimRetentionPolicy.whenDeleted") ?? "Retain") !== "Retain";
}

function some(objects: readonly string[]): string {
  return someOf(objects.toSorted(), MAX_NAMED);
}
