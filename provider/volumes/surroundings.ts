// What decides whether the cluster can make or grow volumes.

import { STORAGE_CLASS } from "../classes/storage-class/fields";
import { ATTRIBUTES_CLASS } from "../classes/volume-attributes-class/fields";
import type { ClusterReader } from "../core/definition";
import type { Values } from "../core/field";
import { ifPermitted } from "../kube/errors";
import {
  ATTRIBUTES_CLASSES,
  type AttributesClassObject,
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
  plannedAttributesClasses?: Values[];
  /** Also undefined before Kubernetes 1.34, which may still have such classes under a beta API. */
  attributesClasses?: AttributesClassObject[];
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
  const modifies = asked.volumeAttributesClassName !== undefined && (await api.serves(ATTRIBUTES_CLASSES));
  const classes = provisions || grows || modifies ? await ifPermitted(api.list(STORAGE_CLASSES)) : undefined;
  const lacksClass = provisions && classes && !classFor(asked, classes);
  return {
    plannedClasses,
    classes,
    plannedAttributesClasses: planned(ATTRIBUTES_CLASS.type),
    attributesClasses: modifies ? await ifPermitted(api.list(ATTRIBUTES_CLASSES)) : undefined,
    nodes: provisions ? await ifPermitted(api.list(NODES)) : undefined,
    volumes: lacksClass ? await ifPermitted(api.list(VOLUMES)) : undefined,
    quotas: provisions || grows ? await ifPermitted(api.list(QUOTAS, { namespace })) : undefined,
  };
}
