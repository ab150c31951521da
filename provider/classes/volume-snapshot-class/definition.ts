import { objectName } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import type { Edit, Impact } from "../../core/impact";
import { MARK_PREFIX } from "../../core/ownership";
import { type Finding, warning } from "../../core/plan";
import { SNAPSHOT_CLASSES, type SnapshotClassObject } from "../../kube/objects";
import { quoted } from "../../util/wording";
import type { Decision } from "../decision";
import { classDefinition } from "../definition";
import { classManifest } from "../manifest";
import { type Defaults, explainDefault, observeDefaults } from "./defaults";
import { SNAPSHOT_CLASS, SNAPSHOT_DEFAULT, SNAPSHOT_REMEDY } from "./fields";

const manifest = classManifest<SnapshotClassObject>(SNAPSHOT_CLASS, SNAPSHOT_DEFAULT);

export const volumeSnapshotClass = classDefinition({
  table: SNAPSHOT_CLASS,
  type: SNAPSHOT_CLASSES,
  inertFields: { driver: `${MARK_PREFIX}swap-note`, deletionPolicy: "Retain" },
  remedy: SNAPSHOT_REMEDY,
  ...manifest,
  impact,
  observeSurroundings: observeDefaults,
  explain,
});

function explain(
  goal: Goal,
  live: SnapshotClassObject | undefined,
  decision: Decision | undefined,
  defaults: Defaults,
): Finding[] {
  const wanted = goal.intent === "delete" ? undefined : manifest.render(goal, live?.metadata);
  // Users who switch to "Retain" usually want to protect existing snapshots, so warn them that it does not.
  const policy = decision?.changes.find(({ path, unknown }) => path === "deletionPolicy" && !unknown);
  const unreached = `${goal.label}: ${policy?.field.consequence} To change theirs, patch spec.deletionPolicy of each VolumeSnapshotContent.`;
  return [...(policy ? [unreached] : []), ...explainDefault(goal, live, wanted, defaults)].map(warning);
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
