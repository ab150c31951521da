// What a change to a class means for its volumes and for claims that name no class.

import { type Change, describeChanges, withEffect } from "../../core/changes";
import { objectName } from "../../core/common-fields";
import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import { type Finding, warning } from "../../core/plan";
import type { StorageClassObject } from "../../kube/objects";
import { hasUnknown } from "../../util/json";
import { getAt } from "../../util/path";
import { count, listed, quoted } from "../../util/wording";
import type { Decision } from "../decision";
import { renderClass } from "../manifest";
import { DEFAULT_MARKS, defaultClasses } from "./default-class";
import { platformHold } from "./platform";
import { explainRetirement } from "./retirement";
import type { ClassSurroundings } from "./surroundings";
import { reachesVolumes } from "./volume-changes";
import { ONLY_NEW_VOLUMES } from "./volume-findings";

const UNLESS = "unless this update also changes that";
const STAY_PENDING = "Claims that name no class will stay Pending.";

export function explain(
  goal: Goal,
  live: StorageClassObject | undefined,
  decision: Decision | undefined,
  around: ClassSurroundings,
): Finding[] {
  const retiring = explainRetirement(goal, around.retirement);
  if (goal.intent === "delete") {
    const wasLast = DEFAULT_MARKS.areOn(live?.metadata.annotations) && around.otherDefaults?.length === 0;
    const noneLeft = warning(`${goal.label} was the default, and no default class is left. ${STAY_PENDING}`);
    return wasLast ? [...retiring, noneLeft] : retiring;
  }
  const texts = [
    ...explainRename(goal, around),
    ...(live && decision ? explainChange(goal, live, decision, around) : []),
    ...explainDefault(goal, live, decision?.action !== "patch", around),
  ];
  return [...retiring, ...texts.map(warning)];
}

function explainChange(
  { label, values }: Goal,
  live: StorageClassObject,
  { adopts, changes }: Decision,
  around: ClassSurroundings,
): string[] {
  const texts: string[] = [];
  const immutable = withEffect(changes, "replace");
  if (immutable.length > 0) {
    const verb = immutable.every((change) => change.unknown) ? "may be" : "is";
    const kept = keptSettings(immutable, values);
    const replaced = `${label} ${verb} replaced, because Kubernetes cannot change ${describeChanges(immutable)} in place.`;
    texts.push(kept ? `${replaced} ${volumesKeep(around, live.metadata.name, kept)}` : replaced);
  }
  const remounts = changes.some(({ path }) => path === "mountOptions");
  if (remounts && !reachesVolumes(values))
    texts.push(`${label}: ${ONLY_NEW_VOLUMES} ${volumesKeep(around, live.metadata.name, "mount options")}`);
  const hold = platformHold(live);
  if (hold && (adopts || changes.length > 0)) {
    texts.push(
      `${label} is marked ${hold.sign}, which means that the platform ${hold.behaviour}. A class under another name is safe from that.`,
    );
  }
  return texts;
}

/** The changed settings that existing volumes do not get. A volume has no binding mode. */
function keptSettings(immutable: readonly Change[], values: Values): string {
  const changed = (path: string): boolean => immutable.some(({ field }) => field.path === path);
  const keepsPolicy = changed("reclaimPolicy") && (!reachesVolumes(values) || changed("provisioner"));
  return listed([...["provisioner", "parameters"].filter(changed), ...(keepsPolicy ? ["reclaim policy"] : [])]);
}

function explainRename({ label, renamedFrom, values, retainOnDelete }: Goal, around: ClassSurroundings): string[] {
  if (!renamedFrom) return [];
  const { name } = objectName(renamedFrom.values);
  const endsDefault =
    around.formerIsDefault && !retainOnDelete && !DEFAULT_MARKS.declaredBy(values) && !hasUnknown(values);
  return [
    `${label} replaces ${quoted(name)}, because a name cannot change. Claims of the old class keep working but can no longer grow. ${volumesKeep(around, name, "class name")}`,
    ...(endsDefault && around.otherDefaults?.length === 0 ? [noDefaultLeft(`StorageClass ${quoted(name)}`)] : []),
  ];
}

function volumesKeep({ volumes }: ClassSurroundings, className: string, setting: string): string {
  const amount = volumes.filter((volume) => volume.spec.storageClassName === className).length;
  if (amount === 0) return "It has no existing volumes.";
  return `${count(amount, "existing volume keeps", "existing volumes keep")} the old ${setting}.`;
}

/** These are only warnings, because a class later in the program may still put them right. */
function explainDefault(
  goal: Goal,
  live: StorageClassObject | undefined,
  isNew: boolean,
  { otherDefaults, now }: ClassSurroundings,
): string[] {
  const { label, values, target } = goal;
  if (!otherDefaults || hasUnknown([values.isDefault ?? null, getAt(values, "metadata.annotations") ?? null]))
    return [];
  const wanted = renderClass(DEFAULT_MARKS, goal, live?.metadata);
  const was = DEFAULT_MARKS.areOn(live?.metadata.annotations);
  const willBe = DEFAULT_MARKS.areOn(wanted.metadata.annotations);
  if (was === willBe && !(willBe && isNew)) return [];
  if (otherDefaults.length === 0) return willBe ? [] : [noDefaultLeft(label)];
  if (!willBe) return [];
  const creationTimestamp = isNew ? now : live?.metadata.creationTimestamp;
  const [winner] = defaultClasses([...otherDefaults, { metadata: { ...wanted.metadata, creationTimestamp } }]);
  const names = listed(otherDefaults.map(({ metadata }) => quoted(metadata.name)));
  return [
    `${label} is a second default class beside ${names}, ${UNLESS}. The newest wins, which is ${quoted(winner?.metadata.name ?? target.name)}; before Kubernetes 1.26, claims that name no class are refused. Set isDefault: false on all but one.`,
  ];
}

function noDefaultLeft(label: string): string {
  return `${label} stops being the default, which leaves no default class, ${UNLESS}. ${STAY_PENDING}`;
}
