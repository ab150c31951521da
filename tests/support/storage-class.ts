import type { Kube } from "../../dev/kube";
import type { Declaration } from "./description";

export const PROVISIONER = "example.com/disk";
export const DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class";
export const BETA_DEFAULT_CLASS = "storageclass.beta.kubernetes.io/is-default-class";

export function storageClass(args: any = {}, options?: any): Declaration {
  return { type: "StorageClass", args: { provisioner: PROVISIONER, ...args }, options };
}

export function zones(...values: string[]) {
  return { matchLabelExpressions: [{ key: "topology.kubernetes.io/zone", values }] };
}

/** Makes a class as `kubectl` would, unknown to any stack. */
export function createClass(kube: Kube, name: string, fields: any = {}) {
  return kube.create("StorageClass", { provisioner: PROVISIONER, ...fields, metadata: { name, ...fields.metadata } });
}

export async function uidOf(kube: Kube, name: string) {
  return (await kube.find("StorageClass", name))?.metadata?.uid;
}

function topologies(terms: any[]) {
  const text = (expression) => `${expression.key} in ${[...expression.values].sort()}`;
  return terms.map((term) => term.matchLabelExpressions.map(text).sort().join(" and ")).sort();
}

/**
 * What a class means, given either a live object or plain arguments. Written from the Kubernetes defaults and not from
 * the provider's field table, so that the two can disagree.
 */
export function meaning(object: any) {
  const strings = (map: object) => Object.fromEntries(Object.entries(map ?? {}).map(([k, v]) => [k, String(v)]));
  const annotations = strings(object.metadata?.annotations);
  const isDefault = object.isDefault ?? [DEFAULT_CLASS, BETA_DEFAULT_CLASS].some((key) => annotations[key] === "true");
  const isUsers = ([key]: [string, string]) => !/kube-storage|is-default-class/.test(key);
  return {
    provisioner: object.provisioner,
    parameters: strings(object.parameters),
    reclaimPolicy: object.reclaimPolicy ?? "Delete",
    volumeBindingMode: object.volumeBindingMode ?? "Immediate",
    allowVolumeExpansion: String(object.allowVolumeExpansion) === "true",
    mountOptions: object.mountOptions ?? [],
    allowedTopologies: topologies(object.allowedTopologies ?? []),
    labels: Object.fromEntries(Object.entries(strings(object.metadata?.labels)).filter(isUsers)),
    annotations: Object.fromEntries(Object.entries(annotations).filter(isUsers)),
    isDefault,
  };
}

export async function expectLive(kube: Kube, name: string, args: any = {}) {
  const live = await kube.get("StorageClass", name);
  expect({ name, ...meaning(live) }).toEqual({ name, ...meaning({ provisioner: PROVISIONER, ...args }) });
  return live;
}

/** Two settings that differ in one field, and whether Kubernetes lets that field change in place. */
export const EDITS: Record<string, [before: any, after: any, effect: "update" | "replace"]> = {
  expansion: [{}, { allowVolumeExpansion: true }, "update"],
  "expansion-explicit": [{ allowVolumeExpansion: false }, { allowVolumeExpansion: true }, "update"],
  "mount-options": [{}, { mountOptions: ["noatime"] }, "update"],
  "mount-option-added": [{ mountOptions: ["noatime"] }, { mountOptions: ["noatime", "discard"] }, "update"],
  "mount-option-order": [{ mountOptions: ["ro", "rw"] }, { mountOptions: ["rw", "ro"] }, "update"],
  topologies: [{}, { allowedTopologies: [zones("a"), zones("b")] }, "update"],
  "topology-value": [{ allowedTopologies: [zones("a")] }, { allowedTopologies: [zones("a", "b")] }, "update"],
  labels: [{}, { metadata: { labels: { tier: "fast" } } }, "update"],
  "label-value": [{ metadata: { labels: { tier: "fast" } } }, { metadata: { labels: { tier: "" } } }, "update"],
  annotations: [{}, { metadata: { annotations: { "example.com/note": "a\nb" } } }, "update"],
  "is-default": [{ isDefault: false }, { isDefault: true }, "update"],
  provisioner: [{}, { provisioner: "example.com/other" }, "replace"],
  "provisioner-case": [{}, { provisioner: "example.com/Disk" }, "replace"],
  parameters: [{}, { parameters: { path: "${pvc.namespace}/${pvc.name}" } }, "replace"],
  "parameter-added": [{ parameters: { type: "gp3" } }, { parameters: { type: "gp3", iops: "" } }, "replace"],
  "parameter-value": [{ parameters: { type: "gp2" } }, { parameters: { type: "gp3" } }, "replace"],
  "reclaim-policy": [{}, { reclaimPolicy: "Retain" }, "replace"],
  "binding-mode": [{}, { volumeBindingMode: "WaitForFirstConsumer" }, "replace"],
};

/** Two ways to write the same class. */
export const SPELLINGS: Record<string, [any, any]> = {
  defaults: [{}, { reclaimPolicy: "Delete", volumeBindingMode: "Immediate", allowVolumeExpansion: false }],
  empties: [{}, { parameters: {}, mountOptions: [], allowedTopologies: [], metadata: { labels: {}, annotations: {} } }],
  nulls: [
    {},
    { parameters: null, mountOptions: null, reclaimPolicy: null, allowVolumeExpansion: null, metadata: null },
  ],
  "quoted-boolean": [{ allowVolumeExpansion: true }, { allowVolumeExpansion: "true" }],
  "unquoted-parameters": [
    { parameters: { encrypted: true, replicas: 3 } },
    { parameters: { replicas: "3", encrypted: "true" } },
  ],
  "topology-order": [
    { allowedTopologies: [zones("a", "b"), zones("c")] },
    { allowedTopologies: [zones("c"), zones("b", "a")] },
  ],
  namespace: [{}, { metadata: { namespace: "kube-system" } }],
};

export function mapValues<From, To>(object: Record<string, From>, map: (value: From, key: string) => To) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value, key)]));
}
