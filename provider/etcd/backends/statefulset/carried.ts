// While a StatefulSet is being re-created, the labels and annotations that others put on it exist only in this process.
// They are saved in an annotation on the first claim, so that the next update can restore them after a kill.

import { readJsonMark } from "../../../core/declaration";
import type { Goal } from "../../../core/goal";
import { isMark, MARK_PREFIX } from "../../../core/ownership";
import { metadataPatch, patching, type Write } from "../../../core/step";
import { CLAIMS, type Metadata, type StatefulSet } from "../../../kube/objects";
import { filterEntries, type StringMap, stringsIn } from "../../../util/json";
import type { Live } from "../../model/live";
import { selectorOf } from "./fields";

const CARRIED_MARK = `${MARK_PREFIX}carried`;

export type Tags = Pick<Metadata, "labels" | "annotations">;

export function carriedTags({ claims }: Live): { own?: Tags; template?: Tags } {
  return (readJsonMark(claims[0], CARRIED_MARK) ?? {}) as ReturnType<typeof carriedTags>;
}

/** Saves the tags of the `leaving` StatefulSet on the first claim. Without `leaving`, it removes the saved copy. */
export function noting({ keys, target }: Goal, { claims: [claim] }: Live, leaving?: StatefulSet): Write[] {
  if (!claim) return [];
  const others = (map: StringMap | undefined, path: string): StringMap =>
    filterEntries(
      map,
      (key) => !keys[path]?.includes(key) && !isMark(key) && !Object.hasOwn(selectorOf(target.name), key),
    );
  const [own, template] = [leaving?.metadata, leaving?.spec.template.metadata];
  const tags = {
    own: {
      labels: others(own?.labels, "metadata.labels"),
      annotations: others(own?.annotations, "metadata.annotations"),
    },
    template: {
      labels: others(template?.labels, "extraLabels"),
      annotations: others(template?.annotations, "annotations"),
    },
  };
  const annotations = filterEntries(claim.metadata.annotations, (key) => key !== CARRIED_MARK);
  if (stringsIn(tags).length > 0) annotations[CARRIED_MARK] = JSON.stringify(tags);
  return patching(CLAIMS, claim, metadataPatch(claim, { annotations }));
}
