// What the Vitess operator (v2.17) makes for an EtcdLockserver.
import { createHash } from "node:crypto";
import type * as k8s from "@kubernetes/client-node" with { "resolution-mode": "import" };
import type { Resource } from "./controller";

type Strings = Record<string, string>;
type ServiceOverrides = { annotations?: Strings; clusterIP?: string };

export interface LockserverSpec {
  image?: string;
  imagePullPolicy?: string;
  imagePullSecrets?: k8s.V1LocalObjectReference[];
  resources?: k8s.V1ResourceRequirements;
  dataVolumeClaimTemplate?: k8s.V1PersistentVolumeClaimSpec;
  extraFlags?: Strings;
  extraEnv?: k8s.V1EnvVar[];
  extraVolumes?: k8s.V1Volume[];
  extraVolumeMounts?: k8s.V1VolumeMount[];
  extraLabels?: Strings;
  annotations?: Strings;
  initContainers?: k8s.V1Container[];
  sidecarContainers?: k8s.V1Container[];
  affinity?: k8s.V1Affinity;
  tolerations?: k8s.V1Toleration[];
  zone?: string;
  createPDB?: boolean;
  createClientService?: boolean;
  createPeerService?: boolean;
  clientService?: ServiceOverrides;
  peerService?: ServiceOverrides;
  advertisePeerURLs?: string[];
  localMemberIndex?: number;
}

export type Lockserver = Resource<LockserverSpec>;

export const INDEXES = [1, 2, 3];
export const LOCKSERVER_LABEL = "etcd.planetscale.com/lockserver";
const STATE_HASH = "planetscale.com/desired-state-hash";
const ZONE_LABEL = "failure-domain.beta.kubernetes.io/zone";
const PORTS = { client: 2379, peer: 2380 };
const BUILT_IN_ENV: Strings = {
  ETCD_AUTO_COMPACTION_MODE: "revision",
  ETCD_AUTO_COMPACTION_RETENTION: "1000",
  ETCD_QUOTA_BACKEND_BYTES: String(8 * 1024 ** 3),
  ETCD_MAX_REQUEST_BYTES: String(8 * 1024 ** 2),
  ETCDCTL_API: "3",
};

export function labelsOf({ metadata }: Lockserver, index?: number): Strings {
  const cluster = metadata.labels?.["planetscale.com/cluster"];
  return {
    [LOCKSERVER_LABEL]: metadata.name,
    "planetscale.com/component": "etcd",
    ...(cluster && { "planetscale.com/cluster": cluster }),
    ...(index && { "etcd.planetscale.com/index": String(index) }),
  };
}

function memberMetadata(lockserver: Lockserver, index: number): k8s.V1ObjectMeta {
  const labels = { ...labelsOf(lockserver, index), ...lockserver.spec.extraLabels };
  return { name: `${lockserver.metadata.name}-${index}`, labels };
}

export function serviceFor(lockserver: Lockserver, role: "client" | "peer"): k8s.V1Service {
  const { annotations, clusterIP } = lockserver.spec[`${role}Service`] ?? {};
  const labels = labelsOf(lockserver);
  return {
    metadata: { name: `${lockserver.metadata.name}-${role}`, labels, annotations },
    spec: {
      selector: labels,
      ports: [{ name: role, port: PORTS[role], targetPort: role }],
      clusterIP: clusterIP ?? (role === "peer" ? "None" : undefined),
      publishNotReadyAddresses: role === "peer",
    },
  };
}

export function budgetFor({ metadata: { name } }: Lockserver): k8s.V1PodDisruptionBudget {
  const labels = { [LOCKSERVER_LABEL]: name };
  return {
    metadata: { name: `etcd-lockserver-${name}`, labels },
    spec: { minAvailable: 2, selector: { matchLabels: labels } },
  };
}

export function claimFor(lockserver: Lockserver, index: number): k8s.V1PersistentVolumeClaim {
  const { resources, ...template } = lockserver.spec.dataVolumeClaimTemplate ?? {};
  return {
    metadata: memberMetadata(lockserver, index),
    spec: {
      accessModes: ["ReadWriteOnce"],
      ...template,
      resources: { ...resources, requests: { storage: "1Gi", ...resources?.requests } },
    },
  };
}

function flagsFor({ metadata: { name }, spec }: Lockserver, index: number): string[] {
  const url = (member: number, port: number): string => `http://${name}-${member}.${name}-peer:${port}`;
  const peerUrl = (member: number): string => spec.advertisePeerURLs?.[member - 1] ?? url(member, PORTS.peer);
  const flags: Strings = {
    name: `${name}-${index}`,
    "data-dir": "/var/etcd",
    "listen-peer-urls": `http://0.0.0.0:${PORTS.peer}`,
    "listen-client-urls": `http://0.0.0.0:${PORTS.client}`,
    "advertise-client-urls": url(index, PORTS.client),
    "initial-advertise-peer-urls": peerUrl(index),
    "initial-cluster": INDEXES.map((member) => `${name}-${member}=${peerUrl(member)}`).join(),
    "initial-cluster-state": "new",
    "initial-cluster-token": name,
  };
  for (const [flag, value] of Object.entries(spec.extraFlags ?? {})) flags[flag.replace(/^-+/, "")] = value;
  return Object.keys(flags)
    .sort()
    .map((flag) => `--${flag}=${flags[flag]}`);
}

