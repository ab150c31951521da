// The options that `report`, `preview` and `drift` share.

import { choice, type parseOptions, UsageError } from "../command";
import { CONDITIONS, type Condition } from "./gate";
import { DEFAULT_MAX_BYTES, MIN_MAX_BYTES } from "./markdown";

export const REPORT_OPTIONS = {
  format: { type: "string", default: "markdown" },
  "fail-on": { type: "string", multiple: true },
  "detailed-exitcode": { type: "boolean" },
  id: { type: "string" },
  commit: { type: "string" },
  "max-bytes": { type: "string", default: String(DEFAULT_MAX_BYTES) },
} as const;

export function optionsHelp(defaultGate: string): string {
  return `  --format FORMAT        markdown (the default), text or json
  --fail-on LIST         Exit with 3 on any of: ${CONDITIONS.join(", ")}. Or none.
                         Default: ${defaultGate}
  --detailed-exitcode    Exit with 2 when there are changes
  --id TEXT              Keys the comment's marker. Default: project/stack
  --commit SHA           The commit that was previewed
  --max-bytes N          The size limit of the Markdown. Default: ${DEFAULT_MAX_BYTES}`;
}

export const EXIT_CODES_HELP = `Exit codes:
  0    There is nothing that --fail-on names
  1    Pulumi failed, or its output cannot show what --fail-on names. The report says so
  2    There are changes, with --detailed-exitcode
  3    There is a change or drift that --fail-on names
  64   Bad command line`;

export interface Settings {
  format: "markdown" | "text" | "json";
  /** Undefined leaves it to the kind of input. */
  failOn?: Condition[];
  detailedExitCode: boolean;
  id?: string;
  commit?: string;
  maxBytes: number;
}

const MAX_LABEL_BYTES = 200;

export function settingsOf(flags: ReturnType<typeof parseOptions<typeof REPORT_OPTIONS>>["values"]): Settings {
  const { id, commit } = flags;
  if ([id, commit].some((label) => Buffer.byteLength(label ?? "") > MAX_LABEL_BYTES)) {
    throw new UsageError(`--id and --commit take at most ${MAX_LABEL_BYTES} bytes.`);
  }
  return {
    format: choice("--format", flags.format, ["markdown", "text", "json"]),
    failOn: flags["fail-on"] && conditionsIn(flags["fail-on"]),
    detailedExitCode: flags["detailed-exitcode"] ?? false,
    id,
    commit,
    maxBytes: wholeNumber("--max-bytes", flags["max-bytes"], MIN_MAX_BYTES),
  };
}

function conditionsIn(lists: readonly string[]): Condition[] {
  const words = lists.flatMap((list) => list.split(","));
  const named = words.map((word) => choice<Condition | "none">("--fail-on", word.trim(), [...CONDITIONS, "none"]));
  const conditions = named.filter((word) => word !== "none");
  if (conditions.length > 0 && named.includes("none")) throw new UsageError("--fail-on takes none only by itself.");
  return [...new Set(conditions)];
}

export function wholeNumber(flag: string, given: string, minimum: number): number {
  if (/^\d+$/.test(given) && Number(given) >= minimum) return Number(given);
  throw new UsageError(`${flag} takes a whole number, ${minimum} or more.`);
}
