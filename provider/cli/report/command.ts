import { type Host, parseOptions, UsageError } from "../command";
import { readText } from "../input";
import { exitFailures } from "./engine";
import { EXIT_CODES_HELP, optionsHelp, REPORT_OPTIONS, settingsOf, wholeNumber } from "./options";
import { publish } from "./publish";

export const help = `Usage: kube-storage report [PREVIEW.json] [OPTIONS]

Turns saved output of "pulumi preview --json" into a pull request comment,
and that of "pulumi refresh --preview-only --json" into a drift report.
Without a file, or with -, it reads standard input.
"kube-storage preview" and "kube-storage drift" also run Pulumi, with the right flags.

Options:
${optionsHelp("data-loss for a preview, and drift for a refresh")}
  --pulumi-exit-code N   Pulumi's own exit code. Any but 0 makes it a failed preview

${EXIT_CODES_HELP}
`;

const OPTIONS = { ...REPORT_OPTIONS, "pulumi-exit-code": { type: "string", default: "0" } } as const;

export async function run(args: string[], host: Host): Promise<number> {
  const { values: flags, positionals } = parseOptions(args, OPTIONS, 1);
  const settings = settingsOf(flags);
  const failures = exitFailures(wholeNumber("--pulumi-exit-code", flags["pulumi-exit-code"], 0));
  if (positionals.length === 0 && host.stdin.isTTY) {
    throw new UsageError('Name a file or pipe one in, or run "kube-storage preview".');
  }
  const name = positionals[0] ?? "-";
  return publish({ name, read: () => readText(name, host), failures }, settings, host);
}
