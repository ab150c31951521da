// What decides whether the cluster can make or grow volumes.

import { STORAGE_CLASS } from "../classes/storage-class/fields";
import { ATTRIBUTES_CLASS } from "../classes/volume-attributes-class/fields";
import type { Values } from "../core/field";
import type { ClusterReader } from "../core/reader";
import { ifPermitted } from "../kube/errors";
import {
  ATTRIBUTES_CLASSES,
  type AttributesClassObject,
  type ClaimSpec,
  NODES,
  QUOTAS,
  type ResourceQuota,
  type SpecObject,
  STORAGE_CLASSES,
  type StorageClassObject,
  VOLUMES,
  type Volume,
} from "../kube/objects";
import { classFor } from "./provisioning";

/** Each list is undefined where it is not needed. */
export interface Storage {
  /** The StorageClasses that this run has checked so far. They may not be live yet. */
  plannedClasses: Values[];
  classes?: StorageClassObject[];
  plannedAttributesClasses?: Values[];
  /** Also undefined before Kubernetes 1.34, which may still have such classes under a beta API. */
  attributesClasses?: AttributesClassObject[];
  /** They only give a warning, so the credentials need not list them. */
  nodes?: SpecObject[];
  volumes?: Volume[];
  /** A read-only role need not list them. An update that asks for storage has to. */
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
  const classes = provisions || grows || modifies ? await api.list(STORAGE_CLASSES) : undefined;
  const lacksClass = provisions && classes && !classFor(asked, classes);
  return {
    plannedClasses,
    classes,
    plannedAttributesClasses: planned(ATTRIBUTES_CLASS.type),
    attributesClasses: modifies ? await api.list(ATTRIBUTES_CLASSES) : undefined,
    nodes: provisions ? await ifPermitted(api.list(NODES)) : undefined,
    volumes: lacksClass ? await api.list(VOLUMES) : undefined,
    quotas: provisions || grows ? await ifPermitted(api.list(QUOTAS, { namespace })) : undefined,
  };
}
