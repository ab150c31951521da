import { objectName } from "../../core/common-fields";
import type { Edit, Impact } from "../../core/impact";
import { MARK_PREFIX } from "../../core/ownership";
import { STORAGE_CLASSES } from "../../kube/objects";
import { quoted } from "../../util/wording";
import { classDefinition } from "../definition";
import { DEFAULT_MARKS } from "./default-class";
import { withExistingVolumes } from "./existing-volumes";
import { STORAGE_CLASS, STORAGE_MANIFEST } from "./fields";
import { explain } from "./findings";
import { observeSurroundings } from "./surroundings";
import { volumesImpact } from "./volume-findings";

export const storageClass = withExistingVolumes(
  classDefinition({
    table: STORAGE_CLASS,
    type: STORAGE_CLASSES,
    inertFields: { provisioner: `${MARK_PREFIX}swap-note` },
    ...STORAGE_MANIFEST,
    impact,
    observeSurroundings,
    explain,
  }),
);

function impact(edit: Edit): Impact {
  const { applied, wanted, others = [] } = edit;
  if (wanted || !applied) return volumesImpact(edit);
  const notes = [
    applied.values.refuseDeleteInUse === true
      ? "It has refuseDeleteInUse, so the update fails if a claim still names it."
      : "Its claims keep working but can no longer grow, and new claims that name it stay Pending.",
  ];
  if (!DEFAULT_MARKS.declaredBy(applied.values)) return { notes };
  const successor = others.find((one) => DEFAULT_MARKS.declaredBy(one));
  const outlook = successor
    ? `This update makes ${quoted(objectName(successor).name)} the default.`
    : "Unless the cluster has another, claims that name no class stay Pending.";
  return { notes: [...notes, `It is the default class. ${outlook}`] };
}
