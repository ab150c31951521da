import { POD_LOG } from "../../etcd/client/crash";
import { SECRETS } from "../../kube/objects";
import { listed } from "../../util/wording";
import { CLUSTER_HELP, connect, SURVEY_OPTIONS } from "../cluster";
import { EXIT, type Host, parseOptions, say } from "../command";
import { PORT_FORWARD, readClusterState } from "./cluster-state";
import { examine, problemsIn } from "./examine";
import { renderText } from "./text";

export const help = `Usage: kube-storage doctor [OPTIONS]

Explains storage trouble for any workload, and gives the fix. It only reads.

Options:
  -n, --namespace NAME   Default: all namespaces
  --json                 Print the findings as JSON
${CLUSTER_HELP}

Exit codes:
  0    No errors or warnings
  1    The cluster could not be read
  2    There are errors or warnings
  64   Bad command line
`;

/** What to say of a missing right that is not `list`. */
const UNLISTED = new Map([
  [PORT_FORWARD, `The credentials may not use ${PORT_FORWARD}, so etcd's alarms were not checked.`],
  [POD_LOG, `The credentials may not get ${POD_LOG}, so the last words of an operator's etcd were not read.`],
  [
    SECRETS.plural,
    "The credentials may not get secrets, so the certificates and alarms of an etcd with TLS were not checked.",
  ],
]);

export async function run(args: string[], host: Host): Promise<number> {
  const { values: flags } = parseOptions(args, SURVEY_OPTIONS, 0);
  const examination = examine(await readClusterState(await connect(flags, host), flags.namespace));
  const lists = examination.unreadable.filter((resource) => !UNLISTED.has(resource));
  if (lists.length > 0) {
    const resources = listed(lists, "or");
    say(host, "warning", `The credentials may not list ${resources}, so the checks that need them were skipped.`);
  }
  for (const [resource, warning] of UNLISTED) {
    if (examination.unreadable.includes(resource)) say(host, "warning", warning);
  }
  host.stdout.write(flags.json ? `${JSON.stringify(examination, null, 2)}\n` : renderText(examination));
  return problemsIn(examination).length > 0 ? EXIT.found : EXIT.ok;
}
