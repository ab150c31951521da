import { statSync } from "node:fs";
import { basename } from "node:path";
import { labelOf } from "../../core/common-fields";
import { Refusal } from "../../core/fault";
import { dnsSubdomain } from "../../core/names";
import { SnapshotCheck } from "../../etcd/client/snapshot";
import { BUSYBOX_IMAGE } from "../../etcd/lockserver/snapshots/claim-store";
import { isGzipped } from "../../etcd/lockserver/snapshots/store";
import type { Api } from "../../kube/api";
import { CLAIMS } from "../../kube/objects";
import { isObject, keysOf, member, parseJson } from "../../util/json";
import { quoted } from "../../util/wording";
import { CLUSTER_HELP, CLUSTER_OPTIONS, connect } from "../cluster";
import { EXIT, type Host, parseOptions, say, UsageError } from "../command";
import { fileError, Unreadable } from "../input";
import { parseTarget } from "../target";
import { claimFor, type Upload } from "./manifests";
import { memberToFollow } from "./members";
import { readSnapshot } from "./read";
import { Transfer } from "./transfer";

export const help = `Usage: kube-storage upload NAMESPACE/CLAIM --input FILE [OPTIONS]

Copies an etcd snapshot from a local file to a claim, and prints the restoreFrom that
seeds an EtcdLockserver with it. It creates the claim if that is missing, and never overwrites a file on it.
Its pod is placed and secured as the members of the namespace's EtcdLockserver are.

Options:
  -i, --input FILE       The snapshot. If its name ends in .gz, it is unzipped on the way
  --name NAME.db         Its name on the claim. Default: the name of FILE, without .gz
  --image IMAGE          For the pod that writes it. Default: ${BUSYBOX_IMAGE}
  --storage-class NAME   For a claim that is created. Default: the cluster's default
  --like NAME            The lockserver to follow, if the namespace has several
  --overrides JSON       A merge patch for the pod, for a lockserver that does not exist yet
${CLUSTER_HELP}

Exit codes:
  0    Uploaded
  1    Failure
  64   Bad command line
`;

const OPTIONS = {
  input: { type: "string", short: "i" },
  name: { type: "string" },
  image: { type: "string" },
  "storage-class": { type: "string" },
  like: { type: "string" },
  overrides: { type: "string" },
  ...CLUSTER_OPTIONS,
} as const;

const CLAIM = { noun: "claim", example: "backend/snapshots", rule: dnsSubdomain };
const FILE_NAME = /^[A-Za-z0-9][-\w.]{0,254}$/;

export async function run(args: string[], host: Host): Promise<number> {
  const { values: flags, positionals } = parseOptions(args, OPTIONS, 1);
  const claim = parseTarget(positionals[0], CLAIM);
  const { input, image = BUSYBOX_IMAGE, "storage-class": storageClassName } = flags;
  if (!input || input === "-") throw new UsageError("Name the snapshot's file with --input.");
  const file = flags.name ?? basename(input, ".gz");
  if (isGzipped(file)) throw new UsageError('The file on the claim is not gzipped. Give a --name without ".gz".');
  if (/-(backup-\d+|latest)\.db$/.test(file)) {
    throw new UsageError(
      `A schedule of backups may delete a file named ${quoted(file)}. Give it another name with --name.`,
    );
  }
  if (!FILE_NAME.test(file)) {
    throw new UsageError(
      `${quoted(file)} cannot be the name on the claim. Give --name at most 255 letters, digits, "-", "_" and ".", starting with a letter or digit.`,
    );
  }
  const overrides = parseJson(flags.overrides ?? "{}");
  if (
    !isObject(overrides) ||
    keysOf(overrides).some((key) => key !== "metadata" && key !== "spec") ||
    ["containers", "volumes"].some((key) => member(overrides.spec, key) !== undefined)
  ) {
    throw new UsageError(
      `--overrides takes a part of a pod in JSON, without its containers and volumes, such as '{"spec":{"nodeSelector":{"pool":"etcd"}}}'.`,
    );
  }
  const { size, sha256 } = await checkSnapshot(input);
  const api = await connect(flags, host);
  const template = await memberToFollow(api, claim, flags.like);
  const upload = { claim, input, size, sha256, file, image, storageClassName, member: template, overrides };
  await provideClaim(api, upload, host);
  await new Transfer(api, upload, host).run();
  host.stderr.write(`Uploaded ${file}. Give this to an EtcdLockserver in the namespace ${quoted(claim.namespace)}:\n`);
  host.stdout.write(`restoreFrom: { claimName: ${quoted(claim.name)}, file: ${quoted(file)} }\n`);
  return EXIT.ok;
}

async function checkSnapshot(path: string): Promise<SnapshotCheck> {
  const check = new SnapshotCheck();
  try {
    // It is read twice, which a pipe does not allow.
    if (!statSync(path).isFile()) throw new Unreadable("is not a regular file.");
    for await (const chunk of readSnapshot(path)) check.update(chunk);
    if (check.isWhole) return check;
    throw new Unreadable(
      "does not match the hash that ends an etcd snapshot, so it is cut short, damaged or another kind of file. Give a file from `kube-storage snapshot` or `etcdctl snapshot save`. The name of a gzipped one has to end in .gz.",
    );
  } catch (error) {
    throw new Refusal(fileError(error).in(path));
  }
}

async function provideClaim(api: Api, upload: Upload, host: Host): Promise<void> {
  const label = labelOf(CLAIMS, upload.claim);
  const present = await api.get(CLAIMS, upload.claim);
  if (!present) {
    const { spec } = await api.create(CLAIMS, claimFor(upload));
    host.stderr.write(`Created ${label} of ${spec.resources?.requests?.storage}. It stays until you delete it.\n`);
    if (spec.storageClassName) return;
    say(
      host,
      "warning",
      "The cluster has no default StorageClass, so the claim waits for a volume that is made by hand. To choose a class, delete the claim and give --storage-class.",
    );
  } else if (present.metadata.deletionTimestamp) {
    throw new Refusal(`${label} is being deleted. Name another claim.`);
  } else if (upload.storageClassName && upload.storageClassName !== present.spec.storageClassName) {
    say(host, "warning", `${label} exists and keeps its own class, so --storage-class has no effect.`);
  }
}
