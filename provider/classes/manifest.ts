// Converts between the values and the Kubernetes object. Only `isDefault` is not stored under its own name.

import { type Change, changesBetween } from "../core/changes";
import { objectName } from "../core/common-fields";
import { withPrimaryMarks } from "../core/declaration";
import { mergeShared, patchDocument, readDocument, renderDocument } from "../core/document";
import type { Values } from "../core/field";
import type { Goal } from "../core/goal";
import type { KubeObject } from "../core/objects";
import { metadataPatch } from "../core/step";
import { equal, filterEntries, type JsonObject, type StringMap } from "../util/json";
import type { DefaultMarks } from "./default-marks";
import type { Tags } from "./kind";

export function readClass(marks: DefaultMarks, goal: Goal, live: KubeObject): Values {
  const { table, values, keys } = goal;
  const all = live.metadata.annotations ?? {};
  if (values.isDefault === undefined && equal(withDefaultMarked(marks, all, goal), all)) {
    return readDocument(table, live, values, keys);
  }
  // Report undeclared default-class annotations as `isDefault`, so that they do not also show as annotations.
  const annotations = filterEntries(all, (key) => !marks.undeclaredBy(values).includes(key));
  const document = { ...live, metadata: { ...live.metadata, annotations }, isDefault: marks.areOn(all) };
  return readDocument(table, document, values, keys);
}

export function changesFrom(marks: DefaultMarks, goal: Goal, live: KubeObject): Change[] {
  return changesBetween(goal.table, readClass(marks, goal, live), goal.values);
}

/** The class as it should be, keeping what others have put among its `live` labels and annotations. */
export function renderClass<T extends KubeObject>(marks: DefaultMarks, goal: Goal, live: Tags = {}): T {
  const { isDefault: _annotated, ...fields } = renderDocument(goal.table, goal.values);
  return { ...fields, metadata: { ...objectName(goal.values), ...wantedTags(marks, goal, live) } } as T;
}

export function patchClass(marks: DefaultMarks, goal: Goal, live: KubeObject): JsonObject {
  const { isDefault: _annotated, ...patch } = patchDocument(goal.table, live, goal.values, goal.keys);
  return { ...patch, ...metadataPatch(live, wantedTags(marks, goal, live.metadata)) };
}

function wantedTags(marks: DefaultMarks, goal: Goal, live: Tags): Required<Tags> {
  const { values, keys } = goal;
  const annotations = mergeShared("metadata.annotations", live.annotations, values, keys);
  return {
    labels: mergeShared("metadata.labels", live.labels, values, keys),
    annotations: withPrimaryMarks(withDefaultMarked(marks, annotations, goal), goal),
  };
}

function withDefaultMarked(marks: DefaultMarks, annotations: StringMap, { values, applied, keys }: Goal): StringMap {
  const undeclared = marks.undeclaredBy(values);
  if (values.isDefault === undefined) {
    // An `isDefault` that has been removed takes its annotation with it, unless somebody has changed that since.
    const was = applied?.values.isDefault;
    const isLeftover = (key: string): boolean =>
      keys.isDefault !== undefined &&
      undeclared.includes(key) &&
      (was === undefined || annotations[key] === String(was));
    return filterEntries(annotations, (key) => !isLeftover(key));
  }
  const [written] = marks.keys;
  if (!written || marks.areOn(annotations) === values.isDefault) return annotations;
  const others = filterEntries(annotations, (key) => !undeclared.includes(key));
  return { [written]: String(values.isDefault), ...others };
}
