// Whether the cluster can make the volumes, asked before anything is written.

import { defaultClasses } from "../classes/storage-class/default-class";
import { declaresDefault } from "../classes/storage-class/findings";
import { objectName } from "../core/common-fields";
import type { Values } from "../core/field";
import { raise, type Stage } from "../etcd/stage";
import { namesOf } from "../etcd/survey";
import { ifPermitted } from "../kube/errors";
import { type Claim, type ClaimSpec, NODES, STORAGE_CLASSES, type StorageClassObject, VOLUMES } from "../kube/objects";
import { waitUntil } from "../kube/wait";
import type { Operation } from "../operation";
import { UNKNOWN } from "../util/json";
import { bytesOf } from "../util/quantity";
import { listed, quoted } from "../util/wording";
import { isBound, requestOf } from "./claims";
import { zonesOf } from "./zones";

/** How long to wait for a class that this update writes, when the program has no dependency on it. */
const PLANNED_CLASS_MS = 20_000;

/** The live classes, once those that this update has planned satisfy `suffices`. Undefined if there is nothing to judge. */
async function classesToJudge(
  operation: Operation,
  stage: Stage,
  planned: boolean,
  suffices: (classes: StorageClassObject[]) => boolean,
): Promise<StorageClassObject[] | undefined> {
  if (planned && stage === "plan") return undefined;
  let classes: StorageClassObject[] | undefined;
  await waitUntil(planned ? Math.min(Date.now() + PLANNED_CLASS_MS, operation.deadline) : 0, async () => {
    classes = await ifPermitted(operation.api.list(STORAGE_CLASSES));
    return !classes || suffices(classes);
  });
  if (!classes)
    operation.log.warn(
      `${operation.label}: its storage was not checked, which needs the right to list storageclasses.`,
    );
  return classes;
}

export async function defaultClassName({ api }: Operation): Promise<string | undefined> {
  return defaultClasses((await ifPermitted(api.list(STORAGE_CLASSES))) ?? [])[0]?.metadata.name;
}

export async function checkProvisioning(
  operation: Operation,
  asked: ClaimSpec,
  needed: number,
  stage: Stage,
): Promise<void> {
  const { label } = operation;
  const name = asked.storageClassName;
  if (name === "" || name === UNKNOWN || asked.volumeName || asked.selector) return;
  const planned = operation
    .plannedClasses()
    .findLast((values) => (name === undefined ? declaresDefault(values) : objectName(values).name === name));
  const pick = (classes: StorageClassObject[]): StorageClassObject | undefined =>
    name === undefined ? defaultClasses(classes)[0] : classes.find(({ metadata }) => metadata.name === name);
  const classes = await classesToJudge(operation, stage, planned !== undefined, (live) => pick(live) !== undefined);
  const chosen = planned ?? (classes && pick(classes));
  if (chosen) await checkZones(operation, chosen);
  if (!classes || pick(classes) || (await countStaticVolumes(operation, asked)) >= needed) return;
  const names = namesOf(classes).map(quoted);
  const available = names.length > 0 ? `The cluster has ${listed(names)}.` : "The cluster has no StorageClass.";
  const problem =
    name === undefined
      ? `${label} names no StorageClass and the cluster has no default, so its claims would stay Pending. ${available} Set storageClassName, or make a class the default. For static volumes, set it to "".`
      : `${label} asks for the StorageClass ${quoted(name)}, which does not exist, so its claims would stay Pending. ${available} Create it, or name another.`;
  raise(operation, stage, problem);
}

/** The free volumes that could serve a claim. They may carry the name of a class that does not exist. */
async function countStaticVolumes({ api, target }: Operation, asked: ClaimSpec): Promise<number> {
  const volumes = (await ifPermitted(api.list(VOLUMES))) ?? [];
  return volumes.filter(
    ({ spec, status }) =>
      ["Available", "Pending"].includes(status?.phase ?? "Pending") &&
      (spec.claimRef?.namespace ?? target.namespace) === target.namespace &&
      (spec.storageClassName ?? "") === (asked.storageClassName ?? "") &&
      bytesOf(spec.capacity?.storage) >= requestOf(asked),
  ).length;
}

async function checkZones({ api, label, log }: Operation, chosen: Values): Promise<void> {
  if (chosen.volumeBindingMode !== "Immediate") return;
  const zones = zonesOf((await ifPermitted(api.list(NODES))) ?? []);
  if (zones.length < 2) return;
  log.warn(
    `${label} uses the StorageClass ${quoted(objectName(chosen).name)}, whose Immediate binding picks a volume's zone before its pod is scheduled, on a cluster with the zones ${listed(zones)}. Members may share a zone or be unable to run. Use a class with volumeBindingMode WaitForFirstConsumer.`,
  );
}

/** Checks every claim before any one grows. */
export async function checkExpansion(operation: Operation, claims: readonly Claim[], stage: Stage): Promise<void> {
  const cannot = `${operation.label} cannot grow its volumes`;
  const unbound = namesOf(claims.filter((claim) => !isBound(claim)));
  if (unbound.length > 0) {
    return raise(
      operation,
      stage,
      `${cannot}: Kubernetes only resizes bound claims, and ${listed(unbound)} is not bound. Run \`kube-storage doctor\` to see why.`,
    );
  }
  for (const name of new Set(claims.map(({ spec }) => spec.storageClassName))) {
    if (!name) return raise(operation, stage, `${cannot}: its claims have no StorageClass. Keep the size as it was.`);
    const planned = operation.plannedClasses().findLast((values) => objectName(values).name === name);
    const find = (classes: StorageClassObject[]): StorageClassObject | undefined =>
      classes.find(({ metadata }) => metadata.name === name);
    const expands = (classes: StorageClassObject[]): boolean => find(classes)?.allowVolumeExpansion === true;
    const classes = await classesToJudge(operation, stage, Boolean(planned?.allowVolumeExpansion), expands);
    if (!classes || (expands(classes) && planned?.allowVolumeExpansion !== false)) continue;
    const why = find(classes) ? "does not allow expansion. Set" : "no longer exists. Create it again, with";
    raise(
      operation,
      stage,
      `${cannot}: the StorageClass ${quoted(name)} ${why} allowVolumeExpansion: true on it, which works in the same update.`,
    );
  }
}
