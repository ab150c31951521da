import { equal, type JsonObject } from "../util/json";
import type { Api } from "./api";
import { isConflict } from "./errors";
import type { ApiType, KubeObject } from "./objects";
import { retryOnConflict } from "./retry";

/** Whether a merge patch changes nothing. */
function isEmptyPatch(patch: JsonObject): boolean {
  return equal({ metadata: {}, spec: {}, ...patch }, { metadata: {}, spec: {} });
}

/** Patches an object that has been read, working the patch out anew after a conflict. Does nothing once it is gone. */
export function amend<T extends KubeObject>(
  api: Api,
  type: ApiType<T>,
  seen: T,
  patchFor: (live: T) => JsonObject,
): Promise<void> {
  return retryOnConflict(async (attempt) => {
    const live = attempt === 0 ? seen : await api.get(type, seen.metadata);
    if (!live || live.metadata.uid !== seen.metadata.uid) return;
    const patch = patchFor(live);
    if (!isEmptyPatch(patch)) await api.patch(type, live, patch);
  });
}

export interface Wanted<T> {
  /** The whole object, for when there is none. */
  create(): KubeObject;
  /** Throws if the live object may not be written. */
  patch(live: T): JsonObject;
}

/** Creates or patches, whichever it takes, and gives the result. */
export function ensure<T extends KubeObject>(
  api: Api,
  type: ApiType<T>,
  wanted: Wanted<T>,
  { dryRun = false } = {},
): Promise<T> {
  return retryOnConflict(async () => {
    const object = wanted.create();
    const live = await api.get(type, object.metadata);
    if (!live) return api.create(type, object, { dryRun });
    const patch = wanted.patch(live);
    return isEmptyPatch(patch) ? live : api.patch(type, live, patch, { dryRun });
  });
}

/** The patch that adds annotations to an object, or none if it has them. */
export function annotationPatch(live: KubeObject, annotations: Record<string, string>): JsonObject {
  const missing = Object.entries(annotations).filter(([key, value]) => live.metadata.annotations?.[key] !== value);
  return missing.length > 0 ? { metadata: { annotations: Object.fromEntries(missing) } } : {};
}

/** Has the server validate and admit a new object. Under a name that is taken, a valid one gets as far as a conflict. */
export async function proveCreation(api: Api, type: ApiType, object: KubeObject): Promise<void> {
  await api.create(type, object, { dryRun: true }).catch((error: unknown) => {
    if (!isConflict(error)) throw error;
  });
}
