// The four resources: the values that a history gives each field, and how to read the field from the live objects.

import { valueAt } from "../model/json";
import { secret } from "../support/description";
import { archived, ownSecrets } from "./belongings";

/** These values are only ever declared as secrets. */
export const SECRET = /hunter\d/;
/** This one is declared in plain, inside a URL. */
export const CREDENTIAL = /opensesame/;
/** The head of a private key and the start of its body, in PEM and in base64 of that. */
export const PRIVATE_KEY = /PRIVATE KEY|MIGHAgEAMBMG|UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW/;

/** The live objects of one resource. */
export interface View {
  name: string;
  primary: any;
  pods: any[];
  claims: any[];
  others: any[];
}

export interface Field {
  path: string;
  /** `null` leaves the argument out. In text, `$id` stands for the history's own prefix. */
  values: unknown[];
  /** Values that only the model can take. */
  modelValues?: unknown[];
  /** Values with which the members never start. */
  breaking?: unknown[];
  /** The value in each object that should hold it. */
  read(view: View): unknown[];
  /** What leaving the argument out means. */
  fallback?: unknown;
  /** Leaving the argument out accepts any value: one that the cluster fills in, or that a claim already has. */
  mayBeFilled?: boolean;
  /** A map that others write to as well. */
  isShared?: boolean;
  /** A size, which the cluster may exceed. */
  isMinimum?: boolean;
}

export interface Subject {
  type: string;
  /** The kind of the primary object. */
  kind: string;
  base: Record<string, unknown>;
  /** The fields that all histories edit, because the data depends on them. For an etcd, the first is the size. */
  core: string[];
  fields: Field[];
  /** Fields that no history edits. */
  leftOut: string[];
  /** What another client may patch in the primary object. */
  patches: object[];
  /** The field that sets the number of members. */
  members?: string;
  /** It changes etcd's membership itself, and so repairs a member. */
  managesMembers?: boolean;
  /** A label by which the pods' controller knows them. */
  podLabel?: string;
}

const field = (path: string, values: unknown[], read: Field["read"], more: Partial<Field> = {}): Field => ({
  path,
  values,
  read,
  ...more,
});
const inPrimary = (path: string) => (view: View) => [valueAt(view.primary, path)];
const inClaims = (path: string) => (view: View) => view.claims.map(({ spec }) => valueAt(spec, path));
const inPods = (read: (pod: any) => unknown) => (view: View) => view.pods.map(read);
const etcdOf = (pod: any) => pod.spec.containers.find(({ name }) => name === "etcd");
const inEtcd = (path: string) => inPods((pod) => valueAt(etcdOf(pod), path));
const nowhere = () => [];
const only = (keys: RegExp, map = {}) => Object.fromEntries(Object.entries(map).filter(([key]) => keys.test(key)));
const serviceOf = ({ name, others }: View, role: string) =>
  others.find(({ kind, metadata }) => kind === "Service" && metadata.name === `${name}-${role}`);

const TAGS = [null, { team: "a" }, { team: "b", tier: "gold" }, { tier: secret("hunter1") }];
const tags = (path: string, read: Field["read"]) =>
  field(path, TAGS, (view) => read(view).map((map: any) => only(/^(team|tier)$/, map)), { isShared: true });

const METADATA = [
  field("metadata.name", ["$id-one", "$id-two"], inPrimary("metadata.name")),
  tags("metadata.labels", inPrimary("metadata.labels")),
  tags("metadata.annotations", inPrimary("metadata.annotations")),
  field("adopt", [null, true, "force"], nowhere),
];

const LIFECYCLE = [
  field("volumeRetention", ["Retain", "Delete", null], nowhere),
  field("waitForReady", [null, false], nowhere),
];

const TOLERATION = { key: "dedicated", operator: "Exists", effect: "NoExecute" };
const preferring = (preference: object) => ({
  nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, preference }] },
});
const LINUX = [{ key: "kubernetes.io/os", operator: "In", values: ["linux"] }];
const NODE = [{ key: "metadata.name", operator: "NotIn", values: ["other"] }];

