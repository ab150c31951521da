import { idOf } from "../../core/common-fields";
import { recordedLogin } from "../../etcd/client/login";
import { listed, quoted } from "../../util/wording";
import { CLUSTER_HELP, CLUSTER_OPTIONS, connect } from "../cluster";
import { EXIT, type Host, parseOptions, printable } from "../command";
import { ETCD, parseTarget, requireEtcds } from "../target";
import { Defragmentation } from "./defragmentation";

export const help = `Usage: kube-storage defrag NAMESPACE/NAME [OPTIONS]

Gives an etcd's unused space back. It compacts the history up to the current revision,
defragments one member at a time, and clears a NOSPACE alarm. Every key keeps its value.
Earlier revisions can no longer be read or watched.

Options:
${CLUSTER_HELP}

Exit codes:
  0    Done, and the etcd takes writes
  1    Failure, or the data alone fills the quota
  64   Bad command line
`;

export async function run(args: string[], host: Host): Promise<number> {
  const { values: flags, positionals } = parseOptions(args, CLUSTER_OPTIONS, 1);
  const target = parseTarget(positionals[0], ETCD);
  const id = quoted(idOf(target));
  const api = await connect(flags, host);
  const etcds = await requireEtcds(api, target);
  for (const { type, pods } of etcds) {
    if (etcds.length > 1) host.stdout.write(`${type} ${id}, with ${listed(pods.map((pod) => pod.metadata.name))}:\n`);
    const print = (line: string): unknown => host.stdout.write(`${printable(line)}\n`);
    await new Defragmentation({
      api,
      label: `${type} ${id}`,
      pods,
      login: await recordedLogin(api, pods),
      print,
    }).run();
  }
  return EXIT.ok;
}
