// What a change to a class means, for the preview to say.

import { type Change, describeChanges, withEffect } from "../../core/changes";
import { objectName } from "../../core/common-fields";
import type { Values } from "../../core/field";
import { ifPermitted } from "../../kube/errors";
import { type StorageClassObject, VOLUMES, type Volume } from "../../kube/objects";
import type { Operation } from "../../operation";
import { hasUnknown, type StringMap } from "../../util/json";
import { getAt } from "../../util/path";
import { count, listed, quoted } from "../../util/wording";
import { catalog } from "./catalog";
import type { Decision } from "./decision";
import { DEFAULT_ANNOTATION, defaultClasses, marksDefault } from "./default-class";
import { renderClass } from "./manifest";
import { platformHold } from "./platform";

const UNLESS = "unless this update also changes that";

export async function explainChange(operation: Operation, live: StorageClassObject, decision: Decision): Promise<void> {
  const { label, log, intent } = operation;
  const { adopts, changes } = decision;
  if (adopts) {
    const patched =
      changes.length > 0
        ? `These are patched, from the cluster to the program: ${describeChanges(changes)}.`
        : "It already matches.";
    log[changes.length > 0 ? "warn" : "info"](`${label} exists and is adopted, keeping its UID. ${patched}`);
  } else if (intent === "create" && decision.action === "patch") {
    log.info(`${label} exists from an earlier run of this resource. Nothing immutable differs, so it keeps its UID.`);
  }
  const immutable = withEffect(changes, "replace");
  if (immutable.length > 0 && !adopts) {
    const verb = immutable.every((change) => change.unknown) ? "may be" : "is";
    const volumes = await volumesKeep(operation, live.metadata.name, keptSetting(immutable));
    log.warn(
      `${label} ${verb} replaced, because Kubernetes cannot change ${describeChanges(immutable)} in place. ${volumes}`,
    );
  }
  const remounts = changes.find(({ path }) => path === "mountOptions");
  if (remounts) {
    const volumes = await volumesKeep(operation, live.metadata.name, "mount options");
    log.warn(`${label}: ${remounts.field.consequence} ${volumes}`);
  }
  const hold = platformHold(live);
  if (hold && (adopts || changes.length > 0)) {
    log.warn(
      `${label} is marked ${hold.sign}, which means that the platform ${hold.behaviour}. A class under another name is safe from that.`,
    );
  }
}

export async function explainRename(operation: Operation, old: Values): Promise<void> {
  const { name } = objectName(old);
  const volumes = await volumesKeep(operation, name, "class name");
  operation.log.warn(
    `${operation.label} replaces ${quoted(name)}, because a name cannot change. Claims of the old class keep working but can no longer grow. ${volumes}`,
  );
  if (operation.retainOnDelete) return;
  leaving(operation).add(name);
  const wasDefault = marksDefault((await catalog(operation))?.get(name)?.metadata.annotations);
  if (!wasDefault || declaresDefault(operation.values) || hasUnknown(operation.values)) return;
  if ((await otherDefaults(operation))?.length === 0) warnNoDefault(operation, `StorageClass ${quoted(name)}`);
}

function keptSetting(changes: readonly Change[]): string {
  return changes.every(({ path }) => path === "reclaimPolicy") ? "reclaim policy" : "settings";
}

async function volumesKeep({ api, shared }: Operation, className: string, setting: string): Promise<string> {
  const volumes = await shared<Promise<Volume[] | undefined>>("volumes", () => ifPermitted(api.list(VOLUMES)));
  if (!volumes)
    return `Existing volumes keep the old ${setting}; counting them needs the right to list persistentvolumes.`;
  const amount = volumes.filter((volume) => volume.spec.storageClassName === className).length;
  if (amount === 0) return "It has no existing volumes.";
  return `${count(amount, "existing volume keeps", "existing volumes keep")} the old ${setting}.`;
}

/** Only ever warns: a class later in the program may still settle it. */
export async function explainDefault(
  operation: Operation,
  live: StorageClassObject | undefined,
  isNew: boolean,
): Promise<void> {
  const { label, log, values, target } = operation;
  if (hasUnknown({ isDefault: values.isDefault, annotations: getAt(values, "metadata.annotations") })) return;
  const wanted = renderClass(operation, live?.metadata);
  const was = marksDefault(live?.metadata.annotations);
  const willBe = marksDefault(wanted.metadata.annotations);
  if (was === willBe && !(willBe && isNew)) return;
  const others = await otherDefaults(operation);
  if (!others) return;
  if (!willBe && others.length === 0) warnNoDefault(operation, label);
  if (willBe && others.length > 0) {
    const creationTimestamp = isNew ? new Date().toISOString() : live?.metadata.creationTimestamp;
    const [winner] = defaultClasses([...others, { metadata: { ...wanted.metadata, creationTimestamp } }]);
    const names = listed(others.map(({ metadata }) => quoted(metadata.name)));
    log.warn(
      `${label} is a second default class beside ${names}, ${UNLESS}. The newest wins, which is ${quoted(winner?.metadata.name ?? target.name)}; before Kubernetes 1.26, claims that name no class are refused. Set isDefault: false on all but one.`,
    );
  }
}

function warnNoDefault({ log }: Operation, label: string): void {
  log.warn(
    `${label} stops being the default, which leaves no default class, ${UNLESS}. Claims that name no class will stay Pending.`,
  );
}

export async function explainDeletedDefault(operation: Operation): Promise<void> {
  leaving(operation).add(operation.target.name);
  if ((await otherDefaults(operation))?.length !== 0) return;
  operation.log.warn(
    `${operation.label} was the default, and no default class is left. Claims that name no class will stay Pending.`,
  );
}

/** Whether declared values make a class the default. Undefined where they leave it to others. */
export function declaresDefault(values: Values): boolean | undefined {
  if (typeof values.isDefault === "boolean") return values.isDefault;
  return marksDefault(getAt(values, "metadata.annotations") as StringMap | undefined) || undefined;
}

/** The classes that this run renames or deletes. The shared list may still show them. */
function leaving({ shared }: Operation): Set<string> {
  return shared("leaving", () => new Set());
}

/** The other default classes, as they will be once the classes checked so far have been written. */
async function otherDefaults(operation: Operation): Promise<Pick<StorageClassObject, "metadata">[] | undefined> {
  const live = await catalog(operation);
  if (!live) return undefined;
  const defaults = new Map(defaultClasses([...live.values()]).map(({ metadata }) => [metadata.name, metadata]));
  for (const name of leaving(operation)) defaults.delete(name);
  for (const values of operation.plannedClasses()) {
    const { name } = objectName(values);
    const creationTimestamp = live.get(name)?.metadata.creationTimestamp ?? new Date().toISOString();
    const declared = declaresDefault(values);
    if (declared) defaults.set(name, { name, creationTimestamp, annotations: { [DEFAULT_ANNOTATION]: "true" } });
    else if (declared === false) defaults.delete(name);
  }
  defaults.delete(operation.target.name);
  return [...defaults.values()].map((metadata) => ({ metadata }));
}
