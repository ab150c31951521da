// Says where each argument goes in the pod template, and how it is read back.
// Any change to what this renders restarts every user's etcd on their next update. A test pins it.

import { objectName } from "../../../core/common-fields";
import type { PathOf, Values } from "../../../core/field";
import { equal, filterEntries, type Json, type JsonObject, member, type StringMap } from "../../../util/json";
import { SECURE_PEER_PORT } from "../../client/mounted-tls";
import { CLIENT_PORT, HOLD, PEER_PORT } from "../../client/pod";
import { SERVING_LABEL } from "../members/serving";
import type { EtcdLockserverArgs } from "../model/args";
import {
  CLUSTER_VARIABLE,
  DATA_MOUNT,
  MOUNT_PATH,
  OWN_VARIABLES,
  POD_NAME,
  rosterName,
  STATE_VARIABLE,
  selectorOf,
} from "../model/names";
import { TLS_VOLUMES, tlsAnnotations, tlsMounts, tlsVolumes } from "../tls/pod";
import { readExtraFlags, renderArguments } from "./flags";
import type { Defaults } from "./records";

const NONROOT_USER = 65532;

export const POD_SECURITY = {
  runAsNonRoot: true,
  runAsUser: NONROOT_USER,
  runAsGroup: NONROOT_USER,
  fsGroup: NONROOT_USER,
  fsGroupChangePolicy: "OnRootMismatch",
  seccompProfile: { type: "RuntimeDefault" },
};
export const CONTAINER_SECURITY = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
};
const PORTS = [
  { name: "client", containerPort: CLIENT_PORT },
  { name: "peer", containerPort: PEER_PORT },
];

function isTlsVolume({ name }: JsonObject, { tls }: Defaults): boolean {
  return tls !== undefined && TLS_VOLUMES.includes(String(name));
}

/**
 * The two together outweigh all else that the scheduler scores. Neither is required, since a member could then not
 * start in a small cluster, or beside a volume that is already in the wrong place.
 */
function spreading(name: string): JsonObject {
  const apart = (topologyKey: string, weight: number): JsonObject => ({
    weight,
    podAffinityTerm: { labelSelector: { matchLabels: selectorOf(name) }, topologyKey },
  });
  return {
    preferredDuringSchedulingIgnoredDuringExecution: [
      apart("kubernetes.io/hostname", 100),
      apart("topology.kubernetes.io/zone", 50),
    ],
  };
}

function acrossZones(values: Values): JsonObject[] {
  const labelSelector = { matchLabels: selectorOf(objectName(values).name) };
  return [
    { maxSkew: 1, topologyKey: "topology.kubernetes.io/zone", whenUnsatisfiable: "ScheduleAnyway", labelSelector },
  ];
}

const POD_NAME_VARIABLE = { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: "metadata.name" } } };

/**
 * The kubelet makes the folder for this mount, unless the roster has a key of the pod's name, which is a file in its
 * way. That holds one pod and no other, without a shell, and the kubelet does not back off.
 */
function holdContainer(values: Values, defaults: Defaults): JsonObject {
  return {
    name: HOLD,
    image: values.image ?? defaults.image,
    imagePullPolicy: values.imagePullPolicy,
    command: ["/usr/local/bin/etcd", "--version"],
    env: [POD_NAME_VARIABLE],
    volumeMounts: [{ name: HOLD, mountPath: "/hold", subPathExpr: `$(${POD_NAME})/open`, readOnly: true }],
    resources: values.resources,
    securityContext: values.securityContext ?? CONTAINER_SECURITY,
  };
}

function withoutHold(live: Json | undefined): JsonObject[] | undefined {
  return (live as JsonObject[] | undefined)?.filter(({ name }) => name !== HOLD);
}

type Writer = (values: Values, defaults: Defaults) => Json | undefined;

/** Where an argument goes in the template. Without `write` and `read`, its value is copied unchanged. */
interface PodSetting {
  path: PathOf<EtcdLockserverArgs>;
  at: `${"container" | "spec" | "metadata"}.${string}`;
  write?: Writer;
  /** Takes out of the live value what `write` adds to the `declared` one. */
  read?(live: Json | undefined, declared: Values, defaults: Defaults): Json | undefined;
}

