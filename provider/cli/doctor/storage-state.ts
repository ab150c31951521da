// The claims, classes and volumes that a survey of the cluster starts from.

import { idOf } from "../../core/common-fields";
import { Refusal } from "../../core/fault";
import type { ApiType, KubeObject } from "../../core/objects";
import type { Api } from "../../kube/api";
import { Forbidden, ifPermitted } from "../../kube/errors";
import {
  CLAIMS,
  type Claim,
  NAMESPACES,
  STORAGE_CLASSES,
  type StorageClassObject,
  VOLUMES,
  type Volume,
} from "../../kube/objects";
import { quoted } from "../../util/wording";

/** Maps are keyed by `namespace/name`. */
export interface StorageState {
  /** Undefined for all namespaces. */
  namespace?: string;
  claims: Map<string, Claim>;
  /** These two are undefined for somebody who has rights in one namespace only. */
  classes?: Map<string, StorageClassObject>;
  volumes?: Map<string, Volume>;
  /** The resources that the credentials may not use. */
  unreadable: string[];
}

export async function readStorage(api: Api, namespace: string | undefined): Promise<StorageState> {
  const claims = await api.list(CLAIMS, { namespace }).catch((error: unknown) => {
    if (error instanceof Forbidden && !namespace) error.message += " Or name a namespace with --namespace.";
    throw error;
  });
  if (namespace && claims.length === 0) await requireNamespace(api, namespace);
  const [classes, volumes] = await Promise.all([
    listAcrossCluster(api, STORAGE_CLASSES, namespace),
    listAcrossCluster(api, VOLUMES, namespace),
  ]);
  return {
    namespace,
    claims: byId(claims),
    classes: classes && byId(classes),
    volumes: volumes && byId(volumes),
    unreadable: [volumes ? [] : VOLUMES.plural, classes ? [] : STORAGE_CLASSES.plural].flat(),
  };
}

/** Somebody who names a namespace may have rights only there, and then gets undefined. */
export function listAcrossCluster<T extends KubeObject>(
  api: Api,
  type: ApiType<T>,
  namespace: string | undefined,
): Promise<T[] | undefined> {
  return namespace ? ifPermitted(api.list(type)) : api.list(type);
}

/** A misspelt namespace would look healthy. */
async function requireNamespace(api: Api, name: string): Promise<void> {
  const exists = await ifPermitted(api.get(NAMESPACES, { name }).then(Boolean));
  if (exists === false) throw new Refusal(`There is no namespace ${quoted(name)}. Check --namespace and --context.`);
}

function byId<T extends KubeObject>(objects: readonly T[]): Map<string, T> {
  return new Map(objects.map((object) => [idOf(object.metadata), object]));
}
