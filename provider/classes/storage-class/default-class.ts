import type { KubeObject } from "../../core/objects";
import { DefaultMarks } from "../default-marks";

export const DEFAULT_ANNOTATION = "storageclass.kubernetes.io/is-default-class";
export const DEFAULT_MARKS = new DefaultMarks([DEFAULT_ANNOTATION, "storageclass.beta.kubernetes.io/is-default-class"]);

/** The default classes, led by the one that Kubernetes picks: the newest, then the first by name. */
export function defaultClasses<T extends KubeObject>(classes: readonly T[]): T[] {
  const created = ({ metadata }: T): number => Date.parse(metadata.creationTimestamp ?? "") || 0;
  return classes
    .filter(({ metadata }) => DEFAULT_MARKS.areOn(metadata.annotations))
    .sort((a, b) => created(b) - created(a) || (a.metadata.name < b.metadata.name ? -1 : 1));
}
