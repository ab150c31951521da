import { type ApiType, type KubeObject, named } from "../core/objects";
import type { ClusterReader, ListOptions } from "../core/reader";

/** Hundreds of classes can share one list within this time, and a slow update still gets recent data. */
const MAX_AGE_MS = 15_000;

function sharedList<T extends KubeObject>(
  cluster: ClusterReader,
  type: ApiType<T>,
  isFresh = false,
): Promise<T[] | undefined> {
  const cache = cluster.shared<{ at: number; items?: Promise<T[] | undefined> }>(type.plural, () => ({ at: 0 }));
  if (isFresh || !cache.items || cluster.now() - cache.at > MAX_AGE_MS) {
    cache.at = cluster.now();
    cache.items = listIfServed(cluster.api, type);
  }
  return cache.items;
}

/** All objects of one kind, from a list that the run shares. With `isFresh` the list is made anew. */
export async function catalog<T extends KubeObject>(
  cluster: ClusterReader,
  type: ApiType<T>,
  isFresh = false,
): Promise<T[]> {
  return (await sharedList(cluster, type, isFresh)) ?? [];
}

/** Only a yes is taken from the shared list, because this run may have installed the kind since. */
export async function isServed(cluster: ClusterReader, type: ApiType): Promise<boolean> {
  return (await sharedList(cluster, type)) !== undefined || cluster.api.serves(type);
}

/** Undefined where the cluster lacks the kind. Discovery is asked only once the list has failed. */
export async function listIfServed<T extends KubeObject>(
  api: ClusterReader["api"],
  type: ApiType<T>,
  options?: ListOptions,
): Promise<T[] | undefined> {
  try {
    return await api.list(type, options);
  } catch (error) {
    if (type.custom && !(await api.serves(type).catch(() => true))) return undefined;
    throw error;
  }
}

/**
 * Finds a class in the cached list, or with a GET if this run has written to it. A stale result is safe, because every
 * write is conditional.
 */
export async function lookUp<T extends KubeObject>(
  cluster: ClusterReader,
  type: ApiType<T>,
  name: string,
): Promise<T | undefined> {
  return cluster.wasWritten(type, name) ? cluster.api.get(type, { name }) : named(await catalog(cluster, type), name);
}
