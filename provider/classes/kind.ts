// Cluster-scoped classes share their ownership, adoption and replacement. A kind supplies the rest.

import type { FieldTable, Values } from "../core/field";
import type { Goal } from "../core/goal";
import type { Edit, Impact } from "../core/impact";
import type { ApiType, KubeObject } from "../core/objects";
import type { Finding } from "../core/plan";
import type { ClusterReader } from "../core/reader";
import type { JsonObject, StringMap } from "../util/json";
import type { Decision } from "./decision";

export type Tags = { labels?: StringMap; annotations?: StringMap };

export interface LiveClass<T extends KubeObject = KubeObject> {
  object?: T;
  /** The temporary class in which a swap saves other tools' labels and annotations. See swap-note.ts. */
  note?: T;
}

export interface ClassKind<T extends KubeObject = KubeObject, Surroundings = unknown> {
  table: FieldTable;
  type: ApiType<T>;
  /** The required fields, with values that make a class valid but unusable. The swap's note is made from them. */
  inertFields: JsonObject;
  /** What to do about a cluster that lacks the API, if one can. */
  remedy?: string;
  read(goal: Goal, live: T): Values;
  /** The class as it should be, keeping what others have put among its `live` labels and annotations. */
  render(goal: Goal, live?: Tags): T;
  patch(goal: Goal, live: T): JsonObject;
  impact(edit: Edit): Impact;
  observeSurroundings(cluster: ClusterReader, goal: Goal, live: T | undefined): Promise<Surroundings>;
  /** What the operation means for the class's users. There is a `decision` if the class exists and is to stay. */
  explain(goal: Goal, live: T | undefined, decision: Decision | undefined, surroundings: Surroundings): Finding[];
}

/** Completes a sentence that starts with who needs the API. */
export function needsApi({ type: { apiVersion, plural }, remedy }: Pick<ClassKind, "type" | "remedy">): string {
  return `needs ${plural} in the API ${apiVersion}, which the cluster does not serve. ${remedy}`;
}
