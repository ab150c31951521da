// Each driver has its own default class. Unlike with StorageClasses, none wins when it has two.

import { objectName } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import { named } from "../../core/objects";
import type { ClusterReader } from "../../core/reader";
import { SNAPSHOT_CLASSES, type SnapshotClassObject } from "../../kube/objects";
import { hasUnknown } from "../../util/json";
import { listed, quoted } from "../../util/wording";
import { catalog } from "../catalog";
import { renderClass } from "../manifest";
import { SNAPSHOT_CLASS, SNAPSHOT_DEFAULT } from "./fields";

const UNLESS = "unless this update also changes that";
const FAIL = "Snapshots of its volumes that name no class will fail.";

export interface Defaults {
  /**
   * The drivers of the other default classes, by name, as they will be once the classes that were checked so far have
   * been written.
   */
  others: Map<string, string>;
  /** The class that a rename deletes. */
  former?: SnapshotClassObject;
}

/** The driver whose default the class is, if any. */
function defaultFor(object: SnapshotClassObject | undefined): string | undefined {
  return SNAPSHOT_DEFAULT.areOn(object?.metadata.annotations) ? object?.driver : undefined;
}

export async function observeDefaults(cluster: ClusterReader, goal: Goal): Promise<Defaults> {
  const classes = await catalog(cluster, SNAPSHOT_CLASSES);
  const others = new Map(classes.filter(defaultFor).map(({ metadata, driver }) => [metadata.name, driver]));
  for (const name of cluster.leaving(SNAPSHOT_CLASS.type)) others.delete(name);
  for (const planned of cluster.planned(SNAPSHOT_CLASS.type)) {
    const { name } = objectName(planned);
    if (SNAPSHOT_DEFAULT.declaredBy(planned) ?? others.has(name)) others.set(name, String(planned.driver));
    else others.delete(name);
  }
  others.delete(goal.target.name);
  const left = goal.retainOnDelete ? undefined : goal.renamedFrom;
  return { others, former: left && named(classes, objectName(left.values).name) };
}

/** These are only warnings, because a class later in the program may still put them right. */
export function explainDefault(goal: Goal, live: SnapshotClassObject | undefined, defaults: Defaults): string[] {
  const { label, intent, values, successor } = goal;
  const { others, former } = defaults;
  if (successor || hasUnknown([values.isDefault ?? null, values.driver ?? null, values.metadata ?? null])) return [];
  const rivals = (driver: string): string[] => [...others].filter(([, one]) => one === driver).map(([name]) => name);
  const willBe =
    intent === "delete"
      ? undefined
      : defaultFor(renderClass<SnapshotClassObject>(SNAPSHOT_DEFAULT, goal, live?.metadata));
  const texts = [former, live].flatMap((object) => {
    const was = defaultFor(object);
    if (!object || !was || was === willBe || rivals(was).length > 0) return [];
    return intent === "delete"
      ? `${label} was the default for the driver ${quoted(was)}, which has no default class left. ${FAIL}`
      : `${SNAPSHOT_CLASS.type} ${quoted(object.metadata.name)} stops being the default for the driver ${quoted(was)}, which leaves it no default class, ${UNLESS}. ${FAIL}`;
  });
  if (!willBe || willBe === defaultFor(live) || rivals(willBe).length === 0) return texts;
  return [
    ...texts,
    `${label} is a second default class for the driver ${quoted(willBe)} beside ${listed(rivals(willBe).map(quoted))}, ${UNLESS}. ${FAIL} Set isDefault: false on all but one.`,
  ];
}
