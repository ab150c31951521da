import { objectName } from "../../core/common-fields";
import type { Edit, Impact } from "../../core/impact";
import { STORAGE_CLASSES, type StorageClassObject } from "../../kube/objects";
import { quoted } from "../../util/wording";
import { classDefinition } from "../definition";
import type { ClassKind } from "../kind";
import { DEFAULT_MARKS } from "./default-class";
import { withExistingVolumes } from "./existing-volumes";
import { STORAGE_CLASS } from "./fields";
import { explain } from "./findings";
import { describeDelete, withUsersNoted } from "./retirement";
import { type ClassSurroundings, observeSurroundings } from "./surroundings";
import { volumesImpact } from "./volume-findings";

export const storageKind: ClassKind<StorageClassObject, ClassSurroundings> = {
  table: STORAGE_CLASS,
  type: STORAGE_CLASSES,
  driverField: "provisioner",
  defaultMarks: DEFAULT_MARKS,
  impact,
  observeSurroundings,
  explain,
};

export const storageClass = withUsersNoted(withExistingVolumes(classDefinition(storageKind)));

function impact(edit: Edit): Impact {
  const { applied, wanted, others = [] } = edit;
  if (wanted || !applied) return volumesImpact(edit);
  const notes = [describeDelete(edit)];
  if (!DEFAULT_MARKS.declaredBy(applied.values)) return { notes };
  const successor = others.find((one) => DEFAULT_MARKS.declaredBy(one));
  const outlook = successor
    ? `This update makes ${quoted(objectName(successor).name)} the default.`
    : "Unless the cluster has another, claims that name no class stay Pending.";
  return { notes: [...notes, `It is the default class. ${outlook}`] };
}
