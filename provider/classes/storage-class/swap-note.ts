// Between the delete and the create of a swap, the labels and annotations that others put on the class exist only in
// this process. A note, in the form of a class that provisions nothing, lets the next update restore them after a
// kill. It needs no right that the swap does not.

import { createHash } from "node:crypto";
import { isAdoption, MARK_PREFIX, marksOf, standingOf } from "../../core/ownership";
import { ApiError } from "../../kube/errors";
import { STORAGE_CLASSES, type StorageClassObject } from "../../kube/objects";
import { removeObject } from "../../kube/remove";
import type { Operation } from "../../operation";
import { equal, filterEntries } from "../../util/json";
import { catalog } from "./catalog";
import { renderClass, type Tags } from "./manifest";

const TAGS_MARK = `${MARK_PREFIX}carried`;

function noteName({ target }: Operation): string {
  return `kube-storage-swap-${createHash("sha256").update(target.name).digest("hex").slice(0, 16)}`;
}

/** Writes the note if there is anything to carry, and says whether there was. */
export async function leaveNote(operation: Operation, live: StorageClassObject): Promise<boolean> {
  const ours = renderClass(operation).metadata;
  const all = renderClass(operation, live.metadata).metadata;
  const carried = (map: keyof Tags): Tags[keyof Tags] =>
    filterEntries(all[map], (key) => !Object.hasOwn(ours[map] ?? {}, key));
  const tags = { labels: carried("labels"), annotations: carried("annotations") };
  if (equal(tags, { labels: {}, annotations: {} })) return false;
  await removeNote(operation);
  const annotations = { ...marksOf(operation.claimant), [TAGS_MARK]: JSON.stringify(tags) };
  const note = { metadata: { name: noteName(operation), annotations }, provisioner: `${MARK_PREFIX}swap-note` };
  await operation.api.create(STORAGE_CLASSES, note).catch(ignoreRefusal);
  return true;
}

/** What a killed swap was carrying. */
export async function readNote(operation: Operation): Promise<Tags | undefined> {
  const note = (await catalog(operation))?.get(noteName(operation));
  if (!note || isAdoption(standingOf(note, operation.claimant))) return undefined;
  return JSON.parse(note.metadata.annotations?.[TAGS_MARK] ?? "{}") as Tags;
}

export async function removeNote(operation: Operation): Promise<void> {
  const { api } = operation;
  const note = await api.get(STORAGE_CLASSES, { name: noteName(operation) }).catch(ignoreRefusal);
  const onlyIf = ({ metadata }: StorageClassObject): boolean => metadata.annotations?.[TAGS_MARK] !== undefined;
  if (note) await removeObject(api, STORAGE_CLASSES, note, { onlyIf });
}

/** A policy or a narrow role may refuse the note. The swap is still worth doing without it. */
function ignoreRefusal(error: unknown): undefined {
  if (error instanceof ApiError && error.status < 500 && error.status !== 429) return undefined;
  throw error;
}
