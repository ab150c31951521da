// What decides whether the cluster can make or grow volumes.

import { STORAGE_CLASS } from "../classes/storage-class/fields";
import type { ClusterReader } from "../core/definition";
import type { Values } from "../core/field";
import { ifPermitted } from "../kube/errors";
import {
  type ClaimSpec,
  type KubeObject,
  NODES,
  QUOTAS,
  type ResourceQuota,
  STORAGE_CLASSES,
  type StorageClassObject,
  VOLUMES,
  type Volume,
} from "../kube/objects";
import { classFor } from "./provisioning";

/** Each list is undefined where it is not needed, or the credentials may not read it. */
export interface Storage {
  /** The StorageClasses that this run has checked so far. They may not be live yet. */
  plannedClasses: Values[];
  classes?: StorageClassObject[];
  nodes?: KubeObject[];
  volumes?: Volume[];
  quotas?: ResourceQuota[];
}

export async function observeStorage(
  { api, planned }: ClusterReader,
  asked: ClaimSpec,
  needs: { namespace?: string; provisions: boolean; grows: boolean },
): Promise<Storage> {
  const { namespace, provisions, grows } = needs;
  const plannedClasses = planned(STORAGE_CLASS.type);
  const classes = provisions || grows ? await ifPermitted(api.list(STORAGE_CLASSES)) : undefined;
  const lacksClass = provisions && classes && !classFor(asked, classes);
  return {
    plannedClasses,
    classes,
    nodes: provisions ? await ifPermitted(api.list(NODES)) : undefined,
    volumes: lacksClass ? await ifPermitted(api.list(VOLUMES)) : undefined,
    quotas: provisions || grows ? await ifPermitted(api.list(QUOTAS, { namespace })) : undefined,
  };
}
