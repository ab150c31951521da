import type { Listed } from "../../etcd/lockserver/snapshots/store";
import { roughly } from "../../etcd/shared/health";
import { timestamp } from "../../etcd/shared/notice";
import { CLUSTER_HELP, CLUSTER_OPTIONS, connect } from "../cluster";
import { EXIT, type Host, parseOptions, printable } from "../command";
import { ETCD, parseTarget } from "../target";
import { findStore, namedStore, STORE_OPTIONS } from "./find-store";
import { listSnapshots } from "./listing";

export const help = `Usage: kube-storage snapshots NAMESPACE/NAME [OPTIONS]

Lists the snapshots that restoreFrom can name, oldest first, with their time, size and revision.
It reads the claim or the bucket of the EtcdLockserver's backup, through a pod that it runs for a moment.

Options:
  --json                 Print JSON
  --image IMAGE          For that pod. Default: the image that the schedule uses
  --claim NAME           Read this claim
  --bucket URL           Read this bucket, as in a new cluster. These are as in backup.bucket:
      --secret NAME, --service-account NAME, --endpoint URL, --region NAME, --account NAME
${CLUSTER_HELP}

Exit codes:
  0    Listed, even if there is no snapshot
  1    Failure
  64   Bad command line
`;

const OPTIONS = { json: { type: "boolean" }, ...STORE_OPTIONS, ...CLUSTER_OPTIONS } as const;

export async function run(args: string[], host: Host): Promise<number> {
  const { values: flags, positionals } = parseOptions(args, OPTIONS, 1);
  const target = parseTarget(positionals[0], ETCD);
  const named = namedStore(flags);
  const api = await connect(flags, host);
  const store = await findStore(api, target, named, flags.image);
  const listed = await listSnapshots(api, target, store, host);
  const snapshots = listed.sort((a, b) => a.savedAt - b.savedAt || a.file.localeCompare(b.file));
  if (flags.json) {
    const entries = snapshots.map(({ savedAt, ...rest }) => ({ ...rest, savedAt: timestamp(savedAt) }));
    host.stdout.write(`${JSON.stringify({ snapshots: entries }, null, 2)}\n`);
  } else if (snapshots.length > 0) {
    host.stdout.write(printable(tableOf(snapshots)));
  } else {
    host.stderr.write(printable(`There is no snapshot in ${store.label}.\n`));
  }
  return EXIT.ok;
}

function tableOf(snapshots: readonly Listed[]): string {
  const rows = [
    ["SAVED", "SIZE", "REVISION", "FILE"],
    ...snapshots.map(({ savedAt, size, revision = "-", file }) => [
      timestamp(savedAt),
      roughly(BigInt(size)),
      revision,
      file,
    ]),
  ];
  const widths = [0, 1, 2].map((column) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  return rows.map((row) => `${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ")}\n`).join("");
}
