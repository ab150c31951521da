// The fields that the etcd resources share.

import {
  annotations,
  CONTROL_FIELDS,
  labels,
  METADATA_FIELDS,
  nameField,
  objectName,
  selfEvident,
  switching,
} from "../../core/common-fields";
import { consentsAt } from "../../core/consent";
import type { Fault } from "../../core/fault";
import type { Field, FieldOptions, FieldTable, PathOf, Values } from "../../core/field";
import { dnsLabel, dnsSubdomain, type Rule, serviceStem } from "../../core/names";
import {
  boolean,
  list,
  map,
  object,
  oneOf,
  quantity,
  refined,
  type Shape,
  stringMap,
  structure,
  text,
} from "../../core/shape";
import { hasUnknown, isObject, type Json, keysOf, member, UNKNOWN } from "../../util/json";
import { childPath, getAt } from "../../util/path";
import { bytesOf, parseQuantity } from "../../util/quantity";
import { CLAIM_FIELDS, SIZE } from "../../volumes/fields";
import { CLIENT_PORT } from "../client/pod";
import type { EtcdCommonArgs, LockserverSpecArgs } from "./args";
import { claimNamesOf, type EtcdKind } from "./kind";
import { withoutPodDefaults } from "./pod-defaults";

const ROLLS = "Members restart one at a time.";
const STARTS_EMPTY = "The new etcd starts empty; `volumeRetention` decides about the old claims.";

export function identityFields(maxNameLength: number): Field<PathOf<EtcdCommonArgs>>[] {
  return [
    nameField(serviceStem(maxNameLength), STARTS_EMPTY),
    {
      path: "metadata.namespace",
      shape: text(dnsLabel),
      default: "default",
      effect: "replace",
      consequence: STARTS_EMPTY,
    },
    ...METADATA_FIELDS,
  ];
}

export const LIFECYCLE_FIELDS: readonly Field<PathOf<EtcdCommonArgs>>[] = [
  {
    path: "volumeRetention",
    shape: oneOf("Retain", "Delete"),
    default: "Retain",
    effect: "record",
    consequence:
      "Decides whether destroy deletes the data, and whether a change may delete it. It is recorded on the claims and their disks.",
  },
  {
    path: "waitForReady",
    shape: boolean,
    default: true,
    effect: "record",
    consequence: "Decides whether an operation waits until every member is Ready.",
    outcome: switching("Updates wait until every member is Ready.", "Updates no longer wait for the members."),
  },
  ...CONTROL_FIELDS,
];

export function rolling<Path extends string>(path: Path, shape: Shape, options: FieldOptions = {}): Field<Path> {
  return { path, shape, effect: "roll", consequence: ROLLS, ...options };
}

const TEMPLATE = "dataVolumeClaimTemplate";

/** Where each field of a claim's spec stands among the arguments. */
export const TEMPLATE_PATHS: Record<string, string> = Object.fromEntries(
  CLAIM_FIELDS.map(({ path }) => [path, `${TEMPLATE}.${path}`]),
);

/** The size that each member's volume is to have, in bytes. */
export function askedSize(values: Values): bigint {
  return bytesOf(getAt(values, `${TEMPLATE}.${SIZE}`));
}

/** Flags are named without their dashes. */
const flags: Shape = refined(
  stringMap((key) =>
    /^-*[a-z][a-z0-9-]*$/.test(key) ? undefined : 'must be a flag\'s name, such as "snapshot-count".',
  ),
  (value, fault) => {
    if (!isObject(value)) return value;
    const bare = Object.fromEntries(Object.entries(value).map(([key, item]) => [key.replace(/^-+/, ""), item]));
    if (keysOf(bare).length < keysOf(value).length) fault("names one flag twice. Give each only once.");
    return bare;
  },
);

