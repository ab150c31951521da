import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { Kube } from "../../dev/kube";
import { FaultProxy } from "../../dev/proxy";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { selectorOf } from "../../provider/etcd/lockserver/model/names";
import { cli } from "../support/cli";
import { createUser, eventually, grant, unique } from "../support/cluster";
import { rulesOf, without } from "../support/roles";

// A cluster of its own, without controllers: the tests set each status as a controller would, and it stays so.
let cluster: Sandbox;
let kube: Kube;
let namespace: string;

const ZONE = "topology.kubernetes.io/zone";
const DEFAULT = "storageclass.kubernetes.io/is-default-class";
const doctor = (...args: string[]) => cli(["doctor", ...args], "", { KUBECONFIG: cluster.kubeconfig });
const examine = async (...args: string[]) => JSON.parse((await doctor("--json", "-n", namespace, ...args)).stdout);
const findings = async () =>
  Object.fromEntries((await examine()).findings.filter(({ object }) => object).map((one) => [one.object.name, one]));
const codes = async () =>
  Object.fromEntries(Object.entries<any>(await findings()).map(([name, one]) => [name, one.code]));
const meta = (name: string, more = {}) => ({ name, namespace, ...more });
const sized = (storage: string) => ({ accessModes: ["ReadWriteOnce"], resources: { requests: { storage } } });
const setDefault = (name: string, value: string | null) =>
  kube.patch("StorageClass", name, { metadata: { annotations: { [DEFAULT]: value } } });

const claim = (name: string, spec = {}, metadata = {}) =>
  kube.create("PersistentVolumeClaim", { metadata: meta(name, metadata), spec: { ...sized("1Gi"), ...spec } });

async function boundClaim(name: string, storage: string, { zone = "", storageClassName = "eager", status = {} } = {}) {
  const volumeName = unique("volume");
  const inZone = { matchExpressions: [{ key: ZONE, operator: "In", values: [zone] }] };
  await kube.create("PersistentVolume", {
    metadata: { name: volumeName },
    spec: {
      accessModes: ["ReadWriteOnce"],
      capacity: { storage },
      csi: { driver: "disk.example.com", volumeHandle: volumeName },
      ...(zone && { nodeAffinity: { required: { nodeSelectorTerms: [inZone] } } }),
    },
  });
  const created = await claim(name, { ...sized(storage), storageClassName, volumeName });
  await kube.patchStatus("PersistentVolumeClaim", created, { phase: "Bound", capacity: { storage }, ...status });
}

async function pod(name: string, claims: string[], spec = {}, schedulerSays?: string) {
  const volumes = claims.map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } }));
  const containers = [{ name: "main", image: "app" }];
  const created = await kube.create("Pod", { metadata: meta(name), spec: { containers, volumes, ...spec } });
  const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message: schedulerSays }];
  if (schedulerSays) await kube.patchStatus("Pod", created, { conditions });
}

const statefulSet = (name: string, storage: string, metadata = {}, claimName = "data") =>
  kube.create("StatefulSet", {
    metadata: meta(name, metadata),
    spec: {
      replicas: 2,
      serviceName: name,
      selector: { matchLabels: { app: name } },
      template: { metadata: { labels: { app: name } }, spec: { containers: [{ name: "main", image: "app" }] } },
      volumeClaimTemplates: [{ metadata: { name: claimName }, spec: sized(storage) }],
    },
  });

beforeAll(async () => {
  cluster = await startSandbox();
  kube = new Kube(cluster.kubeconfig);
  const classes = {
    eager: {},
    growing: { allowVolumeExpansion: true },
    late: { volumeBindingMode: "WaitForFirstConsumer" },
    manual: { provisioner: "kubernetes.io/no-provisioner" },
  };
  for (const [name, fields] of Object.entries(classes)) {
    await kube.create("StorageClass", { metadata: { name }, provisioner: "disk.example.com", ...fields });
  }
  for (const zone of ["north-a", "north-b", "north-c"]) {
    await kube.create("Node", { metadata: { name: zone, labels: { [ZONE]: zone } } });
    const taints = zone === "north-c" ? [{ key: "gpu", effect: "NoSchedule" }] : null;
    await kube.patch("Node", zone, { spec: { taints } });
  }
});
beforeEach(async () => {
  namespace = unique("test");
  await kube.create("Namespace", { metadata: { name: namespace } });
});
afterAll(async () => {
  kube.close();
  await cluster.stop();
});

