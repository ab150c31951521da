import { messageOf, Refusal } from "../../core/fault";
import { tokenOn } from "../../core/ownership";
import { proveCreation } from "../../kube/amend";
import { isConflict } from "../../kube/errors";
import { STORAGE_CLASSES, type StorageClassObject } from "../../kube/objects";
import type { Operation } from "../../operation";
import { renderClass } from "./manifest";
import { leaveNote, removeNote } from "./swap-note";

export async function proveReplacement(operation: Operation, live: StorageClassObject): Promise<void> {
  try {
    await proveCreation(operation.api, STORAGE_CLASSES, renderClass(operation, live.metadata));
  } catch (error) {
    if (error instanceof Refusal) error.message += ` The original ${operation.label} is untouched.`;
    throw error;
  }
}

/** Replaces a class under its own name, and puts the original back if that fails. */
export async function swap(operation: Operation, live: StorageClassObject): Promise<StorageClassObject> {
  await proveReplacement(operation, live);
  const noted = await leaveNote(operation, live);
  const replacement = await exchange(operation, live).catch(async (error: unknown) => {
    // The note is only needed while the class is missing.
    if (noted) await removeNoteIfClassExists(operation).catch(() => undefined);
    throw error;
  });
  if (noted) await removeNote(operation);
  return replacement;
}

async function removeNoteIfClassExists(operation: Operation): Promise<void> {
  if (await operation.api.get(STORAGE_CLASSES, operation.target)) await removeNote(operation);
}

async function exchange(operation: Operation, live: StorageClassObject): Promise<StorageClassObject> {
  const { api, label, target, claimant } = operation;
  await api.delete(STORAGE_CLASSES, live);
  try {
    return await api.create(STORAGE_CLASSES, renderClass(operation, live.metadata));
  } catch (error) {
    // The answer may have been lost after the create landed.
    const present = await api.get(STORAGE_CLASSES, target).catch(() => undefined);
    if (present && tokenOn(present) === claimant.token) return present;
    if (present) throw error;
    const { name, labels, annotations, ownerReferences } = live.metadata;
    const original = { ...live, metadata: { name, labels, annotations, ownerReferences } };
    await api.create(STORAGE_CLASSES, original).catch((failure: unknown) => {
      if (isConflict(failure)) throw failure;
      throw new Refusal(
        `${messageOf(error)} The original could not be put back, so ${label} is missing. Run \`pulumi up\` again.`,
      );
    });
    throw new Refusal(`${messageOf(error)} The original ${label} was put back.`);
  }
}
