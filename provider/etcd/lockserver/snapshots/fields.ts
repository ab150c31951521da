// The arguments `backup` and `restoreFrom`.

import { objectName } from "../../../core/common-fields";
import type { Fault } from "../../../core/fault";
import type { Field, Values } from "../../../core/field";
import { dnsSubdomain, type Rule } from "../../../core/names";
import { integer, object, oneOf, quantity, refined, type Shape, set, text } from "../../../core/shape";
import type { ClaimSpec } from "../../../kube/objects";
import { hasUnknown, isObject, member, UNKNOWN } from "../../../util/json";
import { getAt } from "../../../util/path";
import { quoted } from "../../../util/wording";
import { className } from "../../../volumes/fields";

export interface Backup {
  schedule: string;
  keep: number;
  claimName?: string;
  volumeClaimTemplate?: ClaimSpec;
  pruneImage?: string;
}

export interface SnapshotFile {
  claimName: string;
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
      volumeRetention: oneOf("Retain", "Delete"),
      pruneImage: text(),
    },
    ["schedule"],
  ),
  (value, fault) => {
    if (!isObject(value)) return value;
    if ((value.claimName === undefined) === (value.volumeClaimTemplate === undefined)) {
      fault("needs either volumeClaimTemplate, for a claim of its own, or claimName, for one that exists.");
    }
    if (value.claimName !== undefined && value.volumeRetention === "Delete") {
      fault("never deletes a claim that it did not make. Remove its volumeRetention.");
    }
    return { keep: DEFAULT_KEEP, ...value };
  },
);

const relativePath: Rule = (file) =>
  file.startsWith("/") || file.split("/").includes("..")
    ? 'must be a path inside the claim, such as "topo-latest.db". For a file on your machine, run `kube-storage upload` first.'
    : undefined;

export const SNAPSHOT_FIELDS: readonly Field<"backup" | "restoreFrom">[] = [
  {
    path: "backup",
    shape: { ...backup, type: "object" },
    effect: "patch",
    consequence: "Creates, changes or deletes the CronJob. The snapshots stay.",
  },
  {
    path: "restoreFrom",
    shape: object({ claimName: text(dnsSubdomain), file: text(relativePath) }, ["claimName", "file"]),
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

export function describeSnapshot(values: Values): string {
  const { claimName = "", file = "" } = askedSnapshot(values) ?? {};
  return `the snapshot ${quoted(file)} of the claim ${quoted(claimName)}`;
}

/** The name of both the CronJob and the claim for snapshots. */
export function backupName(name: string): string {
  return `${name}-backup`;
}

export function backupClaimName(values: Values): string | undefined {
  if (values.backup === undefined) return undefined;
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
  if (values.backup !== undefined && values.createClientService === false) {
    faults.push({ path: "backup", message: "saves through the client Service. Remove createClientService: false." });
  }
  return faults;
}
