// Whether the cluster can make the volumes, asked before anything is written.

import { DEFAULT_MARKS, defaultClasses } from "../classes/storage-class/default-class";
import { objectName } from "../core/common-fields";
import type { Values } from "../core/field";
import type { Goal } from "../core/goal";
import { type KubeObject, namesOf } from "../core/objects";
import { type Finding, obstacle, warning } from "../core/plan";
import type { ClaimSpec, StorageClassObject } from "../kube/objects";
import { hasUnknown, UNKNOWN } from "../util/json";
import { bytesOf } from "../util/quantity";
import { listed, quoted, suggestion } from "../util/wording";
import { requestOf } from "./claims";
import { ATTRIBUTES_CLASS } from "./fields";
import type { Storage } from "./surroundings";

/** The class that a claim gets. */
export function classFor(
  { storageClassName }: ClaimSpec,
  classes: readonly StorageClassObject[] = [],
): StorageClassObject | undefined {
  if (storageClassName === undefined) return defaultClasses(classes)[0];
  return classes.find(({ metadata }) => metadata.name === storageClassName);
}

export function checkProvisioning(goal: Goal, asked: ClaimSpec, needed: number, storage: Storage): Finding[] {
  const { label } = goal;
  const { classes = [], plannedClasses } = storage;
  const name = asked.storageClassName;
  if (needed === 0 || name === "" || name === UNKNOWN || asked.volumeName || asked.selector) return [];
  const planned = plannedClasses.findLast((values) =>
    name === undefined ? DEFAULT_MARKS.declaredBy(values) : objectName(values).name === name,
  );
  const live = classFor(asked, classes);
  const zones = checkZones(goal, planned ?? live, storage);
  if (live || countStaticVolumes(goal, asked, storage) >= needed) return zones;
  const names = namesOf(classes).map(quoted);
  const available = names.length > 0 ? `The cluster has ${listed(names)}.` : "The cluster has no StorageClass.";
  const problem =
    name === undefined
      ? `${label} names no StorageClass and the cluster has no default, so its claims would stay Pending. ${available} Set storageClassName, or make a class the default. For static volumes, set it to "".`
      : `${label} asks for the StorageClass ${quoted(name)}, which does not exist, so its claims would stay Pending. ${available} Create it, or name another.`;
  return [...zones, obstacle(problem, planned !== undefined)];
}

/** The free volumes that could serve a claim. They may carry the name of a class that does not exist. */
function countStaticVolumes({ target }: Goal, asked: ClaimSpec, { volumes = [] }: Storage): number {
  return volumes.filter(
    ({ spec, status }) =>
      ["Available", "Pending"].includes(status?.phase ?? "Pending") &&
      (spec.claimRef?.namespace ?? target.namespace) === target.namespace &&
      (spec.storageClassName ?? "") === (asked.storageClassName ?? "") &&
      bytesOf(spec.capacity?.storage) >= requestOf(asked),
  ).length;
}

function checkZones({ label }: Goal, chosen: Values | undefined, { nodes = [] }: Storage): Finding[] {
  const zones = zonesOf(nodes);
  if (chosen?.volumeBindingMode !== "Immediate" || zones.length < 2) return [];
  return [
    warning(
      `${label} uses the StorageClass ${quoted(objectName(chosen).name)}, whose Immediate binding picks a volume's zone before its pod is scheduled, on a cluster with the zones ${listed(zones)}. Members may share a zone or be unable to run. Use a class with volumeBindingMode WaitForFirstConsumer.`,
    ),
  ];
}

/** Finds nothing where the cluster does not serve these classes. The driver then has the last word. */
export function checkAttributesClass({ label }: Goal, asked: ClaimSpec, storage: Storage): Finding[] {
  const { attributesClasses, plannedAttributesClasses = [], classes } = storage;
  const name = asked[ATTRIBUTES_CLASS];
  if (!name || hasUnknown(name) || !attributesClasses) return [];
  const asks = `${label} asks for the VolumeAttributesClass ${quoted(name)}`;
  const isPlanned = plannedAttributesClasses.some((values) => objectName(values).name === name);
  const live = attributesClasses.find(({ metadata }) => metadata.name === name);
  if (!live) {
    const hint = suggestion(name, namesOf(attributesClasses));
    return [obstacle(`${asks}, which does not exist.${hint} Create it, or name another.`, isPlanned)];
  }
  const provisioner = classFor(asked, classes)?.provisioner;
  // An in-tree provisioner is served by a CSI driver of another name.
  if (!provisioner || provisioner.startsWith("kubernetes.io/") || provisioner === live.driverName) return [];
  return [
    obstacle(
      `${asks}, which is for the driver ${quoted(live.driverName)}, but its volumes come from ${quoted(provisioner)}. New claims would stay Pending. Name a class of that driver.`,
      isPlanned,
    ),
  ];
}

/** The current label, then the deprecated one. */
const ZONE_LABELS: readonly string[] = ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"];

export function zoneOf(node: KubeObject): string | undefined {
  return ZONE_LABELS.map((label) => node.metadata.labels?.[label]).find(Boolean);
}

export function zonesOf(nodes: readonly KubeObject[]): string[] {
  return [...new Set(nodes.flatMap((node) => zoneOf(node) ?? []))].sort();
}
