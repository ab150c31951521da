import { movesObject } from "../../core/changes";
import type { Edit, Impact } from "../../core/impact";
import { MARK_PREFIX } from "../../core/ownership";
import { ATTRIBUTES_CLASSES, type AttributesClassObject } from "../../kube/objects";
import { classDefinition } from "../definition";
import { classManifest } from "../manifest";
import { ATTRIBUTES_CLASS, ATTRIBUTES_REMEDY } from "./fields";
import { type AttributesSurroundings, explain, observeUsers } from "./findings";

const manifest = classManifest<AttributesClassObject>(ATTRIBUTES_CLASS);

export const volumeAttributesClass = classDefinition<AttributesClassObject, AttributesSurroundings>({
  table: ATTRIBUTES_CLASS,
  type: ATTRIBUTES_CLASSES,
  inertFields: { driverName: `${MARK_PREFIX}swap-note`, parameters: { note: "true" } },
  remedy: ATTRIBUTES_REMEDY,
  ...manifest,
  impact,
  observeSurroundings: (cluster, goal, live) => observeUsers(cluster, goal, live && manifest.read(goal, live)),
  explain: (goal, _live, decision, surroundings) => explain(goal, decision, surroundings),
});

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
