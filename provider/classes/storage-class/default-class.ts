import type { Values } from "../../core/field";
import type { StringMap } from "../../util/json";
import { getAt } from "../../util/path";

export const DEFAULT_ANNOTATION = "storageclass.kubernetes.io/is-default-class";
export const DEFAULT_ANNOTATIONS: readonly string[] = [
  DEFAULT_ANNOTATION,
  "storageclass.beta.kubernetes.io/is-default-class",
];

interface Annotated {
  metadata: { name: string; creationTimestamp?: string; annotations?: StringMap };
}

export function marksDefault(annotations: StringMap | undefined): boolean {
  return DEFAULT_ANNOTATIONS.some((key) => annotations?.[key] === "true");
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
  if (typeof values.isDefault === "boolean") return values.isDefault;
  return marksDefault(getAt(values, "metadata.annotations") as StringMap | undefined) || undefined;
}
