// The engine hands a dynamic provider plain values, and restores their secrecy only where the keys are the same.

import { type FieldTable, namesObject } from "../../core/field";
import { isObject, type Json, type JsonObject, member, stringsIn } from "../../util/json";
import { getAt, overlaps, type Path, parsePath, startsWith } from "../../util/path";

/** Pulumi's wire form of a secret is an object with this key and value. */
export const SIGNATURE = "4dabf18193072939515e22adb298388d";
const SECRET = "1b47061264138c4ac30d75fd1eb44270";

export function holdsSecret(secrets: readonly string[], path: string): boolean {
  return secrets.some((secret) => overlaps(parsePath(path), parsePath(secret)));
}

/**
 * The secret text among values, which the engine does not mask in messages. Free-form fields are never printed
 * anyway, and names are ids, which cannot be secret.
 */
export function secretText(table: FieldTable, secrets: readonly string[], sources: readonly JsonObject[]): string[] {
  return table.fields
    .filter((field) => !field.freeForm && !namesObject(field) && holdsSecret(secrets, field.path))
    .flatMap(({ path }) => sources.flatMap((source) => stringsIn(getAt(source, path))));
}

/**
 * Marks the values at the secret paths as secrets. Where a key is not there, its canonical spelling may be, so the
 * whole field is marked.
 */
export function withSecretsMarked(table: FieldTable, props: JsonObject, secrets: readonly string[] = []): JsonObject {
  const fields = table.fields.map(({ path }) => path.split("."));
  const paths = secrets.map(parsePath).map((path) => {
    const isThere = path.map(String).reduce<Json | undefined>(member, props) !== undefined;
    return isThere ? path : (fields.find((field) => startsWith(path, field)) ?? path);
  });
  // The digest covers the secrets, so a short one could be guessed from it.
  const digest = paths.length > 0 ? [["__state", "admitted"]] : [];
  return marked(props, [...paths, ...digest]) as JsonObject;
}

function marked(value: Json | undefined, paths: readonly Path[]): Json | undefined {
  if (paths.some((path) => path.length === 0)) return { [SIGNATURE]: SECRET, value };
  if (paths.length === 0 || !isObject(value)) return value;
  const below = (key: string): Path[] => paths.filter(([head]) => head === key).map((path) => path.slice(1));
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, marked(part, below(key))]));
}
