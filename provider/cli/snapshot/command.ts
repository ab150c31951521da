import { idOf, type ObjectName } from "../../core/common-fields";
import { Refusal } from "../../core/fault";
import { dnsSubdomain } from "../../core/names";
import type { EtcdView, MemberStatus } from "../../etcd/client/calls";
import { tlsOf } from "../../etcd/client/mounted-tls";
import { SnapshotCheck, snapshotSource, streamSnapshot } from "../../etcd/client/snapshot";
import { ETCD_KINDS, type FoundEtcd, findEtcds, findWorkload } from "../../etcd/find";
import type { Api } from "../../kube/api";
import type { Connection } from "../../kube/connection";
import { PodRefused, PodUnreachable } from "../../kube/errors";
import { asClause, listed, quoted } from "../../util/wording";
import { CLUSTER_HELP, CLUSTER_OPTIONS, connect } from "../cluster";
import { choice, EXIT, type Host, parseOptions, printable, say, UsageError } from "../command";
import { inMebibytes, progressOf } from "../progress";
import { ETCD, missingEtcdRights, parseTarget } from "../target";
import { ACCESS_HELP, ACCESS_OPTIONS, checkAccessFlags, observeAsGiven } from "./access";
import { writeAtomically } from "./output";

const KINDS = ETCD_KINDS.map(({ table }) => table.type);
const OTHER = "etcd";

export const help = `Usage: kube-storage snapshot NAMESPACE/NAME --output FILE [OPTIONS]

Saves a snapshot of an etcd to a local file, and checks its hash. FILE is written
only once the whole snapshot has arrived. NAME is one of this package's etcds, or the
StatefulSet, Deployment or pod of any other.

Options:
  -o, --output FILE      Where to save it
  --overwrite            Replace FILE if it exists
  --kind KIND            For etcds that share a name: ${listed(KINDS, "or")}
${ACCESS_HELP}
${CLUSTER_HELP}

Exit codes:
  0    Saved
  1    Failure, and FILE is as it was
  64   Bad command line
`;

const OPTIONS = {
  output: { type: "string", short: "o" },
  overwrite: { type: "boolean" },
  kind: { type: "string" },
  ...ACCESS_OPTIONS,
  ...CLUSTER_OPTIONS,
} as const;

export async function run(args: string[], host: Host): Promise<number> {
  const { values: flags, positionals } = parseOptions(args, OPTIONS, 1);
  const target = parseTarget(positionals[0], { ...ETCD, rule: dnsSubdomain });
  const kind = flags.kind && choice("--kind", flags.kind, KINDS);
  if (!flags.output || flags.output === "-") throw new UsageError("Name the file to write with --output.");
  checkAccessFlags(flags);
  const api = await connect(flags, host);
  const id = quoted(idOf(target));
  const ours = await findEtcds(api, target);
  const etcd = ours.length > 0 ? pick(ours, kind, id) : await requireWorkload(api, target);
  const label = `${etcd.type} ${id}`;
  const view = await observeAsGiven(api, etcd.pods, ours.length > 0, flags, host);
  const source = chooseSource(view, etcd, label, host);

  const check = new SnapshotCheck();
  await writeAtomically(flags.output, download(api.connection, source, check, host), flags.overwrite === true).catch(
    (error: unknown) => {
      if (error instanceof PodRefused) throw refused(label, error.message);
      if (!(error instanceof PodUnreachable)) throw error;
      throw new Refusal(`The snapshot of ${label} was not saved. ${error.message} Run the command again.`);
    },
  );
  const size = inMebibytes(check.size);
  const saved = `Saved ${size} from ${source.pod.metadata.name}, at revision ${source.revision} or later, to ${flags.output}.`;
  host.stdout.write(`${printable(saved)}\n`);
  return EXIT.ok;
}

function pick(found: readonly FoundEtcd[], kind: string | undefined, id: string): FoundEtcd {
  const [etcd, namesake] = found.filter(({ type }) => !kind || type === kind);
  if (etcd && !namesake) return etcd;
  const choices = found.map(({ type }) => `--kind ${type}`);
  const trouble = etcd ? `Several etcds are named ${id}` : `No ${kind} named ${id} has pods`;
  throw new Refusal(`${trouble}. Give ${listed(choices, "or")}.`);
}

async function requireWorkload(api: Api, target: ObjectName): Promise<FoundEtcd> {
  const pods = await findWorkload(api, target);
  if (pods.length > 0) return { type: OTHER, pods };
  throw new Refusal(
    `No etcd named ${quoted(idOf(target))} has pods. Name its StatefulSet, its Deployment or one of its pods, and check --context.`,
  );
}

function refused(label: string, words: string): Refusal {
  return new Refusal(
    `${label} runs, but refuses our requests. ${asClause(words)}. A snapshot takes a user with the root role. Give its password with --password-secret, or its certificate with --cert.`,
  );
}

function explainSilence({ type, pods }: FoundEtcd): string {
  if (type === OTHER)
    return "If it has TLS, give --cacert, --cert and --key. Check --port too. A password is taken only while there is a quorum.";
  const secret = pods.map(tlsOf).find(Boolean)?.server;
  const needs = secret ? `Asking them takes the certificate in the Secret ${quoted(secret)}. ` : "";
  return `${needs}Run \`kube-storage doctor\`. A member that has restarted without a quorum answers nobody, and docs/guides/disaster-recovery.md says how to copy its data.`;
}

function chooseSource(view: EtcdView | undefined, etcd: FoundEtcd, label: string, host: Host): MemberStatus {
  if (!view) throw missingEtcdRights(label, etcd.pods);
  if (view.refusal) throw refused(label, view.refusal);
  const source = snapshotSource(view);
  if (!source) throw new Refusal(`No voter of ${label} answers, so nothing was saved. ${explainSilence(etcd)}`);
  const { name } = source.pod.metadata;
  // One pod of several may well follow a leader that was not asked.
  if (!view.leader && etcd.type === OTHER && etcd.pods.length === 1 && source.leader) {
    say(host, "warning", `${name} is not the leader, so it may lack the very last writes that etcd acknowledged.`);
  } else if (!view.leader) {
    const risk = "It may lack the last writes that etcd acknowledged.";
    const why = "which has the highest revision of the voters that answer";
    say(host, "warning", `${label} has no quorum. The snapshot comes from ${name}, ${why}. ${risk}`);
  }
  if (view.alarms.some(({ type }) => type === "CORRUPT")) {
    say(
      host,
      "warning",
      `${label} has a CORRUPT alarm, so its data may be wrong, and restoreFrom refuses this snapshot. Keep your earlier ones.`,
    );
  }
  return source;
}

/** Ends with an error unless the snapshot is whole. */
async function* download(
  connection: Connection,
  source: MemberStatus,
  check: SnapshotCheck,
  host: Host,
): AsyncGenerator<Buffer> {
  const progress = progressOf(host, "Received");
  for await (const { data, remaining } of streamSnapshot(connection, source)) {
    check.update(data);
    if (remaining > 0) progress(check.size, check.size + remaining);
    yield data;
  }
  if (check.isWhole) return;
  throw new PodUnreachable(
    `What ${source.pod.metadata.name} sent does not match its hash, so it is cut short or damaged.`,
  );
}