const variable = object({ name: text(), value: text(), valueFrom: structure("EnvVarSource") }, ["name"]);
/** The pods run /usr/local/bin/etcd, as those of both operators do. */
export const etcdImage: Rule = (image) => {
  if (/\s/.test(image)) return "must be an image reference, without spaces.";
  return /(^|\/)bitnami[a-z]*\/etcd([:@]|$)/.test(image)
    ? "is Bitnami's, which has no etcd in /usr/local/bin, so its pods would not start. Use etcd's own image, or a mirror of it."
    : undefined;
};

export const nodeSelector: Shape = labels;
export const affinity: Shape = structure("Affinity");
export const tolerations: Shape = list(structure("Toleration"));

function toggle<Path extends string>(path: Path, made: string): Field<Path> {
  return { path, shape: boolean, default: true, effect: "patch", consequence: `Creates or deletes ${made}.` };
}

/** The argument that holds each Service's annotations, by its toggle. */
export const SERVICE_ANNOTATIONS: Record<string, string> = {
  createClientService: "clientService.annotations",
  createPeerService: "peerService.annotations",
};

export function serviceAnnotations<Path extends string>(path: Path): Field<Path> {
  const consequence = "Applied to the Service; a removed key is removed from it.";
  return { path, shape: annotations, effect: "patch", consequence, outcome: selfEvident, shared: true, freeForm: true };
}

function passedOn<Path extends string>(path: Path, type: string): Field<Path> {
  return rolling(path, list(structure(type)), { freeForm: true, withoutDefaults: withoutPodDefaults });
}

/** The part of Vitess's lockserver spec that `EtcdLockserver` takes too. */
export function lockserverSpecFields(defaults: {
  imagePullPolicy?: string;
}): Field<PathOf<LockserverSpecArgs> | "image">[] {
  return [
    ...CLAIM_FIELDS.map((field) => ({ ...field, path: `${TEMPLATE}.${field.path}` as const })),
    rolling("image", text(etcdImage), {
      consequence: `${ROLLS} An upgrade that etcd does not support is refused.`,
      outcome: () => ROLLS,
    }),
    rolling("imagePullPolicy", oneOf("Always", "IfNotPresent", "Never"), { default: defaults.imagePullPolicy }),
    rolling("imagePullSecrets", list(object({ name: text(dnsSubdomain) }, ["name"]))),
    rolling("resources.requests", map(quantity())),
    rolling("resources.limits", map(quantity())),
    rolling("extraFlags", flags, { freeForm: true }),
    rolling("extraEnv", list(variable), { freeForm: true, withoutDefaults: withoutPodDefaults }),
    rolling("extraLabels", labels, { freeForm: true, shared: true }),
    rolling("annotations", annotations, { freeForm: true, shared: true }),
    rolling("affinity", affinity, { withoutDefaults: withoutPodDefaults }),
    rolling("tolerations", tolerations, { withoutDefaults: withoutPodDefaults }),
    passedOn("extraVolumes", "Volume"),
    passedOn("extraVolumeMounts", "VolumeMount"),
    passedOn("initContainers", "Container"),
    passedOn("sidecarContainers", "Container"),
    toggle("createPDB", "the PodDisruptionBudget"),
    toggle("createClientService", "the client Service, which `address` names"),
    toggle("createPeerService", "the peer Service, without which members cannot find each other"),
  ];
}

export function envNames(values: Values): string[] {
  return Array.isArray(values.extraEnv) ? values.extraEnv.map((entry) => String(member(entry, "name"))) : [];
}

/** The variable that etcd reads in place of a flag. */
export function variableOf(flag: string): string {
  return `ETCD_${flag.toUpperCase().replaceAll("-", "_")}`;
}

/** Membership, addresses and the place of the data. */
const RESERVED_FLAGS = [
  "name",
  "data-dir",
  "wal-dir",
  "config-file",
  "listen-peer-urls",
  "listen-client-urls",
  "advertise-client-urls",
  "initial-advertise-peer-urls",
  "initial-cluster",
  "initial-cluster-token",
  "force-new-cluster",
];

