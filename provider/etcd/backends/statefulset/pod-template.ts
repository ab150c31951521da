// Any change to what this renders restarts every user's etcd on their next update. The format 1 test pins it.

import { objectName } from "../../../core/common-fields";
import type { Values } from "../../../core/field";
import type { PodTemplate } from "../../../kube/objects";
import { equal, filterEntries, type JsonObject, member, type StringMap, toJson } from "../../../util/json";
import { CLIENT_PORT, envNames, variableOf } from "../../fields";
import { etcdContainerOf, QUOTA_FLAG } from "../../model/settings";
import { layoutOf, POD_NAME, selectorOf, VOLUME } from "./fields";
import type { Defaults } from "./records";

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
    "auto-compaction-mode": "revision",
    "auto-compaction-retention": "1000",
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

export function renderPodTemplate(values: Values, defaults: Defaults): PodTemplate {
  const { name } = objectName(values);
  // Kubernetes expands $(NAME) in arguments, and reads $$ as a plain $.
  const extraFlags = Object.entries((values.extraFlags ?? {}) as StringMap).map(([flag, value]) => [
    flag,
    value.split("$").join("$$"),
  ]);
  const flags = { ...builtInFlags(values, defaults), ...Object.fromEntries(extraFlags) };
  const container = {
    name: "etcd",
    image: values.image ?? defaults.image,
    imagePullPolicy: values.imagePullPolicy,
    // Current images have no shell.
    command: ["/usr/local/bin/etcd"],
    args: Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
    env: [
      { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
      ...((values.extraEnv ?? []) as JsonObject[]),
    ],
    ports: [
      { name: "client", containerPort: CLIENT_PORT },
      { name: "peer", containerPort: PEER_PORT },
    ],
    resources: values.resources,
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
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
  const spec = {
    containers: [container],
    imagePullSecrets: values.imagePullSecrets,
    affinity: { podAntiAffinity: spreading(name), ...(values.affinity as JsonObject | undefined) },
    tolerations: values.tolerations,
    nodeSelector: values.nodeSelector,
    priorityClassName: values.priorityClassName,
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
  };
  const labels = { ...(values.extraLabels as StringMap | undefined), ...selectorOf(name) };
  return toJson({ metadata: { labels, annotations: values.annotations }, spec }) as PodTemplate;
}

/** The inverse: a live template as arguments, less what `renderPodTemplate` adds to the `declared` ones. */
export function readPodTemplate({ metadata, spec }: PodTemplate, declared: Values, defaults: Defaults): JsonObject {
  const container = etcdContainerOf({ spec });
  const flags = Object.fromEntries(
    (container?.args ?? []).map((argument) => {
      const [flag = "", ...value] = argument.replace(/^-+/, "").split("=");
      return [flag, value.join("=")];
    }),
  );
  const builtIn = builtInFlags(declared, defaults);
  const extra = filterEntries(
    flags,
    (flag) => member(declared.extraFlags, flag) !== undefined || flags[flag] !== builtIn[flag],
  );
  const ownSpreading =
    member(declared.affinity, "podAntiAffinity") === undefined &&
    equal(spec.affinity?.podAntiAffinity, spreading(objectName(declared).name));
  return {
    replicas: flags["initial-cluster"]?.split(",").length ?? declared.replicas,
    image: declared.image === undefined && container?.image === defaults.image ? undefined : container?.image,
    imagePullPolicy: container?.imagePullPolicy,
    resources: container?.resources,
    extraFlags: Object.fromEntries(Object.entries(extra).map(([flag, value]) => [flag, value.split("$$").join("$")])),
    extraEnv: container?.env?.filter(({ name }) => name !== POD_NAME),
    extraLabels: metadata?.labels,
    annotations: metadata?.annotations,
    affinity: filterEntries(spec.affinity, (key) => !(ownSpreading && key === "podAntiAffinity")),
    tolerations: spec.tolerations,
    imagePullSecrets: spec.imagePullSecrets,
    nodeSelector: spec.nodeSelector,
    priorityClassName: spec.priorityClassName,
  };
}