const scheduling = (prefix: string) => [
  field(
    `${prefix}tolerations`,
    [null, [TOLERATION], [{ ...TOLERATION, tolerationSeconds: 60 }]],
    inPods(({ spec }) => spec.tolerations?.filter(({ key }) => !key.startsWith("node.kubernetes.io/"))),
  ),
  field(
    `${prefix}affinity`,
    [null, preferring({ matchExpressions: LINUX }), preferring({ matchExpressions: LINUX, matchFields: NODE })],
    // A zone is a required term, and the spreading is an anti-affinity.
    inPods(({ spec }) =>
      spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution
        ? only(/^nodeAffinity$/, spec.affinity)
        : {},
    ),
  ),
];
const nodeSelector = (path: string) =>
  field(
    path,
    [null, { "kubernetes.io/os": "linux" }],
    inPods(({ spec }) => spec.nodeSelector),
  );

const size = (path: string) =>
  field(path, ["10Gi", "20Gi", "30Gi", "15Gi", "5Gi"], inClaims("resources.requests.storage"), { isMinimum: true });
const storageClass = (path: string) => field(path, ["$id-fast", "$id-slow"], inClaims("storageClassName"));

const CLAIM = "dataVolumeClaimTemplate";
const SIZE = `${CLAIM}.resources.requests.storage`;
const flagsOf = (pod: any) => Object.fromEntries(etcdOf(pod).args.map((flag) => flag.replace(/^--/, "").split("=")));

/** What EtcdLockserver and VitessLockserver share. */
function lockserverFields(repository: string, versions: string[]): Field[] {
  const missing = `${repository.replace("/", "/missing/")}:${versions[0]}`;
  return [
    ...METADATA,
    ...LIFECYCLE,
    ...scheduling(""),
    size(SIZE),
    storageClass(`${CLAIM}.storageClassName`),
    field(`${CLAIM}.resources.limits.storage`, [null, "100Gi"], inClaims("resources.limits.storage"), {
      mayBeFilled: true,
    }),
    field(`${CLAIM}.accessModes`, [null, ["ReadWriteMany"]], inClaims("accessModes"), { fallback: ["ReadWriteOnce"] }),
    field(`${CLAIM}.volumeAttributesClassName`, [null], inClaims("volumeAttributesClassName"), {
      modelValues: ["gold", "silver"],
      mayBeFilled: true,
    }),
    field("image", [null, ...versions.map((version) => `${repository}:${version}`)], inEtcd("image"), {
      breaking: [missing],
      mayBeFilled: true,
    }),
    field("imagePullPolicy", [null, "Always"], inEtcd("imagePullPolicy"), { fallback: "IfNotPresent" }),
    field(
      "imagePullSecrets",
      [null, [{ name: "registry" }]],
      inPods(({ spec }) => spec.imagePullSecrets),
    ),
    field(
      "resources.requests",
      [null, { cpu: "200m" }, { cpu: "200m", memory: "128Mi" }],
      inEtcd("resources.requests"),
      { mayBeFilled: true },
    ),
    field("resources.limits", [null, { memory: "512Mi" }], inEtcd("resources.limits"), { mayBeFilled: true }),
    field(
      "extraFlags",
      [
        null,
        { "snapshot-count": "5000" },
        { "snapshot-count": "9000", "host-whitelist": secret("hunter2") },
        { "--host-whitelist": secret("hunter3") },
      ],
      inPods((pod) => only(/^(snapshot-count|host-whitelist)$/, flagsOf(pod))),
    ),
    field(
      "extraEnv",
      [
        null,
        [{ name: "X_MODE", value: "a" }],
        [{ name: "X_MODE" }],
        [
          { name: "X_MODE", value: "a" },
          { name: "X_PASS", value: secret("hunter4") },
        ],
      ],
      inPods((pod) => etcdOf(pod).env.filter(({ name }) => name.startsWith("X_"))),
    ),
    tags(
      "extraLabels",
      inPods(({ metadata }) => metadata.labels),
    ),
    tags(
      "annotations",
      inPods(({ metadata }) => metadata.annotations),
    ),
    items("extraVolumes", { name: "extra", emptyDir: {} }, ({ spec }) => spec.volumes),
    items("initContainers", { name: "extra-init", image: "busybox" }, ({ spec }) => spec.initContainers),
    items("sidecarContainers", { name: "extra-sidecar", image: "busybox" }, ({ spec }) => spec.containers),
    field(
      "extraVolumeMounts",
      [null, [{ name: "data", mountPath: "/extra" }]],
      inPods((pod) =>
        etcdOf(pod)
          .volumeMounts.slice(1)
          .filter(({ name }) => !name.startsWith("tls-")),
      ),
    ),
    ...["client", "peer"].map((role) =>
      tags(`${role}Service.annotations`, (view) =>
        [serviceOf(view, role)].flatMap((service) => (service ? [service.metadata.annotations] : [])),
      ),
    ),
    field("createPDB", [null, false], ({ others }) => [others.some(({ kind }) => kind === "PodDisruptionBudget")], {
      fallback: true,
    }),
    field("createClientService", [null, false], (view) => [!!serviceOf(view, "client")], { fallback: true }),
    field("createPeerService", [null], (view) => [!!serviceOf(view, "peer")], { fallback: true, breaking: [false] }),
  ];
}

