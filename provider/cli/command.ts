import type { Readable } from "node:stream";
import { type ParseArgsConfig, parseArgs } from "node:util";
import { messageOf, Refusal } from "../core/fault";
import { listed, quoted, suggestion } from "../util/wording";

/** What a command needs of `process`. */
export interface Host {
  stdin: Readable & { isTTY?: boolean };
  stdout: { write(text: string): unknown };
  stderr: { write(text: string): unknown };
  env: NodeJS.ProcessEnv;
}

export interface Command {
  help: string;
  run(args: string[], host: Host): Promise<number>;
}

/** A bad command line has a code of its own, so that a typo cannot pass for "there are changes". */
export const EXIT = { ok: 0, failed: 1, found: 2, forbidden: 3, usage: 64 } as const;

export class UsageError extends Refusal {}

export type Severity = "error" | "warning" | "note";

export function say(host: Host, severity: Severity, message: string): void {
  host.stderr.write(`${severity}: ${printable(message)}\n`);
}

/** Escapes the characters that control a terminal or the direction of text. Line feeds and tabs stay. */
export function printable(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

/** One argument of a POSIX shell command that the user may paste. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

type Options = NonNullable<ParseArgsConfig["options"]>;
type Parsed<T extends Options> = ReturnType<typeof parseArgs<{ options: T; allowPositionals: true }>>;

export function parseOptions<T extends Options>(args: string[], options: T, maxPositionals: number): Parsed<T> {
  const names = Object.keys(options);
  for (const token of parseArgs({ args, options: options as Options, strict: false, tokens: true }).tokens) {
    if (token.kind !== "option") continue;
    if (!names.includes(token.name)) {
      const flags = names.map((name) => `--${name}`);
      throw new UsageError(`There is no option ${quoted(token.rawName)}.${suggestion(token.rawName, flags)}`);
    }
    // An unset shell variable must not select the ambient cluster, or switch a gate off.
    if (token.value === "") throw new UsageError(`${token.rawName} needs a value.`);
  }
  try {
    const parsed = parseArgs({ args, options, allowPositionals: true });
    const extra = parsed.positionals[maxPositionals];
    if (extra !== undefined) throw new Error(`Unexpected argument ${quoted(extra)}.`);
    return parsed;
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

export function choice<T extends string>(flag: string, given: string, allowed: readonly T[]): T {
  const match = allowed.find((option) => option === given);
  if (match === undefined) throw new UsageError(`${flag} takes ${listed(allowed, "or")}, not ${quoted(given)}.`);
  return match;
}
