import type { ApiType, KubeObject } from "../core/objects";
import type { ClusterReader, ListOptions } from "../core/reader";
import { ifPermitted } from "../kube/errors";

type Catalog<T> = Map<string, T>;

/** Hundreds of classes can share one list within this time, and a slow update still gets recent data. */
const MAX_AGE_MS = 15_000;

/** The cluster's classes of one kind, from a list that the run shares. Undefined if they cannot be listed. */
export function catalog<T extends KubeObject>(
  cluster: ClusterReader,
  type: ApiType<T>,
): Promise<Catalog<T> | undefined> {
  const cache = cluster.shared<{ at: number; classes?: Promise<Catalog<T> | undefined> }>(type.plural, () => ({
    at: 0,
  }));
  if (!cache.classes || cluster.now() - cache.at > MAX_AGE_MS) {
    cache.at = cluster.now();
    cache.classes = ifPermitted(listIfServed(cluster.api, type)).then(
      (classes) => classes && new Map(classes.map((item) => [item.metadata.name, item])),
    );
  }
  return cache.classes;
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
  const classes = cluster.wasWritten(type, name) ? undefined : await catalog(cluster, type);
  return classes ? classes.get(name) : cluster.api.get(type, { name });
}