const LOCKSERVER_BASE = {
  "metadata.name": "$id-one",
  "metadata.namespace": "$id",
  [SIZE]: "10Gi",
  [`${CLAIM}.storageClassName`]: "$id-fast",
};
const LOCKSERVER_CORE = [SIZE, "volumeRetention", "image", "metadata.name"];
/** A history has one namespace, one cluster and only volumes that a class provisions. */
const LOCKSERVER_LEFT_OUT = [
  "metadata.namespace",
  "cluster",
  ...["volumeMode", "selector", "volumeName", "dataSource", "dataSourceRef"].map((key) => `${CLAIM}.${key}`),
];
const named = (prefix: string, items: any[] = []) =>
  items.map(({ name }) => name).filter((name) => name.startsWith(prefix));

/** Kubernetes fills in so much of these items that only their names are compared. */
function items(path: string, item: any, read: (pod: any) => any[]): Field {
  const declared = (pod: any) => named("extra", read(pod)).map(() => item);
  return field(path, [null, [item]], inPods(declared));
}

export const TLS = [
  {},
  { allowPlainClients: true },
  { caGeneration: 2 },
  { caGeneration: 2, keepOldCa: true },
  { caGeneration: 3 },
  ownSecrets("a"),
  ownSecrets("b"),
  { ...ownSecrets("b"), keepOldCa: true },
];
const hourly = (storage: string) => ({
  schedule: "0 * * * *",
  volumeClaimTemplate: { storageClassName: "$id-fast", resources: { requests: { storage } } },
});
export const BACKUPS = [
  { ...hourly("1Gi"), keep: 1 },
  { ...hourly("1Gi"), volumeRetention: "Delete" },
  { ...hourly("2Gi"), schedule: "30 2 * * *", keep: 2 },
  { schedule: "0 * * * *", claimName: "$id-archive", keep: 1 },
];
export const SNAPSHOTS = [
  ...["monday.db", "friday.db", "corrupt.db", "absent.db"].map(archived),
  { claimName: "$id-one-backup", file: "$id-one-latest.db" },
];

const CLASS_PARAMETERS = [
  null,
  { type: "ssd" },
  { type: "hdd", key: secret("hunter5") },
  { endpoint: "https://admin:opensesame@nas.example.com" },
];
const ZONES = [{ matchLabelExpressions: [{ key: "topology.kubernetes.io/zone", values: ["a", "b"] }] }];
const inClass = (path: string, values: unknown[], fallback?: unknown) =>
  field(path, values, inPrimary(path), { fallback });

