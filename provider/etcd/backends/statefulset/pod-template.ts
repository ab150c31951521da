// Any change to what this renders restarts every user's etcd on their next update. The format 1 test pins it.

import { objectName } from "../../../core/common-fields";
import type { PathOf, Values } from "../../../core/field";
import type { PodTemplate } from "../../../kube/objects";
import { equal, filterEntries, type Json, type JsonObject, member, type StringMap, toJson } from "../../../util/json";
import { getAt, setAt } from "../../../util/path";
import { CLIENT_PORT, envNames, variableOf } from "../../fields";
import {
  declaredSetting,
  etcdContainerOf,
  isDuration,
  MODE_FLAG,
  QUOTA_FLAG,
  RETENTION_FLAG,
} from "../../model/settings";
import { layoutOf, POD_NAME, selectorOf, VOLUME } from "./fields";
import type { Defaults } from "./records";
import type { EtcdLockserverArgs } from "./resource";

export const PEER_PORT = 2380;
const MOUNT_PATH = "/var/lib/etcd";
const NONROOT_USER = 65532;

/** Only flags that etcd 3.3 to 3.7 all accept. A variable in `extraEnv` displaces its flag: etcd refuses both at once. */
function builtInFlags(values: Values, defaults: Defaults): StringMap {
  const { name, namespace } = objectName(values);
  const url = (pod: string, port: number): string => `http://${pod}.${name}-peer.${namespace}.svc:${port}`;
  const self = `$(${POD_NAME})`;
  const flags = {
    name: self,
    // Below the mount point, which may hold lost+found and belongs to root.
    "data-dir": `${MOUNT_PATH}/data`,
    "listen-peer-urls": `http://0.0.0.0:${PEER_PORT}`,
    "listen-client-urls": `http://0.0.0.0:${CLIENT_PORT}`,
    "advertise-client-urls": url(self, CLIENT_PORT),
    "initial-advertise-peer-urls": url(self, PEER_PORT),
    "initial-cluster": layoutOf(values)
      .members.map(({ pod }) => `${pod}=${url(pod, PEER_PORT)}`)
      .join(","),
    "initial-cluster-state": "new",
    "initial-cluster-token": `${namespace}.${name}`,
    [QUOTA_FLAG]: defaults.quota,
    [MODE_FLAG]: isDuration(declaredSetting(values, RETENTION_FLAG)) ? "periodic" : "revision",
    [RETENTION_FLAG]: "1000",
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
  write?(values: Values, defaults: Defaults): Json;
  /** Takes out of the live value what `write` adds to the `declared` one. */
  read?(live: Json | undefined, declared: Values, defaults: Defaults): Json | undefined;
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
    write: ({ extraEnv }) => [
      { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      ...((extraEnv ?? []) as JsonObject[]),
    ],
    read: (live) => (live as JsonObject[] | undefined)?.filter(({ name }) => name !== POD_NAME),
  },
  {
    path: "extraLabels",
    at: "metadata.labels",
    write: (values) => ({ ...(values.extraLabels as StringMap | undefined), ...selectorOf(objectName(values).name) }),
  },
  { path: "annotations", at: "metadata.annotations" },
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
];

/** The parts of the template that no argument shows. */
function fixedParts(): JsonObject {
  return {
    container: {
      name: "etcd",
      // Current images have no shell.
      command: ["/usr/local/bin/etcd"],
      ports: [
        { name: "client", containerPort: CLIENT_PORT },
        { name: "peer", containerPort: PEER_PORT },
      ],
      volumeMounts: [{ name: VOLUME, mountPath: MOUNT_PATH }],
      // /readyz is too new. A full quota must leave members in the Service, through which it is cleared.
      readinessProbe: {
        httpGet: { path: "/health?exclude=NOSPACE", port: CLIENT_PORT },
        periodSeconds: 5,
        timeoutSeconds: 5,
        failureThreshold: 3,
      },
      // /health also fails on an alarm or a lost quorum, and a restart mends neither.
      livenessProbe: {
        tcpSocket: { port: CLIENT_PORT },
        initialDelaySeconds: 30,
        periodSeconds: 10,
        failureThreshold: 6,
      },
      terminationMessagePolicy: "FallbackToLogsOnError",
      securityContext: {
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: true,
        capabilities: { drop: ["ALL"] },
      },
    },
    spec: {
      // A Service named etcd would inject ETCD_* variables, which etcd reads as settings.
      enableServiceLinks: false,
      automountServiceAccountToken: false,
      securityContext: {
        runAsNonRoot: true,
        runAsUser: NONROOT_USER,
        runAsGroup: NONROOT_USER,
        fsGroup: NONROOT_USER,
        fsGroupChangePolicy: "OnRootMismatch",
        seccompProfile: { type: "RuntimeDefault" },
      },
    },
  };
}

function renderArguments(values: Values, defaults: Defaults): string[] {
  // Kubernetes expands $(NAME) in arguments, and reads $$ as a plain $.
  const extra = Object.entries((values.extraFlags ?? {}) as StringMap).map(([flag, value]) => [
    flag,
    value.split("$").join("$$"),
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

function readExtraFlags(args: Json | undefined, declared: Values, defaults: Defaults): Json {
  const flags = flagsIn(args);
  const builtIn = builtInFlags(declared, defaults);
  // Format 1 set "revision" whatever the retention, and an upgrade alone must not restart its members.
  const isBuiltIn = (flag: string): boolean =>
    flags[flag] === builtIn[flag] || (flag === MODE_FLAG && flag in builtIn && flags[flag] === "revision");
  const extra = filterEntries(flags, (flag) => member(declared.extraFlags, flag) !== undefined || !isBuiltIn(flag));
  return Object.fromEntries(Object.entries(extra).map(([flag, value]) => [flag, value.split("$$").join("$")]));
}

export function renderPodTemplate(values: Values, defaults: Defaults): PodTemplate {
  const parts = fixedParts();
  for (const { path, at, write } of POD_SETTINGS)
    setAt(parts, at, write ? write(values, defaults) : getAt(values, path));
  const { metadata, spec, container } = parts;
  return toJson({ metadata, spec: { ...(spec as JsonObject), containers: [container] } }) as PodTemplate;
}

/** The inverse: a live template as arguments. */
export function readPodTemplate(template: PodTemplate, declared: Values, defaults: Defaults): JsonObject {
  const parts = { ...template, container: etcdContainerOf(template) };
  const values: Values = {};
  for (const { path, at, read } of POD_SETTINGS) {
    setAt(values, path, read ? read(getAt(parts, at), declared, defaults) : getAt(parts, at));
  }
  setAt(values, "replicas", flagsIn(parts.container?.args)["initial-cluster"]?.split(",").length);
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
  // The server spells quantities its own way, and those are compared as fields.
  return renderPodTemplate({ ...read, extraFlags, resources: undefined }, defaults);
}
