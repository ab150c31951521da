// Writes values and names as TypeScript, laid out as a formatter would.

import { isObject, type Json } from "../../util/json";
import { childPath } from "../../util/path";
import { printable } from "../command";

const WIDTH = 100;
/** The words of TypeScript, and the two names that the module itself declares. */
const RESERVED = `abstract any arguments as async await boolean break case catch class const constructor continue
  debugger declare default delete do else enum eval export exports extends false finally for function global globalThis
  if implements import in instanceof interface let module new null number of package private process protected public
  require return static string super switch symbol then this throw true try type typeof undefined var void while with
  yield config pulumi`.split(/\s+/);

/** Hands out camel-case identifiers, each only once. */
export class Identifiers {
  private readonly taken = new Set<string>();
  private readonly lastSuffix = new Map<string, number>();

  for(name: string): string {
    const camel = name.replace(/[^A-Za-z0-9]+(.?)/g, (_gap, next: string) => next.toUpperCase());
    const stem = /^\d/.test(camel) ? `class${camel}` : RESERVED.includes(camel) ? `${camel}Class` : camel;
    let identifier = stem;
    while (this.taken.has(identifier)) {
      const suffix = (this.lastSuffix.get(stem) ?? 1) + 1;
      this.lastSuffix.set(stem, suffix);
      identifier = `${stem}_${suffix}`;
    }
    this.taken.add(identifier);
    return identifier;
  }
}

export function stringLiteral(text: string): string {
  return printable(JSON.stringify(text));
}

export function comment(text: string): string {
  const lines = printable(text.replace(/\s+/g, " ")).match(/\S.{0,95}(?= |$)|\S+/g) ?? [];
  return lines.map((line) => `// ${line}\n`).join("");
}

/** Code to write in place of the value at a path, if any. */
type Substitute = (path: string) => string | undefined;

/** Writes the outermost object with one member on each line. A nested value takes a single line if it fits. */
export function literal(value: Json | undefined, substitute: Substitute, path = "", indent = "", lead = 0): string {
  const code = substitute(path);
  if (code !== undefined) return code;
  if (typeof value === "string") return stringLiteral(value);
  if (typeof value !== "object" || value === null) return String(value);
  const inner = `${indent}  `;
  const members = Array.isArray(value)
    ? value.map((item, i) => literal(item, substitute, childPath(path, i), inner))
    : Object.entries(value).map(([key, part]) => {
        const label = `${propertyName(key)}: `;
        return label + literal(part, substitute, childPath(path, key), inner, label.length);
      });
  const oneLine = isObject(value) ? `{ ${members.join(", ")} }` : `[${members.join(", ")}]`;
  if (path !== "" && indent.length + lead + oneLine.length < WIDTH && !oneLine.includes("\n")) return oneLine;
  const body = members.map((text) => `${inner}${text},\n`).join("");
  return isObject(value) ? `{\n${body}${indent}}` : `[\n${body}${indent}]`;
}

function propertyName(key: string): string {
  // Written plainly, or even quoted, this key would set the object's prototype.
  if (key === "__proto__") return '["__proto__"]';
  return /^[A-Za-z_$][\w$]*$/.test(key) ? key : stringLiteral(key);
}
