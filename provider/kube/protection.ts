// Deleting an object that a finalizer protects while it is in use.

import { labelOf } from "../core/common-fields";
import { messageOf, Refusal } from "../core/fault";
import type { ApiType, KubeObject } from "../core/objects";
import type { Api } from "./api";
import { isConflict } from "./errors";

/** Long enough for kube-controller-manager to elect another leader. */
const PATIENCE_MS = 30_000;

/**
 * Waits for Kubernetes to remove its protection finalizer from an object that has just been deleted. A delete cannot be
 * undone. So if the finalizer stays, this removes it and recreates the object for those who still use it.
 */
export async function awaitRelease(api: Api, type: ApiType, live: KubeObject): Promise<void> {
  const { protection } = type;
  if (!protection) return;
  const isHeld = ({ metadata }: KubeObject): boolean =>
    metadata.uid === live.metadata.uid && (metadata.finalizers ?? []).includes(protection);
  const held = await api.getWhile(type, live.metadata, isHeld, PATIENCE_MS);
  // If there is a second finalizer, removing this one would not free the name.
  if (!held || !isHeld(held) || held.metadata.finalizers?.length !== 1) return;
  await api.patch(type, held, { metadata: { finalizers: null } });
  throw await putBack(
    api,
    type,
    live,
    `Kubernetes did not remove the finalizer ${protection} from ${labelOf(type, live.metadata)}. Either something has just begun to use it, or kube-controller-manager is not running. Run again once that is resolved.`,
  );
}

/** Makes a deleted object again, and gives the error to fail with. */
export async function putBack(api: Api, type: ApiType, live: KubeObject, cause: unknown): Promise<Refusal> {
  const label = labelOf(type, live.metadata);
  const { name, labels, annotations, ownerReferences } = live.metadata;
  try {
    await api.create(type, { ...live, metadata: { name, labels, annotations, ownerReferences } });
    return new Refusal(`${messageOf(cause)} The original ${label} was put back.`);
  } catch (failure) {
    if (isConflict(failure)) throw failure;
    return new Refusal(
      `${messageOf(cause)} The original could not be put back, so ${label} is missing. Run \`pulumi up\` again.`,
    );
  }
}