test("claims with no class on a cluster with no default are told from a zone problem, once for all", async () => {
  for (const i of [0, 1, 2]) await claim(`data-consul-${i}`);
  await pod(
    "consul-0",
    ["data-consul-0"],
    {},
    "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.",
  );
  const { code, stdout } = await doctor("--namespace", namespace);
  expect(stdout.match(/^error: PersistentVolumeClaim .*/gm)).toHaveLength(3);
  expect(stdout.match(/names no StorageClass and the cluster has no default\. Zones .* no part/g)).toHaveLength(1);
  expect(stdout).toMatch(/Fix: .*The cluster has "eager", "growing", "late" and "manual"/);
  expect(stdout).not.toContain("Pod ");
  expect(code).toBe(2);
});

test("each reason for a claim to be Pending has its own finding and fix", async () => {
  await claim("misspelt", { storageClassName: "eagr" });
  await claim("annotated", {}, { annotations: { "volume.beta.kubernetes.io/storage-class": "gone" } });
  await claim("static", { storageClassName: "" });
  await claim("by-hand", { storageClassName: "manual" });
  await claim("named", { volumeName: "absent" });
  await claim("no-driver", { storageClassName: "eager" });
  for (const name of ["unused", "stuck", "pinned"]) await claim(name, { storageClassName: "late" });
  await pod("too-big", ["stuck"], {}, "0/3 nodes are available: 3 Insufficient cpu.");
  await pod("placed", ["pinned"], { nodeName: "north-a" });
  const { uid } = (await claim("refused", { storageClassName: "eager" })).metadata ?? {};
  await kube.create("Event", {
    metadata: meta("refused.1"),
    involvedObject: { kind: "PersistentVolumeClaim", ...meta("refused"), uid },
    type: "Warning",
    reason: "ProvisioningFailed",
    message: "quota exceeded",
  });
  await boundClaim("lost", "1Gi", { status: { phase: "Lost" } });
  await boundClaim("healthy", "1Gi");

  expect(await codes()).toEqual({
    misspelt: "class-missing",
    annotated: "class-missing",
    static: "no-matching-volume",
    "by-hand": "no-matching-volume",
    named: "no-matching-volume",
    "no-driver": "waiting-for-provisioner",
    unused: "waiting-for-consumer",
    stuck: "pod-unschedulable",
    pinned: "pod-skips-scheduler",
    refused: "provisioning-failed",
    lost: "volume-lost",
  });
  const found = await findings();
  expect(found.misspelt.problem).toContain('Did you mean "eager"?');
  expect(found.stuck.problem).toContain("Insufficient cpu");
  expect(found.refused.problem).toContain("quota exceeded");
});

test("no default and several defaults are warnings, and waiting for a consumer is no problem", async () => {
  await claim("unused", { storageClassName: "late" });
  const clusterWide = async () => (await examine()).findings.filter(({ object }) => !object);
  expect(await clusterWide()).toMatchObject([{ code: "no-default-class" }]);
  const early = await claim("early");
  try {
    await setDefault("eager", "true");
    expect(await codes()).toMatchObject({ early: "made-before-default" });
    await kube.delete("PersistentVolumeClaim", String(early.metadata?.name), namespace);
    expect(await doctor("-n", namespace)).toMatchObject({ code: 0, stdout: expect.stringContaining("no problems") });
    await setDefault("late", "true");
    expect(await clusterWide()).toMatchObject([{ problem: expect.stringMatching(/2 default.*The newest wins/) }]);
  } finally {
    for (const name of ["eager", "late"]) await setDefault(name, null);
  }
});

