import { DEFAULT_ANNOTATION, defaultClasses } from "../../classes/storage-class/default-class";
import { listed, quoted } from "../../util/wording";
import type { Finding } from "./finding";
import type { Snapshot } from "./snapshot";

const MAX_LISTED = 10;

export function defaultClassFindings({ classes }: Snapshot): Finding[] {
  if (!classes) return [];
  const names = defaultClasses([...classes.values()]).map(({ metadata }) => quoted(metadata.name));
  if (names.length === 1) return [];
  const finding =
    names.length === 0
      ? {
          code: "no-default-class",
          problem: "The cluster has no default StorageClass, so claims that name no class stay Pending.",
          fix: `${markDefault(true)} ${classesThereAre(classes)}`,
        }
      : {
          code: "several-default-classes",
          problem: `The cluster has ${names.length} default StorageClasses: ${listed(names)}. The newest wins, which is ${names[0]}; before Kubernetes 1.26, claims that name no class are refused.`,
          fix: markDefault(false),
        };
  return [{ severity: "warning", ...finding }];
}

function markDefault(isDefault: boolean): string {
  const which = isDefault ? "one class" : "all but one";
  return `Set isDefault: ${isDefault} on ${which}, or run: kubectl annotate --overwrite storageclass NAME ${DEFAULT_ANNOTATION}=${isDefault}.`;
}

export function classesThereAre(classes: ReadonlyMap<string, unknown>): string {
  const names = [...classes.keys()].map(quoted);
  if (names.length === 0) return "The cluster has no StorageClass at all: create one first.";
  const more = names.length > MAX_LISTED ? [`${names.length - MAX_LISTED} more`] : [];
  return `The cluster has ${listed([...names.slice(0, MAX_LISTED), ...more])}.`;
}
