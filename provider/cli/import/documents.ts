import { type EventType, FAILSAFE_SCHEMA, type LoadOptions, loadAll, type State, Type, YAMLException } from "js-yaml";
import type { Json } from "../../util/json";
import type { Path } from "../../util/path";
import { MERGE_KEY } from "../../util/yaml";
import { lineAt, MAX_DEPTH, MEBIBYTE, tooDeep, tooMany, Unreadable } from "../input";
import { splitJson } from "../json-text";
import { readScalar } from "./scalars";

const MAX_MANIFEST_CHARACTERS = 32 * MEBIBYTE;
const MAX_ALIAS_GROWTH = 16 * MEBIBYTE;
const MAX_DOCUMENTS = 100_000;
/** In one document. The parser keeps each one's place, which takes ten times the memory of plain JSON. */
const MAX_NODES = 1_000_000;

export interface Spot {
  line: number;
  /** How an unquoted number or boolean was written. */
  spelling?: string;
}

/** One YAML or JSON document. */
export interface Document {
  value: Json;
  /** Finds the path in the file. For a path that the document lacks, it finds the nearest parent. */
  locate(path: Path): Spot;
}

interface Node extends Spot {
  value: unknown;
}

/** Reads each document alone, as kubectl does, so that a broken one does not hide the others. */
export function* readDocuments(text: string): Generator<Document | Unreadable> {
  if (text.length > MAX_MANIFEST_CHARACTERS) {
    throw new Unreadable(`is larger than the limit of ${MAX_MANIFEST_CHARACTERS / MEBIBYTE} MiB for manifests.`);
  }
  const allowance = { left: 2 * text.length + MAX_ALIAS_GROWTH };
  let line = 1;
  const parts = splitDocuments(text);
  if (parts.length > MAX_DOCUMENTS) throw tooMany(MAX_DOCUMENTS, "documents");
  for (const part of parts) {
    for (const document of parse(part, line)) {
      if (!(document instanceof Unreadable)) requireBounded(document.value, 0, allowance, line);
      yield document;
    }
    line += lineAt(part, part.length) - 1;
  }
}

/** js-yaml stops at a file's first error. The `yaml` package goes on, but needs three times the memory. */
function splitDocuments(text: string): string[] {
  const { parts, rest } = splitJson(text);
  if (rest === "") return parts;
  // Files joined with cat keep their byte order marks, and splitting at --- would part a %YAML line from its document.
  // Neither carries any meaning, so both are removed.
  const plain = text.replace(/(?<=^|\n)(\uFEFF|%YAML .*)/g, "");
  return plain.split(/(?<=\n)(?=---(?:\s|$))/, MAX_DOCUMENTS + 1);
}

/** The parser has no way to hand over how a value was spelt, so the scalar type leaves it here for the listener. */
let lastSpelling: string | undefined;

const SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    MERGE_KEY,
    new Type("!unquoted", {
      kind: "scalar",
      resolve: (data: string | null) => data === null || readScalar(data) !== undefined,
      construct(data: string | null) {
        lastSpelling = data ?? undefined;
        return data === null ? null : readScalar(data);
      },
    }),
  ],
  explicit: [
    ...["null", "bool", "int", "float"].map(
      (name) =>
        new Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", construct: (data) => readScalar(data ?? "~") ?? null }),
    ),
    new Type("tag:yaml.org,2002:binary", {
      kind: "scalar",
      construct: (data) => Buffer.from(data ?? "", "base64").toString(),
    }),
    // kubectl ignores the tags of other tools.
    ...(["scalar", "sequence", "mapping"] as const).map((kind) => new Type("", { kind, multi: true })),
  ],
});

function parse(text: string, firstLine: number): (Document | Unreadable)[] {
  const childrenOf = new Map<unknown, Node[]>();
  const open: Node[][] = [[]];
  let nodes = 0;
  const listener = (event: EventType, { result: value, line }: State): void => {
    if (event === "open") {
      if (++nodes > MAX_NODES) throw tooMany(MAX_NODES, "keys and values in one document", firstLine);
      open.push([]);
    } else {
      const children = open.pop() ?? [];
      if (typeof value === "object" && value !== null && !childrenOf.has(value)) childrenOf.set(value, children);
      // A scalar that starts its line or its item is first read as a key, and so is its own only child.
      const [first] = children;
      open.at(-1)?.push({ value, line: first?.line ?? firstLine + line, spelling: lastSpelling ?? first?.spelling });
    }
    lastSpelling = undefined;
  };
  const locate = (root: unknown, path: Path): Spot => {
    let value = root;
    let spot: Spot = { line: childrenOf.get(root)?.[0]?.line ?? firstLine };
    for (const segment of path) {
      const children = childrenOf.get(value) ?? [];
      const inList = typeof segment === "number";
      const at = inList ? segment : children.findLastIndex((key, i) => i % 2 === 0 && String(key.value) === segment);
      const [start, node] = [children[at], children[inList ? at : at + 1]];
      if (!start || !node) break;
      spot = { line: start.line, spelling: node.spelling };
      value = node.value;
    }
    return spot;
  };
  try {
    // `json` lets the last of two equal keys win, as it does in kubectl.
    const options: LoadOptions & { maxDepth: number } = { schema: SCHEMA, json: true, listener, maxDepth: MAX_DEPTH };
    return loadAll(text, null, options).map((value) =>
      typeof value === "string" && /StorageClass|kind:\s*Volume(Attributes|Snapshot)Class/.test(value)
        ? invalid("it is one piece of text, without keys", text, firstLine)
        : { value: value as Json, locate: (at) => locate(value, at) },
    );
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const line = firstLine + (error.mark?.line ?? 0);
    if (error.reason.includes("maxDepth")) throw tooDeep(line);
    return [invalid(error.reason, text, line)];
  }
}

const HINTS: readonly [sign: RegExp, hint: string][] = [
  [/\0/, "If it is UTF-16, it needs a byte order mark. Save it as UTF-8."],
  [/^```/m, "Remove the Markdown fence."],
  [/\{\{[-. ]/, "If it is a template, render it first."],
  [/\u00a0/, "It has no-break spaces, as text from a web page does. Make them plain spaces."],
];

function invalid(reason: string, text: string, line: number): Unreadable {
  const hint = HINTS.find(([sign]) => sign.test(text))?.[1];
  return new Unreadable(`is not valid YAML or JSON: ${reason}.${hint ? ` ${hint}` : ""}`, line);
}

/** A small file can expand enormously through aliases. This walks the expanded value, and stops at the limits. */
function requireBounded(value: Json | undefined, depth: number, allowance: { left: number }, line: number): void {
  if (depth > MAX_DEPTH) throw tooDeep(line);
  allowance.left -= typeof value === "string" ? value.length + 1 : 1;
  if (allowance.left < 0) {
    throw new Unreadable(`has aliases that expand past the limit of ${MAX_ALIAS_GROWTH / MEBIBYTE} MiB.`, line);
  }
  if (typeof value !== "object" || value === null) return;
  if (!Array.isArray(value)) for (const key of Object.keys(value)) allowance.left -= key.length;
  for (const part of Object.values(value)) requireBounded(part, depth + 1, allowance, line);
}