export const RESERVED = "is managed by the lockserver, which cannot work with another value. Remove it.";

/** The paths of the flags and variables that would override what a lockserver has to set itself. */
export function reservedSettings(values: Values, ...ownVariables: string[]): string[] {
  const variables = [...ownVariables, ...RESERVED_FLAGS.map(variableOf)];
  return [
    ...keysOf(values.extraFlags)
      .filter((flag) => RESERVED_FLAGS.includes(flag))
      .map((flag) => childPath("extraFlags", flag)),
    ...envNames(values).flatMap((name, i) => (variables.includes(name) ? [`extraEnv[${i}]`] : [])),
  ];
}

/** Rules that span the fields of `lockserverSpecFields`. */
export function lockserverSpecFaults(values: Values, members: Json | undefined): Fault[] {
  const faults: Fault[] = keysOf(values.extraFlags)
    .filter((flag) => envNames(values).includes(variableOf(flag)))
    .map((flag) => ({
      path: childPath("extraFlags", flag),
      message: `is also set as ${variableOf(flag)} in extraEnv, and etcd exits on that. Keep one of them.`,
    }));
  for (const name of keysOf(getAt(values, "resources.requests"))) {
    const amount = (side: string): Json | undefined => member(getAt(values, `resources.${side}`), name);
    faults.push(...aboveLimit(childPath("resources.requests", name), amount("requests"), amount("limits")));
  }
  const storage = (side: string): Json | undefined => getAt(values, `${TEMPLATE}.resources.${side}.storage`);
  faults.push(...aboveLimit(`${TEMPLATE}.resources.requests.storage`, storage("requests"), storage("limits")));
  const volumeName = getAt(values, `${TEMPLATE}.volumeName`);
  if (volumeName !== undefined && volumeName !== UNKNOWN && typeof members === "number" && members > 1) {
    faults.push({
      path: `${TEMPLATE}.volumeName`,
      message: "can serve only one member. Use selector for static volumes.",
    });
  }
  return faults;
}

export function aboveLimit(path: string, request: Json | undefined, limit: Json | undefined): Fault[] {
  const [asked, allowed] = [parseQuantity(request), parseQuantity(limit)];
  if (asked === undefined || allowed === undefined || asked <= allowed) return [];
  return [{ path, message: "is above its limit. Raise the limit, or lower the request." }];
}

/** `address`, `claimNames` and `external`. Each is unknown while anything that it follows from is. */
export function etcdOutputs(
  serviceSuffix: string,
  layout: EtcdKind["layout"],
  claimsFollow: readonly string[],
): FieldTable["derived"] {
  const known = (paths: readonly string[], derive: (values: Values) => Json) => (values: Values) =>
    ["metadata.name", ...paths].some((path) => hasUnknown(getAt(values, path))) ? UNKNOWN : derive(values);
  const address = (values: Values): string => {
    const { name, namespace } = objectName(values);
    return `${name}${serviceSuffix}.${namespace}.svc:${CLIENT_PORT}`;
  };
  return {
    address: known(["metadata.namespace"], address),
    claimNames: known(claimsFollow, (values) =>
      [layout(values).sharedClaim ?? claimNamesOf({ layout }, values)].flat(),
    ),
    external: known(["metadata.namespace"], (values) => ({
      // Vitess's name for its etcd client, whatever etcd's version.
      implementation: "etcd2",
      address: address(values),
      rootPath: `/vitess/${objectName(values).name}/global`,
    })),
  };
}

export const RETENTION = { data: "volumeRetention", copies: "backup.volumeRetention" };

export function consents(values: Values | undefined): boolean {
  return consentsAt(RETENTION.data, values);
}

export function consentsForSnapshots(values: Values | undefined): boolean {
  return consentsAt(RETENTION.copies, values);
}