/** An argument that takes the place of a built-in value as a whole. */
function replacing(path: PodSetting["path"], at: PodSetting["at"], builtIn: Writer): PodSetting {
  return {
    path,
    at,
    write: (values, defaults) => values[path] ?? builtIn(values, defaults),
    read: (live, declared, defaults) =>
      declared[path] === undefined && equal(live, builtIn(declared, defaults)) ? undefined : live,
  };
}

export const POD_SETTINGS: readonly PodSetting[] = [
  replacing("image", "container.image", (_values, { image }) => image),
  { path: "imagePullPolicy", at: "container.imagePullPolicy" },
  { path: "resources", at: "container.resources" },
  { path: "extraFlags", at: "container.args", write: renderArguments, read: readExtraFlags },
  {
    path: "extraEnv",
    at: "container.env",
    write: (values) => [
      POD_NAME_VARIABLE,
      ...[CLUSTER_VARIABLE, STATE_VARIABLE].map((name) => ({
        name,
        valueFrom: { configMapKeyRef: { name: rosterName(objectName(values).name), key: name } },
      })),
      ...((values.extraEnv ?? []) as JsonObject[]),
    ],
    read: (live) => (live as JsonObject[] | undefined)?.filter(({ name }) => !OWN_VARIABLES.includes(String(name))),
  },
  {
    path: "extraLabels",
    at: "metadata.labels",
    write: (values) => ({
      ...(values.extraLabels as StringMap | undefined),
      ...selectorOf(objectName(values).name),
      [SERVING_LABEL]: "true",
    }),
  },
  {
    path: "annotations",
    at: "metadata.annotations",
    write: ({ annotations }, { tls }) =>
      tls ? { ...(annotations as StringMap), ...tlsAnnotations(tls) } : annotations,
  },
  {
    path: "affinity",
    at: "spec.affinity",
    write: (values) => ({
      podAntiAffinity: spreading(objectName(values).name),
      ...(values.affinity as JsonObject | undefined),
    }),
    read(live, declared) {
      const isOwn =
        member(declared.affinity, "podAntiAffinity") === undefined &&
        equal(member(live, "podAntiAffinity"), spreading(objectName(declared).name));
      return filterEntries(live as JsonObject | undefined, (key) => !(isOwn && key === "podAntiAffinity"));
    },
  },
  { path: "tolerations", at: "spec.tolerations" },
  { path: "imagePullSecrets", at: "spec.imagePullSecrets" },
  { path: "nodeSelector", at: "spec.nodeSelector" },
  { path: "priorityClassName", at: "spec.priorityClassName" },
  { path: "serviceAccountName", at: "spec.serviceAccountName" },
  replacing("topologySpreadConstraints", "spec.topologySpreadConstraints", acrossZones),
  {
    path: "initContainers",
    at: "spec.initContainers",
    write: (values, defaults) => [holdContainer(values, defaults), values.initContainers ?? []].flat(),
    read: withoutHold,
  },
  { path: "sidecarContainers", at: "spec.sidecars" },
  {
    path: "extraVolumes",
    at: "spec.volumes",
    write(values, { tls }) {
      const roster = { name: HOLD, configMap: { name: rosterName(objectName(values).name), optional: true } };
      return [tlsVolumes(tls), values.extraVolumes ?? [], roster].flat();
    },
    read: (live, _declared, defaults) => withoutHold(live)?.filter((volume) => !isTlsVolume(volume, defaults)),
  },
  {
    path: "extraVolumeMounts",
    at: "container.volumeMounts",
    write: ({ extraVolumeMounts }, { tls }) => [
      DATA_MOUNT,
      ...tlsMounts(tls),
      ...((extraVolumeMounts ?? []) as JsonObject[]),
    ],
    read: (live, _declared, defaults) =>
      (live as JsonObject[] | undefined)?.filter(
        (mount) => mount.mountPath !== MOUNT_PATH && !isTlsVolume(mount, defaults),
      ),
  },
  {
    path: "metricsPort",
    at: "container.ports",
    write: ({ metricsPort }, { tls }) => [
      ...PORTS,
      ...(tls ? [{ name: "peer-tls", containerPort: SECURE_PEER_PORT }] : []),
      ...(metricsPort === undefined ? [] : [{ name: "metrics", containerPort: metricsPort }]),
    ],
    read: (live) => (live as JsonObject[] | undefined)?.find(({ name }) => name === "metrics")?.containerPort,
  },
  replacing("podSecurityContext", "spec.securityContext", () => POD_SECURITY),
  replacing("securityContext", "container.securityContext", () => CONTAINER_SECURITY),
];
