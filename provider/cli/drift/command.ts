import { type Host, UsageError } from "../command";
import { readCommandLine, runPulumi } from "../report/engine";
import { EXIT_CODES_HELP, optionsHelp } from "../report/options";
import { publish } from "../report/publish";

const FLAGS = ["--preview-only", "--json"];

export const help = `Usage: kube-storage drift [OPTIONS] [-- PULUMI_OPTIONS]

Prints how the cluster differs from the stack's state, and fails if it does. It changes neither.
It runs "pulumi refresh ${FLAGS.join(" ")}",
and passes on what follows --, such as --stack prod.

Options:
${optionsHelp("drift")}

${EXIT_CODES_HELP}
`;

export async function run(args: string[], host: Host): Promise<number> {
  const { settings, passedOn } = readCommandLine(args);
  const { failOn = [] } = settings;
  if (failOn.length > 0 && !failOn.includes("drift")) {
    throw new UsageError(
      'A refresh shows only drift, so --fail-on has to name it. For the rest, run "kube-storage preview".',
    );
  }
  return publish(await runPulumi("refresh", [...FLAGS, ...passedOn], host), settings, host);
}
