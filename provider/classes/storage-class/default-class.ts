import type { Values } from "../../core/field";
import type { StringMap } from "../../util/json";
import { DefaultMarks } from "../default-marks";

export const DEFAULT_ANNOTATION = "storageclass.kubernetes.io/is-default-class";
export const DEFAULT_MARKS = new DefaultMarks([DEFAULT_ANNOTATION, "storageclass.beta.kubernetes.io/is-default-class"]);

interface Annotated {
  metadata: { name: string; creationTimestamp?: string; annotations?: StringMap };
}

export function marksDefault(annotations: StringMap | undefined): boolean {
  return DEFAULT_MARKS.areOn(annotations);
}

/** The default classes, led by the one that Kubernetes picks: the newest, then the first by name. */
export function defaultClasses<T extends Annotated>(classes: readonly T[]): T[] {
  const created = ({ metadata }: T): number => Date.parse(metadata.creationTimestamp ?? "") || 0;
  return classes
    .filter(({ metadata }) => marksDefault(metadata.annotations))
    .sort((a, b) => created(b) - created(a) || (a.metadata.name < b.metadata.name ? -1 : 1));
}

/** Whether declared values make a class the default. Undefined where they leave that to others. */
export function declaresDefault(values: Values): boolean | undefined {
  return DEFAULT_MARKS.declaredBy(values);
}
