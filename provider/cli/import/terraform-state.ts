import { z } from "zod";
import type { StorageClassObject } from "../../kube/objects";
import { isObject, itemsOf, type Json, type JsonObject, keysOf, member, stringsIn, toJson } from "../../util/json";
import { childPath, getAt, startsWith } from "../../util/path";
import type { Severity } from "../command";
import { Unreadable } from "../input";
import { listOf } from "../list-schema";
import { readDocuments } from "./documents";
import { isClassKind } from "./kinds";

/** A class as Terraform or OpenTofu recorded it. */
export interface Tracked {
  address: string;
  /** The address without instance keys, as a `removed` block takes it. */
  block: string;
  object: StorageClassObject;
  /** Paths of the values that the state marks as sensitive. */
  secrets(object: StorageClassObject): Set<string>;
  /** Why the class cannot be read. `object` then has only a name, which is empty if that is not known either. */
  unread?: { severity: Severity; reason: string; kind: string };
}

interface Instance {
  address: string;
  type: string;
  attributes: JsonObject;
  /** Each is a path into the attributes, without list indexes. */
  sensitive: string[][];
}

const json = z.custom<Json>();
const attributes = z.custom<JsonObject>(isObject).nullish();
const typed = { mode: z.enum(["managed", "data", "ephemeral"]), type: z.string() };

const STATE = z.object({
  resources: listOf(
    z.object({
      ...typed,
      module: z.string().nullish(),
      name: z.string(),
      instances: listOf(
        z.object({
          index_key: z.union([z.string(), z.number()]).nullish(),
          deposed: z.string().nullish(),
          attributes,
          sensitive_attributes: listOf(listOf(z.object({ value: json }))).nullish(),
        }),
      ),
    }),
  ).nullish(),
});

const MODULE = z.object({
  resources: listOf(
    z.object({
      ...typed,
      address: z.string(),
      deposed_key: z.string().nullish(),
      values: attributes,
      sensitive_values: json.optional(),
    }),
  ).nullish(),
  child_modules: listOf(json).nullish(),
});

/** Reads a state file, or `show -json` of a state or a plan. */
export function readTerraform(document: JsonObject): Tracked[] {
  if (document.encrypted_data !== undefined) {
    throw new Unreadable('is an encrypted state. Give the output of "tofu show -json" instead.');
  }
  if (document.format_version === undefined && document.version !== 4) {
    throw new Unreadable('is not a state of version 4. Give the output of "terraform show -json" instead.');
  }
  const root = getAt(document, "values.root_module") ?? getAt(document, "prior_state.values.root_module");
  return (document.format_version === undefined ? stateInstances(document) : shownInstances(root ?? {})).flatMap(track);
}

function parsed<T>(schema: z.ZodType<T>, value: Json): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new Unreadable(`is not a Terraform state: ${result.error.issues[0]?.path.join(".")} is missing or malformed.`);
}

function stateInstances(document: JsonObject): Instance[] {
  const managed = (parsed(STATE, document).resources ?? []).filter(({ mode }) => mode === "managed");
  return managed.flatMap(({ module, type, name, instances }) =>
    instances
      .filter(({ deposed }) => !deposed)
      .map((instance) => ({
        address: `${module ? `${module}.` : ""}${type}.${name}${instanceKey(instance.index_key)}`,
        type,
        attributes: instance.attributes ?? {},
        sensitive: (instance.sensitive_attributes ?? []).map((steps) =>
          steps.map(({ value }) => member(value, "value") ?? value).filter((step) => typeof step === "string"),
        ),
      })),
  );
}

/** A key is an HCL string, in which `${` and `%{` would start a template. */
function instanceKey(key: string | number | null | undefined): string {
  return key === null || key === undefined ? "" : `[${JSON.stringify(key).replace(/([$%])\{/g, "$1$1{")}]`;
}

function shownInstances(value: Json): Instance[] {
  const module = parsed(MODULE, value);
  const own = (module.resources ?? [])
    .filter(({ mode, deposed_key }) => mode === "managed" && !deposed_key)
    .map(({ address, type, values, sensitive_values }) => ({
      address,
      type,
      attributes: values ?? {},
      sensitive: pathsOfTrue(sensitive_values),
    }));
  return [...own, ...(module.child_modules ?? []).flatMap(shownInstances)];
}

/** No value of a class is this deep in its attributes, so the rest of a path only takes memory. */
const LONGEST_PATH = 5;

function pathsOfTrue(mask: Json | undefined, path: string[] = []): string[][] {
  if (Array.isArray(mask)) return mask.flatMap((item) => pathsOfTrue(item, path));
  const below = (key: string): string[] => (path.length < LONGEST_PATH ? [...path, key] : path);
  return mask === true ? [path] : keysOf(mask).flatMap((key) => pathsOfTrue(member(mask, key), below(key)));
}

/** What a resource records of its object. */
interface Recorded {
  object: JsonObject | undefined;
  /** The paths into the object that are sensitive. */
  marked: string[][];
}

