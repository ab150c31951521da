// Between the values and the Kubernetes object. `isDefault` is the one field that is not stored under its own name.

import { objectName } from "../../core/common-fields";
import { type DeclaredKeys, mergeShared, observeDocument, patchDocument, renderDocument } from "../../core/document";
import type { Values } from "../../core/field";
import { type Claimant, marksOf } from "../../core/ownership";
import type { StorageClassObject } from "../../kube/objects";
import { filterEntries, type JsonObject, member, mergePatch, type StringMap } from "../../util/json";
import { getAt } from "../../util/path";
import { DEFAULT_ANNOTATION, DEFAULT_ANNOTATIONS, marksDefault } from "./default-class";
import { STORAGE_CLASS } from "./fields";

export interface Wish {
  values: Values;
  previous?: Values;
  keys: DeclaredKeys;
  claimant: Claimant;
}

export interface Tags {
  labels?: StringMap;
  annotations?: StringMap;
}

export function observeClass(live: StorageClassObject, { values, keys }: Wish): Values {
  if (values.isDefault === undefined) return observeDocument(STORAGE_CLASS, live, values, keys);
  // An annotation that the program used to declare now counts as `isDefault`, and not as a leftover.
  const annotations = filterEntries(live.metadata.annotations, (key) => !undeclaredDefaultKeys(values).includes(key));
  const isDefault = marksDefault(live.metadata.annotations);
  return observeDocument(
    STORAGE_CLASS,
    { ...live, metadata: { ...live.metadata, annotations }, isDefault },
    values,
    keys,
  );
}

/** The class as it should be, keeping what others have put among its `live` labels and annotations. */
export function renderClass(wish: Wish, live: Tags = {}): StorageClassObject {
  const { isDefault: _annotated, ...fields } = renderDocument(STORAGE_CLASS, wish.values);
  const metadata = { ...objectName(wish.values), ...wantedTags(wish, live) };
  return { ...fields, metadata } as StorageClassObject;
}

export function patchClass(wish: Wish, live: StorageClassObject): JsonObject {
  const { isDefault: _annotated, ...patch } = patchDocument(STORAGE_CLASS, live, wish.values, wish.keys);
  const { labels = {}, annotations = {} } = live.metadata;
  return { ...patch, metadata: mergePatch({ labels, annotations }, wantedTags(wish, live.metadata)) };
}

function wantedTags(wish: Wish, live: Tags): Required<Tags> {
  const { values, keys, claimant } = wish;
  const annotations = mergeShared("metadata.annotations", live.annotations, values, keys);
  return {
    labels: mergeShared("metadata.labels", live.labels, values, keys),
    annotations: { ...withDefaultMarked(annotations, wish), ...marksOf(claimant) },
  };
}

function undeclaredDefaultKeys(values: Values): string[] {
  return DEFAULT_ANNOTATIONS.filter((key) => member(getAt(values, "metadata.annotations"), key) === undefined);
}

function withDefaultMarked(annotations: StringMap, { values, previous }: Wish): StringMap {
  const undeclared = undeclaredDefaultKeys(values);
  if (values.isDefault === undefined) {
    // An `isDefault` that has just been removed takes its annotation with it.
    const written = previous?.isDefault === undefined ? undefined : String(previous.isDefault);
    return filterEntries(annotations, (key) => !undeclared.includes(key) || annotations[key] !== written);
  }
  if (marksDefault(annotations) === values.isDefault) return annotations;
  const others = filterEntries(annotations, (key) => !undeclared.includes(key));
  return { [DEFAULT_ANNOTATION]: String(values.isDefault), ...others };
}
