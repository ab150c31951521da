// The arguments that let a resource delete data, which are "Retain" or "Delete".

import type { Json } from "../util/json";
import { getAt, keysAlong, setAt } from "../util/path";
import type { FieldTable, Values } from "./field";
import { memberOrUnknown } from "./normalise";

/** The paths of those arguments. */
export interface Retention {
  data?: string;
  /** For copies of the data. They are the way back from a replace and from a failure, so neither deletes them. */
  copies?: string;
}

/** A value that is secret or not known yet counts as consent. */
export function consentsAt(path: string | undefined, values: Values | undefined): boolean {
  const value = path && keysAlong(path).reduce<Json | undefined>(memberOrUnknown, values);
  return (value ?? "Retain") !== "Retain";
}

export function consentsToAny({ retention = {} }: FieldTable, values: Values): boolean {
  return Object.values(retention).some((path) => consentsAt(path, values));
}

export function withdrawnAt(path: string | undefined, values: Values): Values {
  if (!path || (getAt(values, path) ?? "Retain") === "Retain") return values;
  const withdrawn = structuredClone(values);
  setAt(withdrawn, path, "Retain");
  return withdrawn;
}
