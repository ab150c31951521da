import { ifPermitted } from "../../kube/errors";
import { STORAGE_CLASSES, type StorageClassObject } from "../../kube/objects";
import type { Operation } from "../../operation";

type Catalog = Map<string, StorageClassObject>;

/** Long enough for hundreds of classes to share a list, and short enough for a slow update to see the present. */
const MAX_AGE_MS = 15_000;

/** The cluster's classes, from a list that the run shares. Undefined without the right to list. Never the basis of a write. */
export function catalog({ api, shared }: Operation): Promise<Catalog | undefined> {
  const cache = shared<{ at: number; classes?: Promise<Catalog | undefined> }>("classes", () => ({ at: 0 }));
  if (!cache.classes || Date.now() - cache.at > MAX_AGE_MS) {
    cache.at = Date.now();
    cache.classes = ifPermitted(api.list(STORAGE_CLASSES)).then(
      (classes) => classes && new Map(classes.map((item) => [item.metadata.name, item])),
    );
  }
  return cache.classes;
}

export async function lookUp(operation: Operation): Promise<StorageClassObject | undefined> {
  const classes = await catalog(operation);
  return classes ? classes.get(operation.target.name) : operation.api.get(STORAGE_CLASSES, operation.target);
}
