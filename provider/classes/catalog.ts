import type { ClusterReader } from "../core/definition";
import { ifPermitted } from "../kube/errors";
import type { ApiType, KubeObject } from "../kube/objects";

type Catalog<T> = Map<string, T>;

/** Long enough for hundreds of classes to share a list, and short enough for a slow update to see the present. */
const MAX_AGE_MS = 15_000;

/** The cluster's classes of one kind, from a list that the run shares. Undefined without the right to list them. */
export function catalog<T extends KubeObject>(
  cluster: ClusterReader,
  type: ApiType<T>,
): Promise<Catalog<T> | undefined> {
  const cache = cluster.shared<{ at: number; classes?: Promise<Catalog<T> | undefined> }>(type.plural, () => ({
    at: 0,
  }));
  if (!cache.classes || cluster.now() - cache.at > MAX_AGE_MS) {
    cache.at = cluster.now();
    cache.classes = ifPermitted(cluster.api.list(type)).then(
      (classes) => classes && new Map(classes.map((item) => [item.metadata.name, item])),
    );
  }
  return cache.classes;
}

/** One class, from the shared list unless this run has written to it. Writes are conditional, so a stale one is safe. */
export async function lookUp<T extends KubeObject>(
  cluster: ClusterReader,
  type: ApiType<T>,
  name: string,
): Promise<T | undefined> {
  const classes = cluster.wasWritten(type, name) ? undefined : await catalog(cluster, type);
  return classes ? classes.get(name) : cluster.api.get(type, { name });
}
