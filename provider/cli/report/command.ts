import { Refusal } from "../../core/fault";
import { listed } from "../../util/wording";
import { choice, EXIT, type Host, parseOptions, say, UsageError } from "../command";
import { readText, Unreadable } from "../input";
import { buildReport, type Circumstances } from "./build";
import { DEFAULT_MAX_BYTES, MIN_MAX_BYTES, renderMarkdown } from "./markdown";
import { GATES, type Report } from "./model";
import { outlineOf } from "./outline";
import { type Preview, parsePreview, withoutPreamble } from "./preview";
import { hasLookedForDrift, showsPendingDeletes } from "./steps";
import { renderText } from "./text";

export const help = `Usage: kube-storage report [PREVIEW.json] [OPTIONS]

Turns the output of "pulumi preview --json" into a pull request comment,
and that of "pulumi refresh --preview-only --json" into a drift report.
Without a file, or with -, it reads standard input.

Options:
  --format FORMAT        markdown (the default), text or json
  --fail-on LIST         Exit with 3 on any of: replace, delete, data-loss, drift
  --detailed-exitcode    Exit with 2 when there are changes
  --pulumi-exit-code N   Pulumi's own exit code. Any but 0 makes it a failed preview
  --id TEXT              Keys the comment's marker. Default: project/stack
  --commit SHA           The commit that was previewed
  --max-bytes N          The size limit of the Markdown. Default: ${DEFAULT_MAX_BYTES}

Exit codes:
  0    The preview succeeded
  1    The preview failed, was cut off or could not be read. The report says so
  2    There are changes, with --detailed-exitcode
  3    There is a change or drift that --fail-on names
  64   Bad command line
`;

const OPTIONS = {
  format: { type: "string", default: "markdown" },
  "fail-on": { type: "string", multiple: true },
  "detailed-exitcode": { type: "boolean" },
  "pulumi-exit-code": { type: "string", default: "0" },
  id: { type: "string" },
  commit: { type: "string" },
  "max-bytes": { type: "string", default: String(DEFAULT_MAX_BYTES) },
} as const;

const MAX_LABEL_BYTES = 200;

const PREAMBLE =
  "The text before the JSON, such as a policy pack prints, is left out. Policy violations show only in Pulumi's exit code, so pass --pulumi-exit-code.";

const NO_REFRESH =
  'The preview has no refresh, so it cannot show drift. Give the output of "pulumi refresh --preview-only --json", or add --refresh and --show-sames.';

const FORMATS = {
  markdown: (report: Report, maxBytes: number): string => renderMarkdown(outlineOf(report), report.marker, maxBytes),
  text: (report: Report): string => renderText(outlineOf(report)),
  json: (report: Report): string => `${JSON.stringify(report, null, 2)}\n`,
};

export async function run(args: string[], host: Host): Promise<number> {
  const { values: flags, positionals } = parseOptions(args, OPTIONS, 1);
  const format = choice("--format", flags.format, ["markdown", "text", "json"]);
  const gates = (flags["fail-on"] ?? [])
    .flatMap((list) => list.split(","))
    .map((g) => choice("--fail-on", g.trim(), [...GATES, "drift"]));
  const maxBytes = wholeNumber("--max-bytes", flags["max-bytes"], MIN_MAX_BYTES);
  const pulumiCode = wholeNumber("--pulumi-exit-code", flags["pulumi-exit-code"], 0);
  if ([flags.id, flags.commit].some((label) => Buffer.byteLength(label ?? "") > MAX_LABEL_BYTES)) {
    throw new UsageError(`--id and --commit take at most ${MAX_LABEL_BYTES} bytes.`);
  }
  if (positionals.length === 0 && host.stdin.isTTY) {
    throw new UsageError('Name a file, or pipe "pulumi preview --json" into this command.');
  }

  const { preview, failures } = await read(positionals[0] ?? "-", host);
  if (pulumiCode !== 0) failures.push(`Pulumi exited with code ${pulumiCode}. See its log.`);
  // `--fail-on drift` must not pass on a preview that never refreshed.
  if (gates.includes("drift") && preview.changeSummary && !hasLookedForDrift(preview.steps ?? []))
    failures.push(NO_REFRESH);
  const report = reportOf(preview, { id: flags.id, commit: flags.commit, failures });
  host.stdout.write(FORMATS[format](report, maxBytes));

  if (report.status === "failed") {
    say(host, "error", failures[0] ?? "The preview failed. The report has the errors.");
    return EXIT.failed;
  }
  if (gates.some((gate) => gate === "delete" || gate === "data-loss") && !showsPendingDeletes(preview.steps ?? [])) {
    say(host, "warning", "Pulumi lists a pending delete only under --show-replacement-steps. Make sure to pass it.");
  }
  const tripped = gates.filter((gate) => (gate === "drift" ? report.drift.length > 0 : report.labels.includes(gate)));
  if (tripped.length > 0) {
    say(
      host,
      "error",
      `The preview has ${tripped.includes("drift") ? "what" : "changes that"} --fail-on forbids: ${listed(tripped)}.`,
    );
    return EXIT.forbidden;
  }
  return flags["detailed-exitcode"] && report.status === "changes" ? EXIT.found : EXIT.ok;
}

/** Unreadable input still gets a report, so that it replaces the comment of an earlier, better run. */
async function read(path: string, host: Host): Promise<{ preview: Preview; failures: string[] }> {
  try {
    const text = await readText(path, host);
    const document = withoutPreamble(text);
    const preview = parsePreview(document);
    if (document.length < text.length) say(host, "note", PREAMBLE);
    return { preview, failures: [] };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return { preview: {}, failures: [error.in(path)] };
  }
}

/** State that this release cannot read, such as that of a later one, makes a failed report too. */
function reportOf(preview: Preview, circumstances: Circumstances): Report {
  try {
    return buildReport(preview, circumstances);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return buildReport({}, { ...circumstances, failures: [...circumstances.failures, error.message] });
  }
}

function wholeNumber(flag: string, given: string, minimum: number): number {
  if (/^\d+$/.test(given) && Number(given) >= minimum) return Number(given);
  throw new UsageError(`${flag} takes a whole number, ${minimum} or more.`);
}
