import { DEFAULT_ANNOTATION, defaultClasses } from "../../classes/storage-class/default-class";
import { namesOf } from "../../core/objects";
import { listed, quoted, someOf } from "../../util/wording";
import type { ClusterState } from "./cluster-state";
import { type Finding, kubectl } from "./finding";

const MAX_LISTED = 10;

export function defaultClassFindings({ classes }: ClusterState): Finding[] {
  if (!classes) return [];
  const defaults = namesOf(defaultClasses([...classes.values()]));
  const names = defaults.map(quoted);
  if (names.length === 1) return [];
  const finding =
    names.length === 0
      ? {
          code: "no-default-class",
          problem: "The cluster has no default StorageClass, so claims that name no class stay Pending.",
          fix: `${classesThereAre(classes)} Set isDefault: true on one class, or run: ${markDefault(["NAME"], true)}`,
        }
      : {
          code: "several-default-classes",
          problem: `The cluster has ${names.length} default StorageClasses: ${listed(names)}. The newest wins, which is ${names[0]}; before Kubernetes 1.26, claims that name no class are refused.`,
          fix: `Set isDefault: false on all but one. Or, to keep ${names[0]}, run: ${markDefault(defaults.slice(1), false)}`,
        };
  return [{ severity: "warning", ...finding }];
}

function markDefault(names: readonly string[], isDefault: boolean): string {
  return kubectl("annotate", "--overwrite", "storageclass", ...names, `${DEFAULT_ANNOTATION}=${isDefault}`);
}

export function classesThereAre(classes: ReadonlyMap<string, unknown>): string {
  const names = [...classes.keys()].map(quoted);
  if (names.length === 0) return "The cluster has no StorageClass at all: create one first.";
  return `The cluster has ${someOf(names, MAX_LISTED)}.`;
}
