import { objectName } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import type { Edit, Impact } from "../../core/impact";
import { type Finding, warning } from "../../core/plan";
import { SNAPSHOT_CLASSES, type SnapshotClassObject } from "../../kube/objects";
import { quoted } from "../../util/wording";
import type { Decision } from "../decision";
import { classDefinition } from "../definition";
import type { ClassKind } from "../kind";
import { type Defaults, explainDefault, observeDefaults } from "./defaults";
import { SNAPSHOT_CLASS, SNAPSHOT_DEFAULT } from "./fields";

export const snapshotKind: ClassKind<SnapshotClassObject, Defaults> = {
  table: SNAPSHOT_CLASS,
  type: SNAPSHOT_CLASSES,
  driverField: "driver",
  noteFields: { deletionPolicy: "Retain" },
  defaultMarks: SNAPSHOT_DEFAULT,
  remedy:
    "Install the CRDs and the snapshot controller of kubernetes-csi/external-snapshotter, version 4 or later, or enable the platform's snapshot add-on.",
  impact,
  observeSurroundings: observeDefaults,
  explain,
};

export const volumeSnapshotClass = classDefinition(snapshotKind);

function explain(
  goal: Goal,
  live: SnapshotClassObject | undefined,
  decision: Decision | undefined,
  defaults: Defaults,
): Finding[] {
  // Users who switch to "Retain" usually want to protect existing snapshots, so warn them that it does not.
  const policy = decision?.changes.find(({ path, unknown }) => path === "deletionPolicy" && !unknown);
  const unreached = `${goal.label}: ${policy?.field.consequence} To change theirs, patch spec.deletionPolicy of each VolumeSnapshotContent.`;
  return [...(policy ? [unreached] : []), ...explainDefault(goal, live, defaults)].map(warning);
}

/** No change to a class reaches the snapshots that were made with it. */
function impact({ applied, wanted, others = [] }: Edit): Impact {
  if (wanted || !applied) return { notes: [] };
  const notes = ["Its snapshots stay, and new snapshots that name it fail."];
  if (!SNAPSHOT_DEFAULT.declaredBy(applied.values)) return { notes };
  const successor = others.find((one) => one.driver === applied.values.driver && SNAPSHOT_DEFAULT.declaredBy(one));
  const outlook = successor
    ? `This update makes ${quoted(objectName(successor).name)} the default.`
    : "Unless that driver has another, snapshots of its volumes that name no class fail.";
  return { notes: [...notes, `It is its driver's default class. ${outlook}`] };
}
