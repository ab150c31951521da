// Any change to what this renders restarts every user's etcd on their next update. The format 1 test pins it.

import { objectName } from "../../../core/common-fields";
import type { PathOf, Values } from "../../../core/field";
import type { PodSpec, PodTemplate } from "../../../kube/objects";
import { equal, filterEntries, type Json, type JsonObject, member, type StringMap, toJson } from "../../../util/json";
import { getAt, setAt } from "../../../util/path";
import { CLIENT_PORT, envNames, PEER_PORT, variableOf } from "../../fields";
import {
  declaredSetting,
  etcdContainerOf,
  isDuration,
  MODE_FLAG,
  QUOTA_FLAG,
  RETENTION_FLAG,
} from "../../model/settings";
import { HEALTH_PORT, SECURE_PEER_PORT, tlsOf } from "../../tls/mounted";
import { advertisesTls, TLS_VOLUMES, tlsAnnotations, tlsFlags, tlsMounts, tlsVolumes } from "../../tls/pod";
import {
  CLUSTER_VARIABLE,
  DATA_DIR,
  foundingList,
  hostOf,
  METRICS_FLAG,
  MOUNT_PATH,
  OWN_VARIABLES,
  POD_NAME,
  peerUrlOf,
  rosterName,
  STATE_VARIABLE,
  selectorOf,
  VOLUME,
} from "./fields";
import type { Defaults } from "./records";
import type { EtcdLockserverArgs } from "./resource";

const NONROOT_USER = 65532;

const POD_SECURITY = {
  runAsNonRoot: true,
  runAsUser: NONROOT_USER,
  runAsGroup: NONROOT_USER,
  fsGroup: NONROOT_USER,
  fsGroupChangePolicy: "OnRootMismatch",
  seccompProfile: { type: "RuntimeDefault" },
};
const CONTAINER_SECURITY = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
};
const DATA_MOUNT = { name: VOLUME, mountPath: MOUNT_PATH };
const PORTS = [
  { name: "client", containerPort: CLIENT_PORT },
  { name: "peer", containerPort: PEER_PORT },
];

type Basis = Defaults & { readsRoster: boolean };

/** Whether the pods take their peers from the roster. Those of format 1 list them in their arguments. */
export function readsRoster(template: { spec: PodSpec }): boolean {
  return etcdContainerOf(template)?.env?.some(({ name }) => name === CLUSTER_VARIABLE) ?? false;
}

/** The port that serves metrics and health alone. */
function plainPortOf({ metricsPort }: Values, { tls }: Defaults): Json | undefined {
  return metricsPort ?? (tls && HEALTH_PORT);
}

function isTlsVolume({ name }: JsonObject, { tls }: Defaults): boolean {
  return tls !== undefined && TLS_VOLUMES.includes(String(name));
}

/** Only flags that etcd 3.3 to 3.7 all accept. A variable in `extraEnv` displaces its flag: etcd refuses both at once. */
function builtInFlags(values: Values, defaults: Basis): StringMap {
  const { name, namespace } = objectName(values);
  const self = `$(${POD_NAME})`;
  const secure = advertisesTls(defaults.tls);
  const metricsPort = plainPortOf(values, defaults);
  const flags = {
    name: self,
    "data-dir": DATA_DIR,
    "listen-peer-urls": `http://0.0.0.0:${PEER_PORT}`,
    "listen-client-urls": `http://0.0.0.0:${CLIENT_PORT}`,
    "advertise-client-urls": `${secure ? "https" : "http"}://${hostOf(values, self)}:${CLIENT_PORT}`,
    "initial-advertise-peer-urls": peerUrlOf(values, self, secure),
    "initial-cluster": defaults.readsRoster ? `$(${CLUSTER_VARIABLE})` : foundingList(values, defaults.members, secure),
    "initial-cluster-state": defaults.readsRoster ? `$(${STATE_VARIABLE})` : "new",
    "initial-cluster-token": `${namespace}.${name}`,
    [QUOTA_FLAG]: defaults.quota,
    [MODE_FLAG]: isDuration(declaredSetting(values, RETENTION_FLAG)) ? "periodic" : "revision",
    [RETENTION_FLAG]: "1000",
    ...(metricsPort !== undefined && { [METRICS_FLAG]: `http://0.0.0.0:${metricsPort}` }),
    ...(defaults.tls && tlsFlags(defaults.tls)),
  };
  return filterEntries(flags, (flag) => !envNames(values).includes(variableOf(flag)));
}

