// What all Kubernetes objects have in common.

import type * as k8s from "@kubernetes/client-node" with { "resolution-mode": "import" };
import type { JsonObject, StringMap } from "../util/json";

/** The library's models are classes that hold dates. On the wire they are plain JSON, with times as text. */
export type Wire<T> = T extends Date ? string : T extends object ? { [Key in keyof T]: Wire<T[Key]> } : T;

/** The library leaves optional what the API server always fills in. */
export type With<T, Key extends keyof T> = T & Required<Pick<T, Key>>;

export type Metadata = With<Omit<Wire<k8s.V1ObjectMeta>, "managedFields">, "name"> & {
  managedFields?: {
    manager?: string;
    operation?: string;
    subresource?: string;
    time?: string;
    fieldsV1?: JsonObject;
  }[];
};

export type KubeObject = { apiVersion?: string; kind?: string; metadata: Metadata };

/** Where a kind is served. `T` only types the results. */
export interface ApiType<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** A cluster may lack it, as it does a kind whose CRD is not installed. */
  custom?: boolean;
  /** A finalizer that every object gets, and that a controller removes after a delete once nothing uses the object. */
  protection?: string;
  /** Such an object is deleted only if the plan lists it. */
  isGated?: boolean;
  readonly shape?: T;
}

export function namesOf(objects: readonly KubeObject[]): string[] {
  return objects.map(({ metadata }) => metadata.name);
}

export function labelSelectorOf(labels: StringMap = {}): string {
  return Object.entries(labels)
    .map((label) => label.join("="))
    .join(",");
}

/** Whether the object exists and is not being deleted. */
export function isStanding(object: KubeObject | undefined): boolean {
  return object !== undefined && !object.metadata.deletionTimestamp;
}

export function named<T extends KubeObject>(objects: readonly T[], name: string | undefined): T | undefined {
  return objects.find(({ metadata }) => metadata.name === name);
}

export function isOwnedBy(object: KubeObject | undefined, owner: KubeObject | undefined): boolean {
  return object?.metadata.ownerReferences?.some(({ uid }) => uid === owner?.metadata.uid) ?? false;
}

export function controllerOf({ metadata }: KubeObject): { kind: string; name: string } | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

/** The annotation's value on the first of the objects that has it. */
export function annotationOn(objects: readonly KubeObject[], key: string): string | undefined {
  return objects.map(({ metadata }) => metadata.annotations?.[key]).find(Boolean);
}
