// Between the values and the Kubernetes object. `isDefault` is the one field that is not stored under its own name.

import { objectName } from "../../core/common-fields";
import { withPrimaryMarks } from "../../core/declaration";
import { mergeShared, patchDocument, readDocument, renderDocument } from "../../core/document";
import type { Values } from "../../core/field";
import type { Goal } from "../../core/goal";
import { metadataPatch } from "../../core/step";
import type { StorageClassObject } from "../../kube/objects";
import { equal, filterEntries, type JsonObject, member, type StringMap } from "../../util/json";
import { getAt } from "../../util/path";
import type { Tags } from "../kind";
import { DEFAULT_ANNOTATION, DEFAULT_ANNOTATIONS, marksDefault } from "./default-class";
import { STORAGE_CLASS } from "./fields";

export function readClass(goal: Goal, live: StorageClassObject): Values {
  const { values, keys } = goal;
  const all = live.metadata.annotations ?? {};
  if (values.isDefault === undefined && equal(withDefaultMarked(all, goal), all)) {
    return readDocument(STORAGE_CLASS, live, values, keys);
  }
  // An annotation that the program used to declare now counts as `isDefault`, and not as a leftover.
  const annotations = filterEntries(all, (key) => !undeclaredDefaultKeys(values).includes(key));
  const document = { ...live, metadata: { ...live.metadata, annotations }, isDefault: marksDefault(all) };
  return readDocument(STORAGE_CLASS, document, values, keys);
}

export function renderClass(goal: Goal, live: Tags = {}): StorageClassObject {
  const { isDefault: _annotated, ...fields } = renderDocument(STORAGE_CLASS, goal.values);
  return { ...fields, metadata: { ...objectName(goal.values), ...wantedTags(goal, live) } } as StorageClassObject;
}

export function patchClass(goal: Goal, live: StorageClassObject): JsonObject {
  const { isDefault: _annotated, ...patch } = patchDocument(STORAGE_CLASS, live, goal.values, goal.keys);
  return { ...patch, ...metadataPatch(live, wantedTags(goal, live.metadata)) };
}

function wantedTags(goal: Goal, live: Tags): Required<Tags> {
  const { values, keys } = goal;
  const annotations = mergeShared("metadata.annotations", live.annotations, values, keys);
  return {
    labels: mergeShared("metadata.labels", live.labels, values, keys),
    annotations: withPrimaryMarks(withDefaultMarked(annotations, goal), goal),
  };
}

function undeclaredDefaultKeys(values: Values): string[] {
  return DEFAULT_ANNOTATIONS.filter((key) => member(getAt(values, "metadata.annotations"), key) === undefined);
}

function withDefaultMarked(annotations: StringMap, { values, applied, keys }: Goal): StringMap {
  const undeclared = undeclaredDefaultKeys(values);
  if (values.isDefault === undefined) {
    // An `isDefault` that has been removed takes its annotation with it, unless somebody has changed that since.
    const was = applied?.values.isDefault;
    const isLeftover = (key: string): boolean =>
      keys.isDefault !== undefined &&
      undeclared.includes(key) &&
      (was === undefined || annotations[key] === String(was));
    return filterEntries(annotations, (key) => !isLeftover(key));
  }
  if (marksDefault(annotations) === values.isDefault) return annotations;
  const others = filterEntries(annotations, (key) => !undeclared.includes(key));
  return { [DEFAULT_ANNOTATION]: String(values.isDefault), ...others };
}