const READERS: Record<string, (instance: Instance) => Recorded> = {
  kubernetes_storage_class: readTyped,
  kubernetes_storage_class_v1: readTyped,
  kubernetes_manifest: ({ attributes, sensitive }) => ({
    // After `terraform import`, only `object` is set.
    object: unwrapped(attributes.manifest) ?? unwrapped(attributes.object),
    marked: sensitive.filter(([first]) => first === "manifest" || first === "object").map((path) => path.slice(1)),
  }),
  // Its provider marks every `yaml_body` as sensitive, and shows all of it in a plan except `sensitive_fields`.
  kubectl_manifest: ({ attributes }) => ({
    object: objectIn(attributes.yaml_body),
    marked: stringsIn(attributes.sensitive_fields ?? []).map((path) => path.split(".")),
  }),
  kustomization_resource: ({ attributes, sensitive }) => ({
    object: objectIn(attributes.manifest),
    marked: sensitive.some(([first]) => first === "manifest") ? [[]] : [],
  }),
};

function readTyped({ attributes, sensitive }: Instance): Recorded {
  const marked = sensitive.map(([first = "", ...rest]) => [
    first === "mount_options" ? "mountOptions" : first,
    ...rest,
  ]);
  return { object: classOf(attributes), marked };
}

function track(instance: Instance): Tracked[] {
  const { address, type, attributes } = instance;
  const block = (): string => address.replace(/\[("(?:[^"\\]|\\.)*"|\d+)\]/g, "");
  const unread = (severity: Severity, reason: string, name = "", kind = "StorageClass"): Tracked[] => {
    const object = { metadata: { name }, provisioner: "" };
    return [{ address, block: block(), object, secrets: () => new Set(), unread: { severity, reason, kind } }];
  };
  const reader = Object.hasOwn(READERS, type) ? READERS[type] : undefined;
  if (!reader) return holdsClass(attributes) ? unread("warning", `${type} is not a type that can be read`) : [];
  const { object, marked } = reader(instance);
  if (isClassKind(object?.kind)) {
    const name = String(getAt(object, "metadata.name") ?? "");
    return unread("warning", "only StorageClasses are read from Terraform's state", name, String(object?.kind));
  }
  if (object && object.kind !== "StorageClass" && !Array.isArray(object.items)) return [];
  if (object?.kind === "StorageClass" && typeof getAt(object, "metadata.name") === "string") {
    return [
      { address, block: block(), object: object as StorageClassObject, secrets: (live) => secretPaths(live, marked) },
    ];
  }
  if (object?.kind === "StorageClass") return unread("error", "the state records no name for it");
  // A kustomization_resource's id is `group/kind/namespace/name`.
  const [, kind = attributes.kind, , name = attributes.name] =
    type === "kustomization_resource" ? String(attributes.id).split("/") : [];
  if (kind !== "StorageClass" && !holdsClass(attributes)) return [];
  const known = kind === "StorageClass" && typeof name === "string" ? name : undefined;
  return unread("error", "its manifest is not one object in valid YAML or JSON", known);
}

/** Whether some attribute has a class's manifest as its text. */
function holdsClass(attributes: JsonObject): boolean {
  return stringsIn(attributes).some(
    (text) => /\bkind"?:\s*["']?StorageClass\b/.test(text) && /\bprovisioner\b/.test(text),
  );
}

/** The one object in a manifest. A parser's message can quote the text, so none is passed on. */
function objectIn(text: Json | undefined): JsonObject | undefined {
  // Most manifests are of other kinds, and some are huge.
  if (typeof text !== "string" || !/(Storage|Volume\w{0,30})Class/.test(text)) return undefined;
  const values = [...readDocuments(text)].map((one) => (one instanceof Unreadable ? "unreadable" : one.value));
  const [value, ...more] = values.filter((one) => one !== null && one !== undefined);
  return isObject(value) && more.length === 0 ? value : undefined;
}

function secretPaths(object: JsonObject, marked: string[][]): Set<string> {
  const isMarked = (path: string[]): boolean => marked.some((start) => startsWith(path, start));
  const paths = ["parameters", "metadata.labels", "metadata.annotations", "mountOptions"].flatMap((field) => {
    const value = getAt(object, field);
    if (Array.isArray(value)) return isMarked([field]) ? value.map((_item, i) => childPath(field, i)) : [];
    const keys = marked.length === 0 ? [] : keysOf(value).filter((key) => isMarked([...field.split("."), key]));
    return keys.map((key) => childPath(field, key));
  });
  return new Set(paths);
}

/** A state file wraps an attribute of dynamic type as `{ value, type }`. */
function unwrapped(manifest: Json | undefined): JsonObject | undefined {
  const value = member(manifest, "kind") === undefined ? member(manifest, "value") : manifest;
  return isObject(value) ? value : undefined;
}

function classOf(attributes: JsonObject): JsonObject {
  const [metadata] = itemsOf(attributes.metadata);
  return toJson({
    kind: "StorageClass",
    metadata: {
      name: member(metadata, "name") || attributes.id,
      uid: member(metadata, "uid"),
      labels: member(metadata, "labels") ?? undefined,
      annotations: member(metadata, "annotations") ?? undefined,
    },
    provisioner: attributes.storage_provisioner,
    parameters: attributes.parameters,
    reclaimPolicy: attributes.reclaim_policy,
    volumeBindingMode: attributes.volume_binding_mode,
    allowVolumeExpansion: attributes.allow_volume_expansion,
    mountOptions: attributes.mount_options,
    allowedTopologies: itemsOf(attributes.allowed_topologies).map((term) => ({
      matchLabelExpressions: member(term, "match_label_expressions"),
    })),
  });
}