test("a volume in a zone where its pod cannot run is named, with both zones and the binding mode", async () => {
  for (const zone of ["a", "b", "c"]) await boundClaim(`in-${zone}`, "1Gi", { zone: `north-${zone}` });
  const notInA = { nodeSelectorTerms: [{ matchExpressions: [{ key: ZONE, operator: "NotIn", values: ["north-a"] }] }] };
  await pod("selects", ["in-a"], { nodeSelector: { [ZONE]: "north-b" } });
  await pod("avoids", ["in-a"], {
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: notInA } },
  });
  await pod("torn", ["in-a", "in-b"]);
  await pod("intolerant", ["in-c"]);
  await pod("crowded", ["in-a"], {}, "1 Insufficient cpu, 2 node(s) had volume node affinity conflict.");
  await pod("tolerant", ["in-c"], { tolerations: [{ key: "gpu", operator: "Exists" }] });
  await pod("fine", ["in-a"]);
  await pod("nowhere", ["in-a"], { nodeSelector: { disk: "none" } });

  const found = await findings();
  expect(Object.keys(found)).toEqual(["avoids", "crowded", "intolerant", "selects", "torn"]);
  expect(found.selects).toMatchObject({
    code: "volume-zone-conflict",
    problem: expect.stringMatching(/"in-a" is in north-a\. The pod can run only in north-b\./),
    fix: expect.stringContaining("WaitForFirstConsumer"),
  });
});

