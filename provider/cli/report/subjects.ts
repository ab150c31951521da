// Which resource a step is about, and which Kubernetes objects it stands for.

import { idOf, objectName } from "../../core/common-fields";
import type { ResourceDefinition } from "../../core/definition";
import { type FieldTable, nameHolderOf, namesObject } from "../../core/field";
import { TYPE_PREFIX } from "../../pulumi/program/stub";
import { parseUrn } from "../../pulumi/urn";
import { RESOURCES } from "../../resources";
import { isObject, type Json, keysOf, member, UNKNOWN } from "../../util/json";
import { getAt } from "../../util/path";
import { SECRET } from "../credential";
import type { Subject } from "./model";
import type { State } from "./preview";
import { valuesOf } from "./values";

const BY_TYPE = new Map(RESOURCES.map((definition) => [TYPE_PREFIX + definition.table.type, definition]));

/** Undefined for other providers' resources. */
export function definitionAt(urn: string): ResourceDefinition | undefined {
  return BY_TYPE.get(parseUrn(urn).type);
}

export function tableOf(urn: string): FieldTable | undefined {
  return definitionAt(urn)?.table;
}

export function subjectOf(urn: string, state: State | null | undefined): Subject {
  const { type, name } = parseUrn(urn);
  const table = tableOf(urn);
  return table ? { urn, type: table.type, name: objectId(table, state) ?? name } : { urn, type, name };
}

/** `name` or `namespace/name`, unless that is not known. */
function objectId(table: FieldTable, state: State | null | undefined): string | undefined {
  const named = { ...table, fields: table.fields.filter(namesObject) };
  const values = valuesOf(named, state);
  const { name, namespace } = objectName(values, table);
  const isHidden = (part: string | undefined): boolean => part === SECRET || part === UNKNOWN;
  if (getAt(values, `${nameHolderOf(table)}.name`) !== undefined && !isHidden(name) && !isHidden(namespace)) {
    return idOf({ name, namespace });
  }
  const derived = namespace === undefined ? state?.inputs?.name : undefined;
  return state?.id ?? (typeof derived === "string" && !isHidden(derived) ? derived : undefined);
}

export function kindOf(urn: string): string {
  return definitionAt(urn)?.primaryType.kind ?? parseUrn(urn).type.split(":").at(-1) ?? "";
}

/** Each object as `Kind id`. A Helm release stands for many. */
export function objectsOf(urn: string, state: State | null | undefined): string[] {
  const table = tableOf(urn);
  if (table) return [`${kindOf(urn)} ${objectId(table, state)}`];
  const { resourceNames } = state?.outputs ?? {};
  if (isObject(resourceNames)) {
    const names = (key: string): Json[] => [member(resourceNames, key) ?? []].flat();
    return keysOf(resourceNames).flatMap((key) => names(key).map((id) => `${key.split(/[./]/)[0]} ${id}`));
  }
  const metadata = state?.outputs?.metadata ?? state?.inputs?.metadata;
  const declared = member(metadata, "name") === undefined ? [] : [idOf(objectName({ metadata }))];
  return [state?.id, ...declared].map((id) => `${kindOf(urn)} ${id}`);
}
