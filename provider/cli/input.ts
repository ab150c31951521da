import { createReadStream, statSync } from "node:fs";
import { Refusal } from "../core/fault";
import { decodeText, NOT_TEXT } from "../util/text";
import type { Host } from "./command";

export const MEBIBYTE = 2 ** 20;
const MAX_INPUT_BYTES = 96 * MEBIBYTE;
export const MAX_DEPTH = 100;

/** Input that cannot be read. The message is printed after the file's name, and never quotes the file's content. */
export class Unreadable extends Refusal {
  constructor(
    message: string,
    readonly line?: number,
  ) {
    super(message);
  }

  in(path: string): string {
    return `${placeOf(path, this.line)}: ${this.message}`;
  }
}

export function tooDeep(line: number): Unreadable {
  return new Unreadable(`nests deeper than the limit of ${MAX_DEPTH} levels.`, line);
}

/** Memory follows the number of values, of which a file of a given size can hold far more than any real one does. */
export function tooMany(limit: number, things: string, line?: number): Unreadable {
  return new Unreadable(`has more than the limit of ${limit.toLocaleString("en-US")} ${things}.`, line);
}

export function placeOf(path: string, line?: number): string {
  return `${path === "-" ? "<stdin>" : path}${line === undefined ? "" : `:${line}`}`;
}

const FILE_ERRORS: Record<string, string> = {
  ENOENT: "does not exist.",
  EISDIR: "is a folder. Name a file.",
  EACCES: "cannot be read: permission denied.",
};

export function fileError(error: unknown): Unreadable {
  if (error instanceof Unreadable) return error;
  const { code = "unknown error" } = error as NodeJS.ErrnoException;
  return new Unreadable(FILE_ERRORS[code] ?? `cannot be read (${code}).`);
}

/** Reads a file, or standard input for `-`. Every line of the result ends in a line feed alone. */
export async function readText(path: string, host: Host): Promise<string> {
  const requireSize = (bytes: number): void => {
    if (bytes > MAX_INPUT_BYTES) throw new Unreadable(`is larger than the limit of ${MAX_INPUT_BYTES / MEBIBYTE} MiB.`);
  };
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    if (path !== "-") requireSize(statSync(path).size);
    for await (const chunk of path === "-" ? host.stdin : createReadStream(path, { highWaterMark: MEBIBYTE })) {
      size += (chunk as Buffer).length;
      requireSize(size);
      chunks.push(chunk as Buffer);
    }
  } catch (error) {
    throw fileError(error);
  }
  const text = await decodeText(Buffer.concat(chunks.splice(0))).catch(() => {
    throw new Unreadable(NOT_TEXT);
  });
  // One replacement over the whole text would hold all of its matches at once.
  return text.includes("\r") ? text.replace(/.{1,65536}\n?/gs, (piece) => piece.split(/\r\n?/).join("\n")) : text;
}

/** The number of the line that holds `offset`, counted from 1. */
export function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return line;
}
