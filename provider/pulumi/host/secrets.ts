import type { FieldTable } from "../../core/field";
import { type JsonObject, stringsIn } from "../../util/json";
import { getAt } from "../../util/path";
import { contextOf } from "./state";

/**
 * The secret text among inputs or outputs, which the engine does not mask in messages. Free-form fields are never
 * printed anyway, and names are ids, which cannot be secret.
 */
export function secretText(table: FieldTable, props: readonly JsonObject[]): string[] {
  const secrets = props.flatMap((source) => contextOf(source)?.secrets ?? []);
  const isWithin = (path: string, parent: string): boolean => `${path}.`.replaceAll("[", ".").startsWith(`${parent}.`);
  return table.fields
    .filter(({ path, freeForm }) => !freeForm && !path.startsWith("metadata."))
    .filter(({ path }) => secrets.some((secret) => isWithin(secret, path) || isWithin(path, secret)))
    .flatMap(({ path }) => props.flatMap((source) => stringsIn(getAt(source, path))));
}
