import type { Values } from "../../core/field";
import { type Normalised, normalise } from "../../core/normalise";
import type { KubeObject } from "../../core/objects";
import { filterEntries, type JsonObject, keysOf, member, type StringMap, stringsIn } from "../../util/json";
import { childPath } from "../../util/path";
import type { Severity } from "../command";
import { credentialsIn, namesCredential } from "../credential";
import { type ImportedKind, STORAGE_KIND } from "./kinds";
import { isBookkeeping, type Managers, managersOf } from "./managers";

/** A class that is ready to be written as code. */
export interface Found {
  kind: ImportedKind;
  name: string;
  values: Values;
  managers: Managers;
  /** A file and line, a Terraform address, or the cluster. */
  origin: string;
  /** Paths of values that the module must take from secret configuration. */
  secrets?: ReadonlySet<string>;
}

export type Tell = (severity: Severity, message: string) => void;

const SERVER_METADATA: readonly string[] = [
  "clusterName",
  "creationTimestamp",
  "deletionGracePeriodSeconds",
  "deletionTimestamp",
  "finalizers",
  "generateName",
  "generation",
  "managedFields",
  "namespace",
  "ownerReferences",
  "resourceVersion",
  "selfLink",
  "uid",
];

/** The arguments that an object stands for. */
export function readObject(object: KubeObject, { table } = STORAGE_KIND): Normalised {
  return normalise(table, declaredPart(object));
}

/** An object without what the server and other tools wrote on it. */
export function declaredPart(object: KubeObject): JsonObject {
  const metadata: JsonObject = filterEntries(object.metadata, (key) => !SERVER_METADATA.includes(key));
  const fromCluster = Boolean(object.metadata.uid);
  for (const name of ["labels", "annotations"] as const) {
    const map: StringMap | undefined = object.metadata[name];
    if (typeof map !== "object" || Array.isArray(map)) continue;
    metadata[name] = filterEntries(map, (key) => !isBookkeeping(key, fromCluster));
  }
  return { ...object, apiVersion: null, kind: null, metadata };
}

export function foundIn(
  origin: string,
  object: KubeObject,
  kind = STORAGE_KIND,
  values = readObject(object, kind).values,
): Found {
  return { kind, name: String(object.metadata.name), values, managers: managersOf(object), origin };
}

/** The module goes into a repository, so what looks like a credential has to come from secret configuration too. */
export function withCredentialsHidden(found: Found): Found {
  const { parameters, mountOptions } = found.values;
  const holdsOne = (text: string): boolean => credentialsIn(text).length > 0;
  const paths = [
    ...keysOf(parameters)
      .filter((key) => namesCredential(key) || holdsOne(String(member(parameters, key))))
      .map((key) => childPath("parameters", key)),
    ...stringsIn(mountOptions ?? []).flatMap((option, i) => (holdsOne(option) ? childPath("mountOptions", i) : [])),
  ];
  return { ...found, secrets: new Set([...(found.secrets ?? []), ...paths]) };
}
