// The kinds of class that can be imported.

import type { ClassKind } from "../../classes/kind";
import { storageKind } from "../../classes/storage-class/definition";
import { attributesKind } from "../../classes/volume-attributes-class/definition";
import { snapshotKind } from "../../classes/volume-snapshot-class/definition";
import { isSent } from "../../core/field";
import { listed, quoted } from "../../util/wording";
import { UsageError } from "../command";

export interface ImportedKind extends ClassKind {
  /** As for kubectl. */
  shortName: string;
  /** Earlier versions of the API that have the same fields. */
  olderVersions: readonly string[];
}

/** Its table keeps only the fields that the object has. A manifest must not be able to set `cluster` or `adopt`. */
function imported(kind: ClassKind, shortName: string, olderVersions: readonly string[]): ImportedKind {
  const fields = kind.table.fields.filter((field) => isSent(field) && field.path !== "isDefault");
  return { ...kind, table: { type: kind.table.type, fields }, shortName, olderVersions };
}

export const STORAGE_KIND = imported(storageKind, "sc", ["storage.k8s.io/v1beta1"]);

export const KINDS: readonly ImportedKind[] = [
  STORAGE_KIND,
  imported(attributesKind, "vac", ["storage.k8s.io/v1beta1", "storage.k8s.io/v1alpha1"]),
  imported(snapshotKind, "vsclass", ["snapshot.storage.k8s.io/v1beta1"]),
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