test("claims smaller than their StatefulSet asks are found by value, with what stands in the way", async () => {
  await statefulSet("db", "20Gi");
  await boundClaim("data-db-0", "1Gi");
  await boundClaim("data-db-1", "20480Mi");
  await boundClaim("data-db-2", "1Gi");
  await statefulSet("rounded", "2Gi");
  await boundClaim("data-rounded-0", "1Gi", { status: { capacity: { storage: "4Gi" } } });
  await statefulSet("ours", "2Gi", { labels: { "app.kubernetes.io/managed-by": "pulumi-kube-storage" } });
  await boundClaim("data-ours-0", "1Gi", { storageClassName: "growing" });
  const conditions = [{ type: "FileSystemResizePending", status: "True" }];
  await boundClaim("halfway", "2Gi", { status: { capacity: { storage: "1Gi" }, conditions } });

  expect(await codes()).toEqual({ db: "claim-too-small", ours: "claim-too-small", halfway: "resize-unfinished" });
  const found = await findings();
  expect(found.db.problem).toBe('It asks for 20Gi, but the claim "data-db-0" has 1Gi.');
  expect(found.db.fix).toMatch(/allowVolumeExpansion: true on the class "eager".*patch pvc data-db-0 -p '.*20Gi/);
  expect(found.ours.fix).toBe('Run "pulumi up --refresh", which grows them.');
  expect(found.halfway.fix).toContain("restart that pod");
});

const wordsOf = (command: string) =>
  execFileSync("sh", ["-c", `printf '%s\\0' ${command}`], { encoding: "utf8" })
    .split("\0")
    .slice(0, -1);

test("a claim that stays Terminating is named with the pod or the finalizer that holds it", async () => {
  await boundClaim("held", "1Gi");
  await claim("backed-up", {}, { finalizers: ["example.com/backup"] });
  const { spec }: any = await kube.get("PersistentVolumeClaim", "held", namespace);
  await kube.patch("PersistentVolume", spec.volumeName, { spec: { persistentVolumeReclaimPolicy: "Delete" } });
  await pod("user", ["held"], { nodeName: "north-a" });
  await kube.patchStatus("Pod", await kube.get("Pod", "user", namespace), { phase: "Succeeded" });
  await pod("unplaced", ["held"]);
  for (const name of ["held", "backed-up"]) await kube.delete("PersistentVolumeClaim", name, namespace);

  expect(await codes()).toEqual({ held: "claim-terminating", "backed-up": "claim-terminating" });
  const found = await findings();
  expect(found.held.problem).toContain('while the pod "user" uses it');
  expect(found.held.fix).toMatch(/data goes with it.*patch pv .*Retain.*\n.*kubectl -n \S+ delete pod user$/);
  expect(found["backed-up"].problem).toContain('"example.com/backup"');
});

test("the claim that released a volume is not taken for a new one, while doctor still sees it", async () => {
  await boundClaim("going", "1Gi");
  const { metadata, spec }: any = await kube.get("PersistentVolumeClaim", "going", namespace);
  const claimRef = { namespace, name: "going", uid: metadata.uid };
  const volume = await kube.patch("PersistentVolume", spec.volumeName, { spec: { claimRef } });
  await kube.patchStatus("PersistentVolume", volume, { phase: "Released" });
  const { problem, fix } = (await findings())[spec.volumeName];
  expect(problem).toContain("A new claim of that name does not get it by itself.");
  expect(fix).toContain("To reserve it, run: ");
});

/** Gives the time at which the volume was made. */
async function releasedVolume(name: string, claimName: string) {
  const volume = await kube.create("PersistentVolume", {
    metadata: { name },
    spec: {
      accessModes: ["ReadWriteOnce"],
      capacity: { storage: "1Gi" },
      csi: { driver: "disk.example.com", volumeHandle: name },
      claimRef: { namespace, name: claimName, uid: "gone" },
    },
  });
  await kube.patchStatus("PersistentVolume", volume, { phase: "Released" });
  return new Date(volume.metadata?.creationTimestamp ?? "").getTime();
}

test("a pod whose claim does not exist is named, with the Released volume that keeps its data", async () => {
  const name = unique("kept");
  await releasedVolume(name, "data-db-0");
  expect(await findings()).toMatchObject({ [name]: { code: "volume-released", severity: "info" } });
  expect((await examine("-n", "default")).findings.filter(({ object }) => object)).toEqual([]);

  await pod("db-0", ["data-db-0"]);
  await pod("typo", ["dta"]);
  expect(await findings()).toMatchObject({
    [name]: { severity: "warning" },
    "db-0": { code: "claim-missing", fix: expect.stringContaining(name) },
    typo: { code: "claim-missing", problem: expect.stringContaining('"dta"'), fix: expect.stringMatching(/claimName/) },
  });
  expect(wordsOf((await findings())[name].fix.split("run: ")[1]).slice(0, 4)).toEqual(["kubectl", "patch", "pv", name]);
});

test("of two Released volumes of one claim, the later is the one to bind again", async () => {
  // The names sort against the order in time, and Kubernetes keeps only whole seconds of that.
  const [earlier, later] = [unique("z-moved-from"), unique("a-moved-to")];
  const madeAt = await releasedVolume(earlier, "data-topo-0");
  await eventually(async () => expect(Date.now()).toBeGreaterThan(madeAt + 1000));
  await releasedVolume(later, "data-topo-0");
  await pod("topo-0", ["data-topo-0"]);
  const found = await findings();
  expect(found[earlier].fix).toMatch(new RegExp(`^Reserve the later volume "${later}" of that claim instead`));
  expect(found[later].fix).toMatch(/^To bind it again/);
  expect(found["topo-0"].fix).toContain(later);
});

test("it only reads, works with rights in one namespace, and refuses a missing right or namespace", async () => {
  await claim("waiting", { storageClassName: "eager" });
  const proxy = await FaultProxy.start(cluster);
  const all = await doctor("--kubeconfig", proxy.kubeconfig).finally(() => proxy.stop());
  expect(all.stdout).toContain(`${namespace}/waiting`);
  expect(new Set(proxy.requests.map(({ method }) => method))).toEqual(new Set(["GET"]));

  const tenant = await createUser([], cluster);
  await grant(tenant.subject, rulesOf("preview"), { admin: kube, namespace });
  expect(await examine("--kubeconfig", tenant.kubeconfig)).toMatchObject({
    findings: [{ code: "pending" }],
    unreadable: ["nodes", "persistentvolumes", "storageclasses"],
  });
  for (const [kind, ...args] of [["pods", "-n", namespace], ["storageclasses"]]) {
    const { kubeconfig } = await createUser(rulesOf(without("preview", `list ${kind}`)), cluster);
    expect(await doctor("--kubeconfig", kubeconfig, ...args)).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining(`"list" on "${kind}"`),
    });
  }
  const nobody = await createUser([], cluster);
  expect(await doctor("--kubeconfig", nobody.kubeconfig)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--namespace"),
  });
  expect(await doctor("-n", "misspelt")).toMatchObject({ code: 1, stderr: expect.stringContaining("no namespace") });
});

