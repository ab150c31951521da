// The arguments `backup` and `restoreFrom`.

import { objectName } from "../../../core/common-fields";
import type { Fault } from "../../../core/fault";
import type { Field, Values } from "../../../core/field";
import { dnsSubdomain, type Rule } from "../../../core/names";
import { integer, object, oneOf, quantity, refined, type Shape, set, text } from "../../../core/shape";
import type { ClaimSpec } from "../../../kube/objects";
import { hasUnknown, isObject, type Json, member, toJson, UNKNOWN } from "../../../util/json";
import { getAt } from "../../../util/path";
import { className } from "../../../volumes/fields";
import { type Bucket, bucketShape, isObjectPath, locationOf } from "./bucket-fields";

export interface Backup {
  schedule: string;
  keep: number;
  claimName?: string;
  volumeClaimTemplate?: ClaimSpec;
  bucket?: Bucket;
  pruneImage?: string;
}

export interface SnapshotFile {
  claimName?: string;
  bucket?: Bucket;
  file: string;
}

const DEFAULT_KEEP = 7;
/** A CronJob's name has at most 52 characters. */
const MAX_NAME_LENGTH = 52 - "-backup".length;

const claimTemplate = object(
  {
    resources: object({ requests: object({ storage: quantity("1Mi") }, ["storage"]) }, ["requests"]),
    storageClassName: className,
    accessModes: set(oneOf("ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany")),
  },
  ["resources"],
);

const backup: Shape = refined(
  object(
    {
      schedule: text(),
      keep: integer(1),
      volumeClaimTemplate: claimTemplate,
      claimName: text(dnsSubdomain),
      bucket: bucketShape,
      volumeRetention: oneOf("Retain", "Delete"),
      pruneImage: text(),
    },
    ["schedule"],
  ),
  (value, fault) => {
    if (!isObject(value)) return value;
    if ([value.claimName, value.volumeClaimTemplate, value.bucket].filter((one) => one !== undefined).length !== 1) {
      fault(
        "needs either volumeClaimTemplate, for a claim of its own, or claimName, for one that exists, or bucket. Give exactly one.",
      );
    }
    if (value.bucket !== undefined && value.volumeRetention === "Delete") {
      fault("never deletes from a bucket in a destroy. Remove its volumeRetention.");
    }
    if (value.claimName !== undefined && value.volumeRetention === "Delete") {
      fault("never deletes a claim that it did not make. Remove its volumeRetention.");
    }
    return { keep: DEFAULT_KEEP, ...value };
  },
);

const relativePath: Rule = (file) =>
  file.startsWith("/") || file.split("/").includes("..")
    ? 'must be a path inside the claim or the bucket, such as "topo-latest.db". For a file on your machine, run `kube-storage upload` first.'
    : undefined;

const source: Shape = refined(
  object({ claimName: text(dnsSubdomain), bucket: bucketShape, file: text(relativePath) }, ["file"]),
  (value, fault) => {
    const [claimName, file] = [member(value, "claimName"), member(value, "file")];
    if (claimName !== undefined && member(value, "bucket") !== undefined) fault("takes claimName or bucket, not both.");
    if (
      claimName === undefined &&
      typeof file === "string" &&
      !hasUnknown(file) &&
      !relativePath(file) &&
      (!isObjectPath(file) || file.includes("://"))
    )
      fault('needs a file that is "latest", or a path below the bucket\'s URL as `kube-storage snapshots` prints it.');
    return value;
  },
);

export const SNAPSHOT_FIELDS: readonly Field<"backup" | "restoreFrom">[] = [
  {
    path: "backup",
    shape: { ...backup, type: "object" },
    effect: "patch",
    consequence: "Creates, changes or deletes the CronJob. The snapshots stay.",
  },
  {
    path: "restoreFrom",
    shape: source,
    effect: "restore",
    consequence: "The snapshot takes the place of all data, once. Removing the argument changes nothing.",
  },
];

/** Undefined without backups, and in a preview that does not know yet. */
export function askedBackup({ backup }: Values): Backup | undefined {
  return isObject(backup) && !hasUnknown(backup) ? (backup as unknown as Backup) : undefined;
}

export function askedSnapshot({ restoreFrom }: Values): SnapshotFile | undefined {
  return isObject(restoreFrom) && !hasUnknown(restoreFrom) ? (restoreFrom as unknown as SnapshotFile) : undefined;
}

/** The bucket that `restoreFrom` reads, which is that of `backup` unless it names a claim or another bucket. */
export function sourceBucket(values: Values): Bucket | undefined {
  const source = askedSnapshot(values);
  return source && source.claimName === undefined ? (source.bucket ?? askedBackup(values)?.bucket) : undefined;
}

/** The parts of an argument `backup` that say where its snapshots go. */
export function placeOf(backup: Json | undefined): Json {
  const bucket = member(backup, "bucket");
  return toJson({
    claim: member(backup, "claimName"),
    bucket: isObject(bucket) ? locationOf(bucket as unknown as Bucket) : bucket,
  });
}

/** The name of both the CronJob and the claim for snapshots. */
export function backupName(name: string): string {
  return `${name}-backup`;
}

export function backupClaimName(values: Values): string | undefined {
  if (values.backup === undefined || member(values.backup, "bucket") !== undefined) return undefined;
  if (values.backup === UNKNOWN || hasUnknown(getAt(values, "metadata.name"))) return UNKNOWN;
  return (member(values.backup, "claimName") as string | undefined) ?? backupName(objectName(values).name);
}

export function snapshotFaults(values: Values): Fault[] {
  const faults: Fault[] = [];
  const { name } = objectName(values);
  for (const path of ["backup", "restoreFrom"].filter((key) => values[key] !== undefined)) {
    if (name.length > MAX_NAME_LENGTH) {
      faults.push({
        path,
        message: `needs a metadata.name of at most ${MAX_NAME_LENGTH} characters, for the names of its Jobs.`,
      });
    }
    if (/^data-(.*)-\d+$/.exec(String(member(values[path], "claimName")))?.[1] === name) {
      faults.push({ path: `${path}.claimName`, message: "is a member's own claim. Keep snapshots on another one." });
    }
  }
  const stores = ["restoreFrom.claimName", "restoreFrom.bucket", "backup.bucket"].map((path) => getAt(values, path));
  if (isObject(values.restoreFrom) && values.backup !== UNKNOWN && stores.every((store) => store === undefined)) {
    faults.push({
      path: "restoreFrom",
      message: "needs claimName or bucket, since there is no backup.bucket. If it has applied already, remove it.",
    });
  }
  if (values.backup !== undefined && values.createClientService === false) {
    faults.push({ path: "backup", message: "saves through the client Service. Remove createClientService: false." });
  }
  return faults;
}
