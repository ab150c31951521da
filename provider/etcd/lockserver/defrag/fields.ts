// The argument `defrag`.

import { objectName } from "../../../core/common-fields";
import type { Fault } from "../../../core/fault";
import type { Field, Values } from "../../../core/field";
import { object, text } from "../../../core/shape";
import { hasUnknown, isObject } from "../../../util/json";
import { defragName } from "../model/names";

export interface Defrag {
  schedule: string;
  shellImage?: string;
}

/** A CronJob's name has at most 52 characters. */
const MAX_NAME_LENGTH = 52 - defragName("").length;

export const DEFRAG_FIELD: Field<"defrag"> = {
  path: "defrag",
  shape: object({ schedule: text(), shellImage: text() }, ["schedule"]),
  effect: "patch",
  consequence: "Creates, changes or deletes the CronJob that defragments the members.",
};

/** Undefined without a schedule, and in a preview that does not know yet. */
export function askedDefrag({ defrag }: Values): Defrag | undefined {
  return isObject(defrag) && !hasUnknown(defrag) ? (defrag as unknown as Defrag) : undefined;
}

export function defragFaults(values: Values): Fault[] {
  if (values.defrag === undefined || objectName(values).name.length <= MAX_NAME_LENGTH) return [];
  const message = `needs a metadata.name of at most ${MAX_NAME_LENGTH} characters, for the names of its Jobs.`;
  return [{ path: "defrag", message }];
}
