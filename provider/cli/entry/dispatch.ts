import { Refusal } from "../../core/fault";
import { listed, quoted, suggestion } from "../../util/wording";
import { type Command, EXIT, type Host, say, UsageError } from "../command";

// Each command loads its code, and its libraries, only when it runs.
const COMMANDS = new Map<string, () => Command>([
  ["import", () => require("../import/command") as Command],
  ["preview", () => require("../preview/command") as Command],
  ["drift", () => require("../drift/command") as Command],
  ["report", () => require("../report/command") as Command],
  ["doctor", () => require("../doctor/command") as Command],
  ["usage", () => require("../usage/command") as Command],
  ["defrag", () => require("../defrag/command") as Command],
  ["snapshot", () => require("../snapshot/command") as Command],
  ["snapshots", () => require("../snapshots/command") as Command],
  ["upload", () => require("../upload/command") as Command],
]);

const HELP = `Usage: kube-storage COMMAND [OPTIONS]

Commands:
  import     Print a TypeScript module that adopts existing classes
  preview    Preview the stack as a pull request comment, and fail on data loss
  drift      Compare the cluster with the stack's state, and fail if they differ
  report     Do either from Pulumi's saved output
  doctor     Explain storage trouble in a cluster
  usage      List what uses each StorageClass, or print the program that moves it
  defrag     Give an etcd's unused space back, and clear its NOSPACE alarm
  snapshot   Save a snapshot of an etcd to a local file
  snapshots  List the snapshots on a lockserver's claim or in its bucket
  upload     Copy a snapshot from a local file to a claim, for restoreFrom

Options:
  -h, --help   Show this help, or a command's
  --version    Show the version

Results go to standard output and messages to standard error.

Exit codes:
  0    Success
  1    Failure
  2    Changes (--detailed-exitcode) or problems (doctor)
  3    A change or drift that --fail-on forbids
  64   Bad command line
`;

/** Runs a command line and returns its exit code. */
export async function dispatch([name, ...args]: readonly string[], host: Host): Promise<number> {
  const print = (text: string): number => {
    host.stdout.write(text);
    return EXIT.ok;
  };
  const load = COMMANDS.get(name ?? "");
  try {
    if (name === "--version") return print(`${require("../../../package.json").version}\n`);
    if (name === "--help" || name === "-h" || name === "help") return print(HELP);
    if (name === undefined) throw new UsageError(`Name a command: ${listed([...COMMANDS.keys()], "or")}.`);
    if (!load) throw new UsageError(`There is no command ${quoted(name)}.${suggestion(name, [...COMMANDS.keys()])}`);
    const command = load();
    // What follows "--" is not for this command.
    const asksForHelp = ["--help", "-h"].includes(args.find((arg) => ["--help", "-h", "--"].includes(arg)) ?? "");
    return asksForHelp ? print(command.help) : await command.run(args, host);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say(host, "error", error.message);
    if (!(error instanceof UsageError)) return EXIT.failed;
    host.stderr.write(`See "kube-storage ${load ? `${name} ` : ""}--help".\n`);
    return EXIT.usage;
  }
}
