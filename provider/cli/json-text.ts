import { lineAt, MAX_DEPTH, tooDeep, tooMany } from "./input";

interface JsonSplit {
  /** The top-level objects and arrays, each with the white space before it. */
  parts: string[];
  /** What follows them: other text, or a value that was cut off. */
  rest: string;
}

const SPACE = 32;
const MAX_VALUES = 2_000_000;
const MAX_ENTRIES = 50_000;

/**
 * Splits concatenated JSON values and enforces the limits, before any parser builds them. JSON.parse does neither, and
 * the tokenisers on npm need many times a file's size in memory for long white space or many escapes.
 */
export function splitJson(text: string): JsonSplit {
  const parts: string[] = [];
  let start = 0;
  let depth = 0;
  let values = 0;
  const entries: number[] = [];
  for (let at = 0; at < text.length; at++) {
    if (text.charCodeAt(at) === SPACE) continue;
    const character = text[at];
    // Each value within another comes first or follows a comma.
    if (character === "{" || character === "[") entries[++depth] = 0;
    if (depth > 0 && (character === "," || character === "{" || character === "[")) {
      if (depth > MAX_DEPTH) throw tooDeep(lineAt(text, at));
      if (++values > MAX_VALUES) throw tooMany(MAX_VALUES, "values");
      entries[depth] = (entries[depth] ?? 0) + 1;
      if (Number(entries[depth]) > MAX_ENTRIES)
        throw tooMany(MAX_ENTRIES, "entries in one list or object", lineAt(text, at));
    } else if (depth === 0) {
      if (character?.trim()) break;
    } else if (character === '"') {
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === "\\") at++;
    } else if ((character === "}" || character === "]") && --depth === 0) {
      parts.push(text.slice(start, at + 1));
      start = at + 1;
    }
  }
  return { parts, rest: text.slice(start).trim() };
}
