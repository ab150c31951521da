import { movesObject } from "../../core/changes";
import type { Edit, Impact } from "../../core/impact";
import { ATTRIBUTES_CLASSES, type AttributesClassObject } from "../../kube/objects";
import { DefaultMarks } from "../default-marks";
import { classDefinition } from "../definition";
import type { ClassKind } from "../kind";
import { ATTRIBUTES_CLASS } from "./fields";
import { type AttributesSurroundings, explain, observeUsers } from "./findings";

export const attributesKind: ClassKind<AttributesClassObject, AttributesSurroundings> = {
  table: ATTRIBUTES_CLASS,
  type: ATTRIBUTES_CLASSES,
  driverField: "driverName",
  noteFields: { parameters: { note: "true" } },
  defaultMarks: new DefaultMarks([]),
  remedy: "Upgrade the cluster to Kubernetes 1.34 or later, and leave its feature gate VolumeAttributesClass enabled.",
  impact,
  observeSurroundings: observeUsers,
  explain: (goal, _live, decision, surroundings) => explain(goal, decision, surroundings),
};

export const volumeAttributesClass = classDefinition(attributesKind);

/** No change to a class reaches a volume. */
function impact({ applied, wanted, changes, replaces }: Edit): Impact {
  if (applied && !wanted) {
    return {
      notes: ["The delete fails while a claim or a volume uses it. Afterwards, new claims that name it stay Pending."],
    };
  }
  const keepsName = applied && replaces && !movesObject(changes);
  return { notes: keepsName ? ["No existing volume changes. Only a class that nothing uses is replaced."] : [] };
}
