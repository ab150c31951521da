import type { Host } from "../command";
import { readCommandLine, runPulumi } from "../report/engine";
import { EXIT_CODES_HELP, optionsHelp } from "../report/options";
import { publish } from "../report/publish";

/** Without the two `--show` flags, Pulumi leaves out pending deletes, and drift that matches the program. */
const FLAGS = ["--refresh", "--show-sames", "--show-replacement-steps", "--json"];

export const help = `Usage: kube-storage preview [OPTIONS] [-- PULUMI_OPTIONS]

Prints what "pulumi up --refresh" would do as a pull request comment, and fails on data loss.
It runs "pulumi preview ${FLAGS.join(" ")}",
and passes on what follows --, such as --stack prod.

Options:
${optionsHelp("data-loss")}

${EXIT_CODES_HELP}
`;

export async function run(args: string[], host: Host): Promise<number> {
  const { settings, passedOn } = readCommandLine(args);
  return publish(await runPulumi("preview", [...FLAGS, ...passedOn], host), settings, host);
}
