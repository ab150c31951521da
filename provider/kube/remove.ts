import { Refusal } from "../core/fault";
import { listed } from "../util/wording";
import { type Api, labelOf } from "./api";
import type { ApiType, KubeObject } from "./objects";
import { retryOnConflict } from "./retry";
import { waitUntil } from "./wait";

export interface Removal<T> {
  /** Asked again whenever the object has changed since it was last read. */
  onlyIf(live: T): boolean;
  orphan?: boolean;
  /** Wait until then for the object to be gone. */
  deadline?: number;
}

/** Deletes an object that has been read, for as long as it is the same object and still qualifies. */
export async function removeObject<T extends KubeObject>(
  api: Api,
  type: ApiType<T>,
  seen: T,
  { onlyIf, orphan, deadline }: Removal<T>,
): Promise<void> {
  const reread = async (): Promise<T | undefined> => {
    const live = await api.get(type, seen.metadata);
    return live?.metadata.uid === seen.metadata.uid ? live : undefined;
  };
  const settled = await retryOnConflict(async (attempt) => {
    const live = attempt === 0 ? seen : await reread();
    return !live || !onlyIf(live) || api.delete(type, live, { orphan });
  });
  if (settled || deadline === undefined || (await waitUntil(deadline, async () => !(await reread())))) return;
  const finalizers = listed((await reread())?.metadata.finalizers ?? []);
  throw new Refusal(
    `${labelOf(type, seen.metadata)} was not gone in time${finalizers && `: it waits for the finalizer ${finalizers}`}. Run again once that is resolved, or raise customTimeouts.`,
  );
}
