import { setTimeout as sleep } from "node:timers/promises";
import { isDeletable, lostMarks, standingOf } from "../../core/ownership";
import { FIELD_MANAGER } from "../../kube/connection";
import { STORAGE_CLASSES, type StorageClassObject } from "../../kube/objects";
import { removeObject } from "../../kube/remove";
import { retryOnConflict } from "../../kube/retry";
import {
  confirm,
  type Inspection,
  type Kind,
  noteLeftAlone,
  type Observation,
  type Operation,
  rehearse,
} from "../../operation";
import { hasUnknown } from "../../util/json";
import { lookUp } from "./catalog";
import { decide } from "./decision";
import { marksDefault } from "./default-class";
import { STORAGE_CLASS } from "./fields";
import { explainChange, explainDefault, explainDeletedDefault, explainRename } from "./findings";
import { observeClass, patchClass, renderClass } from "./manifest";
import { proveReplacement, swap } from "./swap";
import { readNote, removeNote } from "./swap-note";

/** How long a controller that also writes to the class gets to undo a write before it is read back. */
const SETTLE_MS = 300;

export const storageClass: Kind = {
  table: STORAGE_CLASS,
  anchor: STORAGE_CLASSES,
  waitsOnDelete: false,
  inspect,
  inspectMove: explainRename,
  apply,
  observe,
  // Missing from the shared list is not yet gone: that takes the server's NotFound.
  refresh: async (operation) => observationOf(operation, await lookUp(operation)) ?? observe(operation),
  remove,
};

async function inspect(operation: Operation): Promise<Inspection> {
  const { api, label, log } = operation;
  const live = await lookUp(operation);
  const decision = live && decide(operation, live);
  if (operation.preview && !hasUnknown(operation.values)) {
    const judged = await rehearse(operation, async () => {
      if (!live) return api.create(STORAGE_CLASSES, renderClass(operation), { dryRun: true });
      if (decision?.action === "patch")
        return api.patch(STORAGE_CLASSES, live, patchClass(operation, live), { dryRun: true });
      await proveReplacement(operation, live);
      return api.delete(STORAGE_CLASSES, live, { dryRun: true });
    });
    if (!judged && decision?.action === "swap") {
      log.warn(
        `The replacement of ${label} was not tried with a dry run, which needs the right to create and delete. The update tries it before it deletes anything.`,
      );
    }
  }
  if (live && decision) await explainChange(operation, live, decision);
  await explainDefault(operation, live, decision?.action !== "patch");
  return { adopts: decision?.adopts };
}

async function apply(operation: Operation): Promise<Observation> {
  const { api, intent, target } = operation;
  const carried = await readNote(operation);
  const written = await retryOnConflict(async (attempt) => {
    // A create that is wrong about the name being free meets a conflict, so it needs no read of its own.
    const assumeFree = attempt === 0 && intent === "create" && !(await lookUp(operation));
    const live = assumeFree ? undefined : await api.get(STORAGE_CLASSES, target);
    if (!live) return api.create(STORAGE_CLASSES, renderClass(operation, carried));
    if (decide(operation, live).action === "swap") return swap(operation, live);
    return api.patch(STORAGE_CLASSES, live, patchClass(operation, live));
  });
  operation.secured(written.metadata.uid ?? "");
  if (carried) await removeNote(operation);
  if (written.metadata.managedFields?.some(({ manager }) => manager !== FIELD_MANAGER)) await sleep(SETTLE_MS);
  return confirm(operation, await observe(operation));
}

async function observe(operation: Operation): Promise<Observation | undefined> {
  return observationOf(operation, await operation.api.get(STORAGE_CLASSES, operation.target));
}

function observationOf(operation: Operation, live: StorageClassObject | undefined): Observation | undefined {
  if (!live) return undefined;
  const { claimant } = operation;
  // A stranger's UID must not enter state, where it would pass for proof of ownership.
  const uid = standingOf(live, claimant) === "unmarked" ? claimant.stored?.uid : live.metadata.uid;
  const incomplete = live.metadata.deletionTimestamp ? "is being deleted" : lostMarks(live, claimant);
  return { values: observeClass(live, operation), uid: uid ?? "", incomplete };
}

async function remove(operation: Operation): Promise<void> {
  const { api, claimant, deadline } = operation;
  const live = await api.get(STORAGE_CLASSES, operation.target);
  const onlyIf = (object: StorageClassObject): boolean => isDeletable(object, claimant);
  if (live && !onlyIf(live)) return noteLeftAlone(operation, live);
  if (live) await removeObject(api, STORAGE_CLASSES, live, { onlyIf, deadline });
  if (await readNote(operation)) await removeNote(operation);
  if (marksDefault(live?.metadata.annotations)) await explainDeletedDefault(operation);
}
