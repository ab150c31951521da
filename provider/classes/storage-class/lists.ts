import type { ApiType, KubeObject } from "../../core/objects";
import type { ClusterReader } from "../../core/reader";
import { ifPermitted } from "../../kube/errors";

/**
 * All objects of one kind, from a list that the run shares. With `isFresh` the list is made anew. Undefined without
 * the right to list them.
 */
export function listAll<T extends KubeObject>(
  cluster: ClusterReader,
  type: ApiType<T>,
  isFresh = false,
): Promise<T[] | undefined> {
  const cache = cluster.shared<{ items?: Promise<T[] | undefined> }>(`all ${type.plural}`, () => ({}));
  if (isFresh || !cache.items) cache.items = ifPermitted(cluster.api.list(type));
  return cache.items;
}
