// Keeps credentials that nobody has marked as secrets out of a report.

import { isObject, type Json, keysOf, member } from "../../util/json";
import { redact } from "../../util/redact";
import { credentialsIn, maskCredentials, namesCredential, SECRET } from "../credential";
import type { Drift, FieldChange, Message, Report, ResourceChange } from "./model";
import type { Step } from "./preview";

/** A copy of a value, in which `replace` has been given each string and told whether its place marks a credential. */
function mapStrings(value: Json, replace: (text: string, isCredential: boolean) => string, name = ""): Json {
  if (typeof value === "string") return replace(value, namesCredential(name));
  if (Array.isArray(value)) {
    // In a list of arguments, a flag names the item after it.
    const flagBefore = (i: number): string => /^-[\w-]+$/.exec(String(value[i - 1]))?.[0] ?? "";
    return value.map((item, i) => mapStrings(item, replace, typeof value[i - 1] === "string" ? flagBefore(i) : ""));
  }
  if (!isObject(value)) return value;
  const variable = member(value, "name");
  const nameOf = (key: string): string => (key === "value" && typeof variable === "string" ? variable : key);
  return Object.fromEntries(
    keysOf(value).map((key) => [maskCredentials(key), mapStrings(value[key] ?? null, replace, nameOf(key))]),
  );
}

/** A message can quote a credential without the key or the URL around it. */
function credentialsOf(steps: readonly Step[]): string[] {
  const found = new Set<string>();
  const collect = (text: string, isCredential: boolean): string => {
    for (const credential of isCredential ? [text] : credentialsIn(text)) found.add(credential);
    return text;
  };
  for (const state of steps.flatMap(({ oldState, newState }) => [oldState, newState])) {
    mapStrings({ ...state?.inputs, __provider: null }, collect);
  }
  found.delete(SECRET);
  return [...found];
}

export function withoutCredentials(report: Report, steps: readonly Step[]): Report {
  const known = credentialsOf(steps);
  const value = (given: Json | undefined): Json | undefined =>
    given && mapStrings(given, (text, isCredential) => (isCredential ? SECRET : maskCredentials(text)));
  const field = (one: FieldChange): FieldChange => ({ ...one, before: value(one.before), after: value(one.after) });
  const item = <T extends ResourceChange | Drift>(one: T): T => ({
    ...one,
    fields: one.fields.map(field),
    notes: one.notes.map(maskCredentials),
  });
  const message = (one: Message): Message => ({ ...one, text: redact(maskCredentials(one.text), known) });
  return {
    ...report,
    errors: report.errors.map(message),
    resources: report.resources.map(item),
    drift: report.drift.map(item),
    warnings: report.warnings.map(message),
  };
}