/** Preferred and not required, so that a small cluster can still run all members. */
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

/** Where an argument stands in the template. Without `write` and `read`, it stands there as it is. */
interface PodSetting {
  path: PathOf<EtcdLockserverArgs>;
  at: `${"container" | "spec" | "metadata"}.${string}`;
  write?(values: Values, defaults: Basis): Json | undefined;
  /** Takes out of the live value what `write` adds to the `declared` one. */
  read?(live: Json | undefined, declared: Values, defaults: Basis): Json | undefined;
}

/** An argument that takes the place of a built-in value as a whole. */
function replacing(path: PodSetting["path"], at: PodSetting["at"], builtIn: JsonObject): PodSetting {
  return {
    path,
    at,
    write: (values) => values[path] ?? builtIn,
    read: (live, declared) => (declared[path] === undefined && equal(live, builtIn) ? undefined : live),
  };
}

const POD_SETTINGS: readonly PodSetting[] = [
  {
    path: "image",
    at: "container.image",
    write: ({ image }, defaults) => image ?? defaults.image,
    read: (live, { image }, defaults) => (image === undefined && live === defaults.image ? undefined : live),
  },
  { path: "imagePullPolicy", at: "container.imagePullPolicy" },
  { path: "resources", at: "container.resources" },
  { path: "extraFlags", at: "container.args", write: renderArguments, read: readExtraFlags },
  {
    path: "extraEnv",
    at: "container.env",
    write: (values, defaults) => [
      { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      ...(defaults.readsRoster ? [CLUSTER_VARIABLE, STATE_VARIABLE] : []).map((name) => ({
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
    write: (values) => ({ ...(values.extraLabels as StringMap | undefined), ...selectorOf(objectName(values).name) }),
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
  { path: "topologySpreadConstraints", at: "spec.topologySpreadConstraints" },
  { path: "initContainers", at: "spec.initContainers" },
  { path: "sidecarContainers", at: "spec.sidecars" },
  {
    path: "extraVolumes",
    at: "spec.volumes",
    write: ({ extraVolumes }, { tls }) => (tls ? [tlsVolumes(tls), extraVolumes ?? []].flat() : extraVolumes),
    read: (live, _declared, defaults) =>
      (live as JsonObject[] | undefined)?.filter((volume) => !isTlsVolume(volume, defaults)),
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
  replacing("podSecurityContext", "spec.securityContext", POD_SECURITY),
  replacing("securityContext", "container.securityContext", CONTAINER_SECURITY),
];

/** The parts of the template that no argument shows. */
function fixedParts(values: Values, defaults: Defaults): JsonObject {
  const port = defaults.tls ? plainPortOf(values, defaults) : CLIENT_PORT;
  return {
    container: {
      name: "etcd",
      // Current images have no shell.
      command: ["/usr/local/bin/etcd"],
      // /readyz is too new. A full quota must leave members in the Service, through which it is cleared.
      readinessProbe: {
        httpGet: { path: "/health?exclude=NOSPACE", port },
        periodSeconds: 5,
        timeoutSeconds: 5,
        failureThreshold: 3,
      },
      // /health also fails on an alarm or a lost quorum, and a restart mends neither.
      livenessProbe: {
        tcpSocket: { port },
        initialDelaySeconds: 30,
        periodSeconds: 10,
        failureThreshold: 6,
      },
      terminationMessagePolicy: "FallbackToLogsOnError",
    },
    spec: {
      // A Service named etcd would inject ETCD_* variables, which etcd reads as settings.
      enableServiceLinks: false,
      automountServiceAccountToken: false,
    },
  };
}

/** Kubernetes expands $(NAME) in arguments, and reads $$ as a plain $. */
export function literalArgument(text: string): string {
  return text.split("$").join("$$");
}

function renderArguments(values: Values, defaults: Basis): string[] {
  const extra = Object.entries((values.extraFlags ?? {}) as StringMap).map(([flag, value]) => [
    flag,
    literalArgument(value),
  ]);
  return Object.entries({ ...builtInFlags(values, defaults), ...Object.fromEntries(extra) }).map(
    ([flag, value]) => `--${flag}=${value}`,
  );
}

function flagsIn(args: Json | undefined): StringMap {
  return Object.fromEntries(
    ((args ?? []) as string[]).map((argument) => {
      const [flag = "", ...value] = argument.replace(/^-+/, "").split("=");
      return [flag, value.join("=")];
    }),
  );
}

function readExtraFlags(args: Json | undefined, declared: Values, defaults: Basis): Json {
  const flags = flagsIn(args);
  const builtIn = builtInFlags(declared, defaults);
  // Format 1 set "revision" whatever the retention, and an upgrade alone must not restart its members.
  const isBuiltIn = (flag: string): boolean =>
    flags[flag] === builtIn[flag] || (flag === MODE_FLAG && flag in builtIn && flags[flag] === "revision");
  const extra = filterEntries(flags, (flag) => member(declared.extraFlags, flag) !== undefined || !isBuiltIn(flag));
  return Object.fromEntries(Object.entries(extra).map(([flag, value]) => [flag, value.split("$$").join("$")]));
}

export function renderPodTemplate(values: Values, defaults: Basis): PodTemplate {
  const parts = fixedParts(values, defaults);
  for (const { path, at, write } of POD_SETTINGS)
    setAt(parts, at, write ? write(values, defaults) : getAt(values, path));
  const { sidecars = [], ...spec } = parts.spec as JsonObject;
  return toJson({
    metadata: parts.metadata,
    spec: { ...spec, containers: [parts.container, sidecars].flat() },
  }) as PodTemplate;
}

/** The inverse: a live template as arguments. */
export function readPodTemplate(template: PodTemplate, declared: Values, recorded: Defaults): JsonObject {
  const container = etcdContainerOf(template);
  const sidecars = template.spec.containers.filter((other) => other !== container);
  const parts = { metadata: template.metadata, spec: { ...template.spec, sidecars }, container };
  const defaults = { ...recorded, readsRoster: readsRoster(template), tls: tlsOf(template) };
  const values: Values = {};
  for (const { path, at, read } of POD_SETTINGS) {
    setAt(values, path, read ? read(getAt(parts, at), declared, defaults) : getAt(parts, at));
  }
  return values;
}

/** Whether the template has the mode that format 1 gave to a retention that is a duration. */
export function misreadsDuration(template: PodTemplate, values: Values): boolean {
  const wantsPeriodic =
    declaredSetting(values, MODE_FLAG) === undefined && isDuration(declaredSetting(values, RETENTION_FLAG));
  return wantsPeriodic && flagsIn(etcdContainerOf(template)?.args)[MODE_FLAG] === "revision";
}

/** What a live template has to hold, given the values that were read from it. */
export function skeletonOf(live: PodTemplate, read: Values, defaults: Defaults): PodTemplate {
  const extraFlags = {
    ...(read.extraFlags as StringMap | undefined),
    ...(misreadsDuration(live, read) && { [MODE_FLAG]: "revision" }),
  };
  const skeleton = renderPodTemplate(
    { ...read, extraFlags },
    { ...defaults, readsRoster: readsRoster(live), tls: tlsOf(live) },
  );
  // The server spells quantities its own way, and the arguments that hold them are compared as fields.
  const containers = skeleton.spec.containers.map((one, i) =>
    i === 0 ? { ...one, resources: undefined } : { name: one.name },
  );
  return { ...skeleton, spec: { ...skeleton.spec, containers, initContainers: undefined, volumes: undefined } };
}
