// The kinds of class that can be imported.

import type { DefaultMarks } from "../../classes/default-marks";
import { DEFAULT_MARKS } from "../../classes/storage-class/default-class";
import { STORAGE_CLASS } from "../../classes/storage-class/fields";
import { ATTRIBUTES_CLASS, ATTRIBUTES_REMEDY } from "../../classes/volume-attributes-class/fields";
import { SNAPSHOT_CLASS, SNAPSHOT_DEFAULT, SNAPSHOT_REMEDY } from "../../classes/volume-snapshot-class/fields";
import { type FieldTable, isSent } from "../../core/field";
import type { ApiType } from "../../core/objects";
import { ATTRIBUTES_CLASSES, SNAPSHOT_CLASSES, STORAGE_CLASSES } from "../../kube/objects";
import { listed, quoted } from "../../util/wording";
import { UsageError } from "../command";

export interface ImportedKind {
  type: ApiType;
  /** As for kubectl. */
  shortName: string;
  /** The fields that the object has. A manifest must not be able to set `cluster` or `adopt`. */
  table: FieldTable;
  /** The field that names the CSI driver. No other kind has it. */
  driverField: string;
  /** Earlier versions of the API that have the same fields. */
  olderVersions: readonly string[];
  defaultMarks?: DefaultMarks;
  /** What to do about a cluster that lacks the API. */
  remedy?: string;
}

function objectTable({ type, fields }: FieldTable): FieldTable {
  return { type, fields: fields.filter((field) => isSent(field) && field.path !== "isDefault") };
}

export const STORAGE_KIND: ImportedKind = {
  type: STORAGE_CLASSES,
  shortName: "sc",
  table: objectTable(STORAGE_CLASS),
  driverField: "provisioner",
  olderVersions: ["storage.k8s.io/v1beta1"],
  defaultMarks: DEFAULT_MARKS,
};

export const KINDS: readonly ImportedKind[] = [
  STORAGE_KIND,
  {
    type: ATTRIBUTES_CLASSES,
    shortName: "vac",
    table: objectTable(ATTRIBUTES_CLASS),
    driverField: "driverName",
    olderVersions: ["storage.k8s.io/v1beta1", "storage.k8s.io/v1alpha1"],
    remedy: ATTRIBUTES_REMEDY,
  },
  {
    type: SNAPSHOT_CLASSES,
    shortName: "vsclass",
    table: objectTable(SNAPSHOT_CLASS),
    driverField: "driver",
    olderVersions: ["snapshot.storage.k8s.io/v1beta1"],
    defaultMarks: SNAPSHOT_DEFAULT,
    remedy: SNAPSHOT_REMEDY,
  },
];

/** Whether a kind is a class for volumes, known here or not. VolumeGroupSnapshotClass is one, and IngressClass is not. */
export function isClassKind(kind: unknown): boolean {
  return typeof kind === "string" && /^Volume\w*Class$/.test(kind);
}

/** The kinds that the values of `--kind` stand for. */
export function kindsNamed(words: readonly string[]): ImportedKind[] {
  const chosen = words.flatMap((word) => {
    const named = KINDS.filter(({ type, shortName }) =>
      ["all", type.kind.toLowerCase(), type.plural, shortName].includes(word.toLowerCase()),
    );
    if (named.length > 0) return named;
    const known = listed([...KINDS.map(({ type }) => type.kind), "all"], "or");
    throw new UsageError(`--kind must be ${known}, and not ${quoted(word)}.`);
  });
  return KINDS.filter((kind) => chosen.includes(kind));
}
