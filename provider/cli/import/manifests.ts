import { describeFault, type Fault } from "../../core/fault";
import type { KubeObject } from "../../core/objects";
import { filterEntries, isObject, type Json, type JsonObject, mapParts } from "../../util/json";
import { childPath, getAt, type Path, parsePath, setAt } from "../../util/path";
import { listed, quoted, suggestion } from "../../util/wording";
import { placeOf, Unreadable } from "../input";
import { type Document, readDocuments, type Spot } from "./documents";
import { declaredPart, type Found, foundIn, readObject, type Tell } from "./found";
import { type ImportedKind, isClassKind, KINDS, STORAGE_KIND } from "./kinds";
import { placeholderFaults } from "./placeholders";

const TEXT_COLLECTIONS: readonly string[] = ["metadata.labels", "metadata.annotations", "parameters", "mountOptions"];

/** Which classes the user has asked for, and how to tell the user about them. */
export interface Selection {
  kinds: readonly ImportedKind[];
  tell: Tell;
  /** A class that was not asked for is skipped, and its faults are not reported. */
  isWanted(name: string): boolean;
  /** The same question for a class that cannot be imported, so it does not count as found. */
  isNamed(name: string): boolean;
}

export type Reading = Selection & { file: string };

interface Manifest {
  object: JsonObject;
  locate(path: string): Spot;
}

/** Gives the usable classes in a file of manifests, and reports each unusable one with its line and the cause. */
export function readManifests(text: string, reading: Reading): Found[] {
  const found: Found[] = [];
  for (const document of readDocuments(text)) {
    if (document instanceof Unreadable) reading.tell("error", document.in(reading.file));
    else {
      for (const manifest of manifestsIn(document, document.value, [], {})) {
        const kind = reading.kinds.find((one) => means(one, manifest.object));
        if (kind) found.push(...read(kind, manifest, reading));
        else tellIfSkippedClass(manifest, reading);
      }
    }
  }
  return found;
}

function tellIfSkippedClass({ object, locate }: Manifest, { file, tell, isNamed }: Reading): void {
  const name = String(getAt(object, "metadata.name") ?? "");
  const isKnown = KINDS.some((kind) => means(kind, object));
  if (!(isKnown || isClassKind(object.kind)) || !isNamed(name)) return;
  const why = isKnown ? "--kind leaves it out" : "this package has no resource for it";
  const skipped = `${typeof object.kind === "string" ? object.kind : "The class"} ${quoted(name)} is skipped, because ${why}.`;
  tell(isKnown ? "note" : "warning", `${placeOf(file, locate("").line)}: ${skipped}`);
}

function manifestsIn(document: Document, value: Json | undefined, path: Path, implied: JsonObject): Manifest[] {
  if (Array.isArray(value)) return value.flatMap((item, i) => manifestsIn(document, item, [...path, i], implied));
  if (!isObject(value)) return [];
  const object = { ...implied, ...value };
  if (Array.isArray(object.items)) {
    // The API server leaves the kind off the items of a typed list.
    const kind = /^(\w+Class)List$/.exec(typeof object.kind === "string" ? object.kind : "")?.[1];
    const itemType = kind ? { apiVersion: object.apiVersion, kind } : {};
    return manifestsIn(document, object.items, [...path, "items"], itemType);
  }
  return [{ object, locate: (at) => document.locate([...path, ...parsePath(at)]) }];
}

/** Whether the object is meant as such a class. One whose kind is misspelt or missing counts, so that it gets reported. */
function means(imported: ImportedKind, object: JsonObject): boolean {
  const { apiVersion, kind, metadata } = object;
  const { type, driverField } = imported;
  const driver = object[driverField];
  if (kind === type.kind) {
    const group = /^[^/]+\.[^/]+\//.exec(String(apiVersion))?.[0];
    return !group || type.apiVersion.startsWith(group) || !!driver;
  }
  if (typeof kind !== "string") return typeof driver === "string" && isObject(metadata);
  // No other kind of its API group has the driver's field. VolumeGroupSnapshotClass has it, in a group of its own.
  const isInGroup = String(apiVersion).split("/")[0] === type.apiVersion.split("/")[0];
  return !!driver && (isInGroup || (imported === STORAGE_KIND && suggestion(kind, [type.kind]) !== ""));
}

function read(kind: ImportedKind, manifest: Manifest, { file, tell, isWanted }: Reading): Found[] {
  const name = getAt(manifest.object, "metadata.name") ?? "";
  if (!isWanted(String(name))) return [];
  const about = (path: string): string =>
    `${placeOf(file, manifest.locate(path).line)}: ${kind.type.kind}${name === "" ? "" : ` ${quoted(String(name))}`}`;
  const object = asSent(manifest, (path, message) => tell("warning", `${about(path)}: ${path} ${message}`));
  const { values, faults } = readObject(object, kind);
  // An object with a UID was read from a cluster, so its text is meant as it stands.
  const unfilled = object.metadata.uid ? [] : placeholderFaults(declaredPart(object));
  const others = faults.filter(({ path }) => !unfilled.some((fault) => fault.path === path));
  const all = [...typeFaults(kind, manifest.object), ...unfilled, ...others.map(inManifestTerms)];
  for (const fault of all) tell("error", `${about(fault.path)}: ${describeFault(fault)}`);
  return all.length > 0 ? [] : [foundIn(placeOf(file, manifest.locate("").line), object, kind, values)];
}

function typeFaults({ type, olderVersions }: ImportedKind, { apiVersion, kind }: JsonObject): Fault[] {
  const versions = [type.apiVersion, ...olderVersions];
  const faults: Fault[] = [];
  if (kind !== type.kind) faults.push({ path: "kind", message: `must be ${quoted(type.kind)}.` });
  if (!versions.includes(apiVersion as string)) {
    faults.push({ path: "apiVersion", message: `must be ${listed(versions.map(quoted), "or")}.` });
  }
  return faults;
}

function inManifestTerms(fault: Fault): Fault {
  const nameless = fault.path === "metadata.name" && fault.message.startsWith("is required");
  return nameless ? { ...fault, message: "is required. Indent a name under metadata." } : fault;
}

/** Gives the object as the API server would hold it. In a map or list of strings, a null becomes an empty string. */
function asSent({ object, locate }: Manifest, warn: (path: string, message: string) => void): KubeObject {
  const asText = (value: Json | undefined, path: string): Json => {
    if (value === null && /^(parameters|metadata\.labels)/.test(path)) {
      warn(path, 'has no value. It is read as "", as by "kubectl create"; "kubectl apply" leaves the key out.');
    }
    if (typeof value === "object" || value === undefined) return value ?? "";
    const { spelling = String(value) } = typeof value === "string" ? {} : locate(path);
    if (spelling !== String(value)) {
      warn(path, `is unquoted, so it is read as kubectl reads it, which changes its spelling. Quote it to keep it.`);
    }
    return String(value);
  };
  const given = isObject(object.metadata) ? object.metadata : {};
  const sent: JsonObject = { ...object, metadata: filterEntries(given, (key) => given[key] !== null) };
  for (const path of ["metadata.name", ...TEXT_COLLECTIONS]) {
    const value = getAt(sent, path);
    if (value === undefined || value === null) continue;
    const partAsText = (part: Json | undefined, key: string | number): Json => asText(part, childPath(path, key));
    setAt(sent, path, typeof value === "object" ? mapParts(value, partAsText) : asText(value, path));
  }
  return sent as KubeObject;
}
