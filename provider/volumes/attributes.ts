// Whether the attributes class that the claims are to get exists, asked before anything is written.

import { objectName } from "../core/common-fields";
import type { Goal } from "../core/goal";
import { namesOf } from "../core/objects";
import { type Finding, obstacle } from "../core/plan";
import type { ClaimSpec } from "../kube/objects";
import { hasUnknown } from "../util/json";
import { quoted, suggestion } from "../util/wording";
import { ATTRIBUTES_CLASS } from "./fields";
import { classFor } from "./provisioning";
import type { Storage } from "./surroundings";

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