describe("with the operators' resources", () => {
  const KINDS = [
    ["planetscale.com", "v2", "EtcdLockserver"],
    ["planetscale.com", "v2", "VitessCluster"],
    ["operator.etcd.io", "v1alpha1", "EtcdCluster"],
  ] as const;
  const schemaless = ([group, version, kind]: (typeof KINDS)[number]) => {
    const plural = `${kind.toLowerCase()}s`;
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const versions = [{ name: version, served: true, storage: true, schema }];
    return {
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
    };
  };
  const ownedBy = (kind: string, name: string) => [
    { apiVersion: "example.com/v1", kind, name, uid: "1", controller: true },
  ];
  const etcd = (storage: string) => ({ dataVolumeClaimTemplate: sized(storage) });

  beforeAll(async () => {
    const folder = process.env.KUBE_STORAGE_CRDS;
    const real = folder && readdirSync(folder).filter((name) => name.endsWith(".yaml"));
    const definitions = real
      ? real.map((name) => parse(readFileSync(join(folder, name), "utf8")))
      : KINDS.map(schemaless);
    for (const definition of definitions) await kube.create("CustomResourceDefinition", definition);
    for (const [, , kind] of KINDS) await eventually(() => kube.list(kind));
  });

  test("a global lockserver left at 1Gi beside a sized cell is named, with each one's claims and sizes", async () => {
    const cells = [{ name: "zone1", lockserver: { etcd: etcd("20Gi") } }, { name: "zone2" }];
    await kube.create("VitessCluster", { metadata: meta("example"), spec: { cells } });
    const labels = { "planetscale.com/cluster": "example" };
    const global = meta("example-etcd-faf13de3", { labels, ownerReferences: ownedBy("VitessCluster", "example") });
    const cell = meta("example-zone1-etcd-0", {
      labels: { ...labels, "planetscale.com/cell": "zone1" },
      ownerReferences: ownedBy("VitessCell", "example-zone1"),
    });
    expect(await codes()).toEqual({ [global.name]: "default-volume-size" });

    await kube.create("EtcdLockserver", { metadata: global, spec: etcd("1Gi") });
    await kube.create("EtcdLockserver", { metadata: cell, spec: etcd("20Gi") });
    await boundClaim(`${global.name}-1`, "1Gi");
    await boundClaim(`${cell.name}-3`, "20Gi");
    const { stdout } = await doctor("-n", namespace);
    expect(await codes()).toEqual({ [global.name]: "default-volume-size" });
    expect(stdout).toContain('The 20Gi on the cell "zone1" lockserver does not apply to it.');
    expect(stdout).toContain("Fix: Set spec.globalLockserver.etcd.dataVolumeClaimTemplate.resources.requests.storage");
    expect(stdout).toContain(
      `(global of the VitessCluster "example") asks for 1Gi\n    ${global.name}-1: requests 1Gi, has 1Gi`,
    );
    expect(stdout).toContain(
      `(cell "zone1" of the VitessCluster "example") asks for 20Gi\n    ${cell.name}-3: requests 20Gi`,
    );
  });

  test("a member in a crash loop is named with etcd's last words, from its log if that may be read", async () => {
    await statefulSet("ours", "1Gi", { labels: { "app.kubernetes.io/managed-by": "pulumi-kube-storage" } });
    await kube.create("EtcdCluster", { metadata: meta("store"), spec: { size: 1, version: "v3.5.21" } });
    const crashing = async (name: string, labels: object, message?: string) => {
      const containers = [{ name: "etcd", image: "etcd" }];
      const created = await kube.create("Pod", { metadata: meta(name, { labels }), spec: { containers } });
      const states = { state: { waiting: {} }, lastState: { terminated: { exitCode: 2, message } } };
      const containerStatuses = [{ ...containers[0], imageID: "", ready: false, restartCount: 4, ...states }];
      await kube.patchStatus("Pod", created, { phase: "Running", containerStatuses });
    };
    await crashing("ours-0", selectorOf("ours"), "panic: tocommit(9) is out of range [lastIndex(0)]\n\ngoroutine 1");
    await crashing("store-0", { app: "store", controller: "store" });
    const crashes = ({ findings }) => findings.filter(({ code }) => code === "etcd-crash-loop");

    const [alone] = crashes(await examine());
    expect(alone.fix).toMatch(/cannot rejoin while the etcd has no quorum.*Recovering from a disaster/);
    expect(alone.fix).not.toMatch("--refresh");
    for (const name of ["ours-1", "ours-2"]) {
      const metadata = meta(name, { labels: selectorOf("ours") });
      const created = await kube.create("Pod", { metadata, spec: { containers: [{ name: "etcd", image: "etcd" }] } });
      await kube.patchStatus("Pod", created, { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
    }

    // This cluster has no kubelet, so the proxy answers for it.
    const proxy = await FaultProxy.start(cluster);
    const log = { status: 200, body: "flag provided but not defined: -nope\nUsage:\n" };
    proxy.intercept = ({ path }) => (path.endsWith("/pods/store-0/log") ? log : "forward");
    expect(crashes(await examine("--kubeconfig", proxy.kubeconfig).finally(() => proxy.stop()))).toMatchObject([
      { problem: expect.stringMatching(/"ours".*4 restarts.*tocommit/), fix: expect.stringMatching(/up --refresh/) },
      { problem: expect.stringMatching(/"store".*not defined: -nope$/), fix: expect.stringMatching(/etcdOptions/) },
    ]);

    const read = await examine("--kubeconfig", (await createUser(rulesOf("preview"), cluster)).kubeconfig);
    expect([crashes(read).length, read.unreadable]).toEqual([2, expect.arrayContaining(["pods/log"])]);
  });

  test("a member that cannot start is named with the reason, although the others serve", async () => {
    await statefulSet("ours", "1Gi", { labels: { "app.kubernetes.io/managed-by": "pulumi-kube-storage" } });
    const containers = [{ name: "etcd", image: "etcd" }];
    const waiting = { reason: "CreateContainerConfigError", message: 'configmap "ours-roster" not found' };
    const containerStatuses = [{ ...containers[0], imageID: "", ready: false, restartCount: 0, state: { waiting } }];
    const serving = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
    for (const [ordinal, status] of [serving, serving, { containerStatuses }].entries()) {
      const metadata = meta(`ours-${ordinal}`, { labels: selectorOf("ours") });
      await kube.patchStatus("Pod", await kube.create("Pod", { metadata, spec: { containers } }), status);
    }
    expect(await codes()).toEqual({ "ours-2": "etcd-member-down" });
    expect((await findings())["ours-2"]).toMatchObject({
      severity: "error",
      problem: expect.stringContaining(waiting.message),
    });
  });

  test("a lockserver that is scaled to zero is named, and so is a member that was left out of the Service", async () => {
    await statefulSet("ours", "1Gi", { labels: { "app.kubernetes.io/managed-by": "pulumi-kube-storage" } });
    await kube.patch("StatefulSet", "ours", { spec: { replicas: 0 } }, namespace);
    const metadata = meta("ours-0", { labels: { ...selectorOf("ours"), "pulumi-kube-storage/serving": "false" } });
    const created = await kube.create("Pod", { metadata, spec: { containers: [{ name: "etcd", image: "etcd" }] } });
    await kube.patchStatus("Pod", created, { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
    expect(await codes()).toEqual({ ours: "etcd-stopped", "ours-0": "etcd-member-down" });
  });

  test("an unsized cell is named, and an external lockserver or a chosen 1Gi is not", async () => {
    const external = { implementation: "etcd2", address: "etcd:2379", rootPath: "/vitess" };
    const cells = [{ name: "zone1", lockserver: { etcd: {} } }];
    await kube.create("VitessCluster", { metadata: meta("shop"), spec: { globalLockserver: { external }, cells } });
    await kube.create("EtcdLockserver", { metadata: meta("chosen"), spec: etcd("1Gi") });
    await kube.create("EtcdLockserver", { metadata: meta("unsized"), spec: {} });
    expect(Object.values<any>(await findings()).map(({ fix }) => fix.split(".dataVolume")[0])).toEqual([
      "Set spec.cells[name=zone1].lockserver.etcd",
      "Set spec",
    ]);
  });

  test("claims that an operator has not grown are found, once each", async () => {
    await kube.create("EtcdLockserver", { metadata: meta("vitess"), spec: etcd("20Gi") });
    await boundClaim("vitess-1", "1Gi");
    const spec = { size: 3, version: "v3.5.21", storageSpec: { volumeSizeRequest: "5Gi" } };
    await kube.create("EtcdCluster", { metadata: meta("store"), spec });
    await statefulSet("store", "2Gi", { ownerReferences: ownedBy("EtcdCluster", "store") }, "etcd-data");
    await boundClaim("etcd-data-store-0", "1Gi");
    expect((await examine()).findings.filter(({ object }) => object)).toMatchObject([
      { code: "claim-too-small", object: { kind: "EtcdLockserver" }, fix: expect.stringContaining("UpdateFailed") },
      { code: "claim-too-small", object: { kind: "EtcdCluster" }, problem: expect.stringContaining("asks for 5Gi") },
    ]);
  });
});