export const SUBJECTS: Record<string, Subject> = {
  StorageClass: {
    type: "StorageClass",
    kind: "StorageClass",
    base: { "metadata.name": "$id-one", provisioner: "example.com/a" },
    core: ["parameters", "metadata.name", "reclaimPolicy", "applyToExistingVolumes"],
    fields: [
      ...METADATA,
      inClass("provisioner", ["example.com/a", "example.com/b"]),
      inClass("parameters", CLASS_PARAMETERS),
      inClass("reclaimPolicy", [null, "Retain"], "Delete"),
      inClass("volumeBindingMode", [null, "WaitForFirstConsumer"], "Immediate"),
      field("allowVolumeExpansion", [null, true, false], ({ primary }) => [!!primary.allowVolumeExpansion], {
        fallback: false,
      }),
      inClass("mountOptions", [null, ["ro"], ["noatime", secret("pass=hunter6")]]),
      inClass("allowedTopologies", [null, ZONES]),
      // class-volumes.ts has the rules for these two.
      field("applyToExistingVolumes", [true, true, false, null], nowhere),
      field("refuseDeleteInUse", [null, true], nowhere),
      // The cluster that the tests share must never have a default class.
      field(
        "isDefault",
        [null, false],
        ({ primary }) => [primary.metadata.annotations?.["storageclass.kubernetes.io/is-default-class"] === "true"],
        {
          modelValues: [true],
          mayBeFilled: true,
        },
      ),
    ],
    leftOut: ["metadata.namespace", "cluster", "apiVersion", "kind"],
    patches: [{ mountOptions: ["drifted"] }, { allowVolumeExpansion: true }],
  },

  EtcdLockserver: {
    type: "EtcdLockserver",
    kind: "StatefulSet",
    base: { ...LOCKSERVER_BASE, tls: false },
    core: [...LOCKSERVER_CORE, "replicas", "allowVolumeMigration", `${CLAIM}.storageClassName`],
    fields: [
      ...lockserverFields("gcr.io/etcd-development/etcd", ["v3.6.14", "v3.6.15", "v3.4.37"]),
      field("replicas", [1, 3], ({ pods, claims }) => [pods.length, claims.length], { modelValues: [5], fallback: 3 }),
      field("allowVolumeMigration", [true, null], nowhere),
      field(
        "serviceAccountName",
        [null],
        inPods(({ spec }) => spec.serviceAccountName),
        { modelValues: ["etcd"], mayBeFilled: true },
      ),
      field(
        "podSecurityContext",
        [null, { runAsUser: 1000 }],
        inPods(({ spec }) => spec.securityContext),
        { mayBeFilled: true },
      ),
      field("securityContext", [null, { runAsUser: 1000 }], inEtcd("securityContext"), { mayBeFilled: true }),
      field(
        "topologySpreadConstraints",
        [null, [{ maxSkew: 1, topologyKey: "rack", whenUnsatisfiable: "ScheduleAnyway" }]],
        // The default spreads over the zones, and a declared list has to take its place.
        inPods(({ spec: { topologySpreadConstraints: all } }) =>
          all.length === 1 && all[0].topologyKey === "topology.kubernetes.io/zone" ? undefined : all,
        ),
      ),
      field(
        "metricsPort",
        [null, 2381],
        inPods((pod) => etcdOf(pod).ports.find(({ name }) => name === "metrics")?.containerPort),
      ),
      field(
        "defrag",
        [null],
        ({ name, others }) => {
          const cronJob = others.find(({ kind, metadata }) => kind === "CronJob" && metadata.name === `${name}-defrag`);
          return [cronJob && { schedule: cronJob.spec.schedule }];
        },
        { modelValues: [{ schedule: "30 3 * * 0" }, { schedule: "15 4 * * *" }] },
      ),
      tags("claimAnnotations", ({ claims }) => claims.map(({ metadata }) => metadata.annotations)),
      field(
        "createNetworkPolicy",
        [null, true],
        ({ others }) => [others.some(({ kind }) => kind === "NetworkPolicy")],
        {
          fallback: false,
        },
      ),
      nodeSelector("nodeSelector"),
      // `Safeguards` reads these three, from inside the model.
      field("tls", [false], nowhere, { modelValues: [null, ...TLS] }),
      field("backup", [null], nowhere, { modelValues: BACKUPS }),
      field("restoreFrom", [null], nowhere, { modelValues: SNAPSHOTS }),
      field(
        "priorityClassName",
        [null, "system-cluster-critical"],
        inPods(({ spec }) => spec.priorityClassName),
      ),
    ],
    // The first is refused without a policy. tests/unit/users.test.ts kills and undoes the changes of the other three.
    leftOut: [...LOCKSERVER_LEFT_OUT, "allowedClients", "users", "rootPassword", "extraCertificateNames"],
    patches: [
      { spec: { template: { spec: { tolerations: [{ key: "drifted", operator: "Exists" }] } } } },
      { spec: { replicas: 0 } },
      { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete", whenScaled: "Delete" } } },
    ],
    members: "replicas",
    managesMembers: true,
    podLabel: "app.kubernetes.io/name",
  },

  VitessLockserver: {
    type: "VitessLockserver",
    kind: "EtcdLockserver",
    base: LOCKSERVER_BASE,
    core: LOCKSERVER_CORE,
    fields: [
      ...lockserverFields("quay.io/coreos/etcd", ["v3.5.17", "v3.5.21", "v3.3.27"]),
      field("resources.claims", [null, [{ name: "gpu" }]], inPrimary("spec.resources.claims")),
      field("zone", [null, "a"], inPrimary("spec.zone")),
      ...["client", "peer"].map((role) =>
        field(`${role}Service.clusterIP`, [null, "None"], inPrimary(`spec.${role}Service.clusterIP`)),
      ),
    ],
    // The last two need members in other clusters.
    leftOut: [...LOCKSERVER_LEFT_OUT, "advertisePeerURLs", "localMemberIndex"],
    patches: [{ spec: { tolerations: [{ key: "drifted", operator: "Exists" }] } }, { spec: { createPDB: false } }],
    podLabel: "etcd.planetscale.com/lockserver",
  },

  EtcdCluster: {
    type: "EtcdCluster",
    kind: "EtcdCluster",
    base: {
      "metadata.name": "$id-one",
      "metadata.namespace": "$id",
      version: "v3.5.21",
      "storageSpec.volumeSizeRequest": "10Gi",
      "storageSpec.storageClassName": "$id-fast",
    },
    core: ["storageSpec.volumeSizeRequest", "volumeRetention", "size", "metadata.name"],
    fields: [
      ...METADATA,
      ...LIFECYCLE,
      ...scheduling("podTemplate.spec."),
      nodeSelector("podTemplate.spec.nodeSelector"),
      size("storageSpec.volumeSizeRequest"),
      storageClass("storageSpec.storageClassName"),
      field("storageSpec.volumeSizeLimit", [null, "100Gi"], inClaims("resources.limits.storage"), {
        mayBeFilled: true,
      }),
      field("size", [1, 3, 2], ({ pods }) => [pods.length]),
      field(
        "version",
        ["v3.5.21", "v3.5.22"],
        inPods((pod) => etcdOf(pod).image.split(":")[1]),
      ),
      field(
        "imageRegistry",
        [null, "example.com/etcd"],
        inPods((pod) => etcdOf(pod).image.split(":")[0]),
        {
          breaking: ["example.com/missing/etcd"],
          fallback: "gcr.io/etcd-development/etcd",
        },
      ),
      field(
        "etcdOptions",
        [null, ["--snapshot-count=5000"], [secret("--host-whitelist=hunter7")]],
        inPods((pod) => etcdOf(pod).args.filter((flag) => /^--(snapshot-count|host-whitelist)=/.test(flag))),
      ),
      tags(
        "podTemplate.metadata.labels",
        inPods(({ metadata }) => metadata.labels),
      ),
      tags(
        "podTemplate.metadata.annotations",
        inPods(({ metadata }) => metadata.annotations),
      ),
      // A new one is refused with it, so no history starts with it.
      field("tls.provider", [null], inPrimary("spec.tls.provider"), { modelValues: ["auto"] }),
    ],
    leftOut: [
      "metadata.namespace",
      "cluster",
      "tls.providerCfg",
      "storageSpec.accessModes",
      "storageSpec.pvcName",
      "withoutVolumes",
    ],
    patches: [{ spec: { size: 2 } }, { spec: { version: "v3.5.23" } }],
    members: "size",
    podLabel: "app",
  },
};
