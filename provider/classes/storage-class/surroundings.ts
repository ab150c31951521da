import { type Change, withEffect } from "../../core/changes";
import { objectName } from "../../core/common-fields";
import type { Goal } from "../../core/goal";
import { type KubeObject, named } from "../../core/objects";
import type { ClusterReader } from "../../core/reader";
import { STORAGE_CLASSES, type StorageClassObject, VOLUMES, type Volume } from "../../kube/objects";
import { catalog } from "../catalog";
import { DEFAULT_ANNOTATION, DEFAULT_MARKS, defaultClasses } from "./default-class";
import { promotedIn, stopsBeingDefault } from "./foresight";
import { observeRetirement, type Retirement } from "./retirement";

/** Each part is empty or undefined where the change does not need it. */
export interface ClassSurroundings {
  now: string;
  volumes: Volume[];
  retirement?: Retirement;
  /** The other default classes, as they will be after this update, as far as that is known by now. */
  otherDefaults?: KubeObject[];
  /** Whether the class that a rename leaves behind is a default. */
  formerIsDefault?: boolean;
}

export async function observeSurroundings(
  cluster: ClusterReader,
  goal: Goal,
  live: StorageClassObject | undefined,
  changes: Change[],
): Promise<ClassSurroundings> {
  const { table, values, renamedFrom, target } = goal;
  const now = new Date(cluster.now()).toISOString();
  const touchesVolumes =
    renamedFrom || withEffect(changes, "replace").length > 0 || changes.some(({ path }) => path === "mountOptions");
  const volumes = touchesVolumes ? await catalog(cluster, VOLUMES) : [];
  const retirement = await observeRetirement(cluster, goal, live);

  const touchesDefault =
    renamedFrom || DEFAULT_MARKS.declaredBy(values) || DEFAULT_MARKS.areOn(live?.metadata.annotations);
  if (!touchesDefault) return { now, volumes, retirement };
  const classes = await catalog(cluster, STORAGE_CLASSES);
  const defaults = new Map(defaultClasses(classes).map(({ metadata }) => [metadata.name, metadata]));
  const formerIsDefault = renamedFrom && defaults.has(objectName(renamedFrom.values).name);
  for (const name of cluster.leaving(table.type)) defaults.delete(name);
  for (const other of defaultClasses(classes)) {
    if (stopsBeingDefault(cluster.foresight, other, goal.owner)) defaults.delete(other.metadata.name);
  }
  // Of two new defaults, the later one warns, because only it knows which is the newer.
  const successors = DEFAULT_MARKS.declaredBy(values) ? [] : promotedIn(cluster.foresight);
  const toCome = successors.map((name) => ({ metadata: { name }, isDefault: true }));
  for (const planned of [...toCome, ...cluster.planned(table.type)]) {
    const { name } = objectName(planned);
    const creationTimestamp = named(classes, name)?.metadata.creationTimestamp ?? now;
    const declared = DEFAULT_MARKS.declaredBy(planned);
    if (declared) defaults.set(name, { name, creationTimestamp, annotations: { [DEFAULT_ANNOTATION]: "true" } });
    else if (declared === false) defaults.delete(name);
  }
  defaults.delete(target.name);
  return {
    now,
    volumes,
    retirement,
    formerIsDefault,
    otherDefaults: [...defaults.values()].map((metadata) => ({ metadata })),
  };
}