/** An extra entry takes the place of the one with its key, or else comes last. */
function merged<T>(key: keyof T, own: T[], extra: T[] = []): T[] {
  return [...new Map([...own, ...extra].map((entry) => [entry[key], entry])).values()];
}

const orDefault = (given: Strings | undefined, fallback: Strings): Strings =>
  given && Object.keys(given).length > 0 ? given : fallback;

function etcdContainer(lockserver: Lockserver, index: number): k8s.V1Container {
  const { image, extraEnv, extraVolumeMounts, resources } = lockserver.spec;
  const env = Object.entries(BUILT_IN_ENV).map(([name, value]) => ({ name, value }));
  const probe = (check: string): k8s.V1Probe => ({
    exec: { command: ["etcdctl", "endpoint", check] },
    periodSeconds: 5,
    timeoutSeconds: 5,
  });
  return {
    name: "etcd",
    image: image ?? "quay.io/coreos/etcd:v3.5.17",
    command: ["/usr/local/bin/etcd"],
    args: flagsFor(lockserver, index),
    env: merged<k8s.V1EnvVar>("name", env, extraEnv),
    ports: Object.entries(PORTS).map(([name, containerPort]) => ({ name, containerPort })),
    // `resources.claims` never reaches the pod.
    resources: {
      requests: orDefault(resources?.requests, { cpu: "100m", memory: "256Mi" }),
      limits: orDefault(resources?.limits, { memory: "256Mi" }),
    },
    volumeMounts: merged("mountPath", [{ name: "data", mountPath: "/var/etcd", subPath: "etcd" }], extraVolumeMounts),
    readinessProbe: { ...probe("health"), initialDelaySeconds: 1 },
    livenessProbe: { ...probe("status"), initialDelaySeconds: 300, failureThreshold: 30 },
  };
}

/** It spreads the members over hosts, and over zones unless they are bound to one. */
function defaultAffinity({ metadata, spec: { zone } }: Lockserver): k8s.V1Affinity {
  const apart = (weight: number, topologyKey: string): k8s.V1WeightedPodAffinityTerm => ({
    weight,
    podAffinityTerm: { labelSelector: { matchLabels: { [LOCKSERVER_LABEL]: metadata.name } }, topologyKey },
  });
  const terms = [apart(2, "kubernetes.io/hostname"), ...(zone ? [] : [apart(1, ZONE_LABEL)])];
  const nodeSelectorTerms = [{ matchExpressions: [{ key: ZONE_LABEL, operator: "In", values: [String(zone)] }] }];
  return {
    podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: terms },
    ...(zone && { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } }),
  };
}

export function podFor(lockserver: Lockserver, index: number): k8s.V1Pod {
  const { spec } = lockserver;
  const metadata = memberMetadata(lockserver, index);
  const etcd = etcdContainer(lockserver, index);
  const { imagePullSecrets, initContainers, tolerations } = spec;
  const affinity = spec.affinity ?? defaultAffinity(lockserver);
  const settings = { imagePullSecrets, initContainers, tolerations, affinity };
  // Any change to these is noticed, a removal too.
  const noticed = JSON.stringify([etcd, settings, spec.extraLabels, spec.annotations]);
  const hash = createHash("sha256").update(noticed).digest("hex");
  return {
    metadata: { ...metadata, annotations: { ...spec.annotations, [STATE_HASH]: hash } },
    spec: {
      ...settings,
      hostname: metadata.name,
      subdomain: `${lockserver.metadata.name}-peer`,
      containers: [...(spec.sidecarContainers ?? []), { ...etcd, imagePullPolicy: spec.imagePullPolicy }],
      volumes: [
        { name: "data", persistentVolumeClaim: { claimName: String(metadata.name) } },
        ...(spec.extraVolumes ?? []),
      ],
    },
  };
}

/** Whether all of `part` is in `whole`, which may have more. */
export function contains(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part)) {
    return part.every((item) => Array.isArray(whole) && whole.some((other) => contains(other, item)));
  }
  if (typeof part !== "object" || part === null) return part === undefined || whole === part;
  return Object.entries(part).every(([key, value]) => contains((whole as Record<string, unknown>)?.[key], value));
}

/**
 * Volumes, sidecars and the pull policy are merged into the live pod, so their removal changes nothing. A container's
 * image and variables are replaced, so a pod in which a webhook has changed them is never up to date.
 */
export function isUpToDate(live: k8s.V1Pod, { metadata, spec }: k8s.V1Pod): boolean {
  const containers = (spec?.containers ?? []).map((container) => {
    const { name, image, imagePullPolicy } = container;
    return name === "etcd" ? { name, image, imagePullPolicy } : container;
  });
  const hasNoOtherVariables = spec?.containers.every(
    ({ name, env = [] }) => (live.spec?.containers.find((one) => one.name === name)?.env ?? []).length === env.length,
  );
  const wanted = { metadata: { annotations: metadata?.annotations }, spec: { containers, volumes: spec?.volumes } };
  return Boolean(hasNoOtherVariables) && contains(live, wanted);
}

/** The real operator writes the whole patch as YAML. This has a new etcd image, and a hash in place of the rest. */
export function pendingDiff(live: k8s.V1Pod, wanted: k8s.V1Pod): string {
  const [from, to] = [live, wanted].map(({ spec }) => spec?.containers.find(({ name }) => name === "etcd")?.image);
  const rest = createHash("sha256").update(JSON.stringify(wanted)).digest("hex");
  return `# ${rest}\nspec:\n  containers:\n  - ${from === to ? "" : `image: ${to}\n    `}name: etcd\n`;
}
