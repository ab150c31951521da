// Brings the outputs of each earlier format up to the next. The rest of the code sees only the newest.

import { Refusal } from "../../core/fault";
import type { FieldTable } from "../../core/field";
import { type JsonObject, member } from "../../util/json";

export const FORMAT = 4;

export function upgrade(table: FieldTable, stored: JsonObject): JsonObject {
  const format = Number(member(stored.__state, "format"));
  if (format === FORMAT) return stored;
  if (!(format < FORMAT)) {
    throw new Refusal(
      `This ${table.type}'s state has format ${format}, and this release reads format ${FORMAT} and earlier. Upgrade pulumi-kube-storage.`,
    );
  }
  const outputs = table.upgraders?.[format]?.(stored) ?? stored;
  return upgrade(table, { ...outputs, __state: { ...(outputs.__state as JsonObject), format: format + 1 } });
}
