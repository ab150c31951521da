// Cluster-scoped classes share their ownership, adoption and replacement. A kind supplies the rest.

import type { Change } from "../core/changes";
import type { FieldTable } from "../core/field";
import type { Goal } from "../core/goal";
import type { Edit, Impact } from "../core/impact";
import type { ApiType, KubeObject } from "../core/objects";
import type { Finding } from "../core/plan";
import type { ClusterReader } from "../core/reader";
import type { JsonObject, StringMap } from "../util/json";
import type { Decision } from "./decision";
import type { DefaultMarks } from "./default-marks";

export type Tags = { labels?: StringMap; annotations?: StringMap };

export interface LiveClass<T extends KubeObject = KubeObject> {
  object?: T;
  /** The temporary class in which a swap saves other tools' labels and annotations. See swap-note.ts. */
  note?: T;
}

export interface ClassKind<T extends KubeObject = KubeObject, Surroundings = unknown> {
  table: FieldTable;
  type: ApiType<T>;
  /** The field that names the CSI driver. No other kind has it. */
  driverField: string;
  /** Values for the other required fields, from which the swap's note is made. */
  noteFields?: JsonObject;
  defaultMarks: DefaultMarks;
  /** What to do about a cluster that lacks the API, if one can. */
  remedy?: string;
  impact(edit: Edit): Impact;
  /** `changes` go from the live class to the wanted one. A missing class and a delete have none. */
  observeSurroundings(
    cluster: ClusterReader,
    goal: Goal,
    live: T | undefined,
    changes: Change[],
  ): Promise<Surroundings>;
  /** What the operation means for the class's users. There is a `decision` if the class exists and is to stay. */
  explain(goal: Goal, live: T | undefined, decision: Decision | undefined, surroundings: Surroundings): Finding[];
}

/** Completes a sentence that starts with who needs the API. */
export function needsApi({ type: { apiVersion, plural }, remedy }: ClassKind): string {
  return `needs ${plural} in the API ${apiVersion}, which the cluster does not serve. ${remedy}`;
}
