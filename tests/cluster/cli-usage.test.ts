// `kube-storage usage`, and what `doctor` says of templates and moves.
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import ts from "typescript";
import { Kube } from "../../dev/kube";
import { FaultProxy } from "../../dev/proxy";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { root } from "../../dev/sandbox/root";
import * as provider from "../../provider";
import { OWN_POLICY_MARK } from "../../provider/classes/storage-class/volume-changes";
import { withMarks } from "../../provider/core/ownership";
import { CLAIM_MARK, KEPT_MARK, MOVE_FINALIZER, MOVE_LABEL, RECORD_MARK } from "../../provider/volumes/move/record";
import { cli } from "../support/cli";
import { createUser, grant, unique } from "../support/cluster";
import { rulesOf } from "../support/roles";

// A cluster of its own, without controllers: the tests set each status as a controller would, and it stays so.
let cluster: Sandbox;
let kube: Kube;
let namespace: string;
let reader: string;

const URN = "urn:pulumi:prod::shop::pulumi-nodejs:dynamic/kube-storage:ClaimVolumes::uploads";
const MARKS = withMarks({}, { stack: "acme/shop/prod", resource: URN, token: "token" });
const HELD = { finalizers: [MOVE_FINALIZER] };
const run = (...args: string[]) => cli(args, "", { KUBECONFIG: reader });
const usage = (...args: string[]) => run("usage", "-n", namespace, ...args);
const findings = async (...args: string[]) =>
  JSON.parse((await run("doctor", "--json", "-n", namespace, ...args)).stdout).findings;
const meta = (name: string, more = {}) => ({ name, namespace, ...more });
const containers = [{ name: "main", image: "app" }];
const specOf = (storageClassName?: string, storage = "1Gi", more = {}) => ({
  accessModes: ["ReadWriteOnce"],
  resources: { requests: { storage } },
  storageClassName,
  ...more,
});
const ownedBy = (kind: string, name: string) => ({
  ownerReferences: [{ apiVersion: "v1", kind, name, uid: name, controller: true }],
});
const ofDeployment = (name: string) => ({
  ...ownedBy("ReplicaSet", `${name}-5d8f`),
  labels: { "pod-template-hash": "5d8f" },
});
const partOfMove = (claimName: string) => ({
  labels: { [MOVE_LABEL]: `${claimName}-move` },
  annotations: { ...MARKS, [CLAIM_MARK]: claimName },
});
const mounting = (claims: string[]) => ({
  containers,
  volumes: claims.map((claimName, i) => ({ name: `v${i}`, persistentVolumeClaim: { claimName } })),
});

async function claim(name: string, spec = specOf("gp2"), metadata = {}) {
  const object = { metadata: meta(name, metadata), spec: { volumeName: `${namespace}-${name}`, ...spec } };
  const created = await kube.create("PersistentVolumeClaim", object);
  return kube.patchStatus("PersistentVolumeClaim", created, { phase: "Bound", capacity: spec.resources.requests });
}

const pod = (name: string, claims: string[], metadata = {}, nodeName?: string) =>
  kube.create("Pod", { metadata: meta(name, metadata), spec: { ...mounting(claims), nodeName } });

const statefulSet = (name: string, templates: Record<string, object>, metadata = {}, claims: string[] = []) =>
  kube.create("StatefulSet", {
    metadata: meta(name, metadata),
    spec: {
      replicas: 2,
      serviceName: name,
      selector: { matchLabels: { app: name } },
      template: { metadata: { labels: { app: name } }, spec: mounting(claims) },
      volumeClaimTemplates: Object.entries(templates).map(([name, spec]) => ({ metadata: { name }, spec })),
    },
  });

async function volume(suffix: string, claimName: string, annotations = {}, { phase = "Released", uid = "gone" } = {}) {
  const name = `${namespace}-${suffix}`;
  const isMarked = KEPT_MARK in annotations || RECORD_MARK in annotations;
  const created = await kube.create("PersistentVolume", {
    metadata: { name, annotations, labels: isMarked ? { [MOVE_LABEL]: namespace } : {} },
    spec: {
      accessModes: ["ReadWriteOnce"],
      capacity: { storage: "1Gi" },
      storageClassName: "gp2",
      csi: { driver: "disk.example.com", volumeHandle: name },
      claimRef: { namespace, name: claimName, uid },
    },
  });
  await kube.patchStatus("PersistentVolume", created, { phase });
  return name;
}

const keptOn = (day: number) => ({ [KEPT_MARK]: `2026-01-0${day}T00:00:00.000Z` });
const recordOf = (original: object, copy?: object) => ({
  [OWN_POLICY_MARK]: "Delete",
  [RECORD_MARK]: JSON.stringify({ claim: original, marks: MARKS, wasReady: true, copy }),
});

async function tenant() {
  const { subject, kubeconfig } = await createUser([], cluster);
  await grant(subject, rulesOf("preview"), { admin: kube, namespace });
  return ["--kubeconfig", kubeconfig];
}

beforeAll(async () => {
  cluster = await startSandbox();
  kube = new Kube(cluster.kubeconfig);
  for (const name of ["gp2", "gp3", "idle", "standard"]) {
    const annotations = { "storageclass.kubernetes.io/is-default-class": String(name === "standard") };
    await kube.create("StorageClass", { metadata: { name, annotations }, provisioner: "disk.example.com" });
  }
  reader = (await createUser(rulesOf("preview"), cluster)).kubeconfig;
});
beforeEach(async () => {
  namespace = unique("test");
  await kube.create("Namespace", { metadata: { name: namespace } });
});
afterAll(async () => {
  kube.close();
  await cluster.stop();
});

describe("usage", () => {
  test("it lists each class's claims, workloads, templates and kept volumes", async () => {
    namespace = "shop";
    await kube.create("Namespace", { metadata: { name: namespace } });
    await statefulSet("db", { data: specOf("gp2", "10Gi"), logs: specOf() });
    await claim("data-db-0", specOf("gp2", "10Gi"));
    await claim("uploads", specOf("gp2", "50Gi"));
    await claim("reports");
    await claim("relic", specOf("gone"));
    await kube.create("PersistentVolumeClaim", { metadata: meta("static"), spec: specOf("") });
    await claim("uploads-move-new", specOf("gp3"), partOfMove("uploads"));
    await pod("uploads-move-copy", ["uploads", "uploads-move-new"], partOfMove("uploads"));
    for (const name of ["web-a", "web-b"]) await pod(name, ["uploads"], ofDeployment("web-app"));
    const jobTemplate = { spec: { template: { spec: { ...mounting(["reports"]), restartPolicy: "Never" } } } };
    await kube.create("CronJob", { metadata: meta("nightly"), spec: { schedule: "0 0 * * *", jobTemplate } });
    await pod("nightly-1-a", ["reports"], ownedBy("Job", "nightly-1"));
    await volume("old", "reports", keptOn(1));
    await volume("etcd", "data-topo-0", { [OWN_POLICY_MARK]: "Delete" });
    await volume("others", "theirs");

    const free = (name: string) => `kubectl patch pv ${name} -p '{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}'`;
    const stdout = `(no class): 1 claim (1Gi)
  claim  shop/static  1Gi  no pod uses it (Pending)

gone (does not exist): 1 claim (1Gi)
  claim  shop/relic  1Gi  no pod uses it

gp2: 3 claims (61Gi), 1 template
  claim     shop/data-db-0  10Gi  StatefulSet db
  claim     shop/reports     1Gi  CronJob nightly
  claim     shop/uploads    50Gi  Deployment web-app
  template  shop/data       10Gi  StatefulSet db
  kept      shop-etcd        1Gi  an etcd's data, from shop/data-topo-0
    To delete it with its disk: ${free("shop-etcd")}
  kept      shop-old         1Gi  left by a move of shop/reports
    To delete it with its disk: ${free("shop-old")}

gp3: 1 unfinished move
  moving  shop/uploads    see "kube-storage doctor"

idle: nothing in the namespace shop uses it

standard (default): 1 template
  template  shop/logs  1Gi  StatefulSet db (names no class)
`;
    expect(await usage()).toEqual({ code: 0, stdout, stderr: "" });
    const relic = { namespace, name: "relic", size: "1Gi", phase: "Bound", usedBy: [] };
    expect(JSON.parse((await usage("gone", "--json")).stdout)).toEqual({
      classes: [
        { name: "gone", exists: false, isDefault: false, claims: [relic], templates: [], kept: [], moving: [] },
      ],
      unreadable: [],
    });
  });

  test("only a survey of all namespaces says that a class can be retired, and it only reads", async () => {
    const proxy = await FaultProxy.start(cluster);
    const all = await run("usage", "idle", "--kubeconfig", proxy.kubeconfig).finally(() => proxy.stop());
    expect(all.stdout).toBe("idle: nothing uses it, so it can be retired\n");
    expect(new Set(proxy.requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
    expect(await usage("idle", ...(await tenant()))).toEqual({
      code: 0,
      stdout: `idle: nothing in the namespace ${namespace} uses it\n`,
      stderr: expect.stringContaining("may not list persistentvolumes or storageclasses"),
    });
  });

  test.each([
    [["standrd"], 'Did you mean "standard"?'],
    [["gp2", "--move-to", "standrd"], 'Did you mean "standard"?'],
    [["unheard-of"], 'The cluster has "gp2"'],
    [["-n", "misspelt"], "no namespace"],
  ])("%j is refused", async (args, message) => {
    expect(await usage(...args)).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(message) });
  });
});

describe("usage --move-to", () => {
  function compileErrors(text: string) {
    // A file inside the checkout finds the built package by its name.
    const path = join(root, "moves.ts");
    const options = {
      strict: true,
      skipLibCheck: true,
      target: ts.ScriptTarget.ES2022,
      module: ts.ModuleKind.Preserve,
      lib: ["lib.es2022.d.ts"],
      types: [],
    };
    const host = ts.createCompilerHost(options);
    host.readFile = (file) => (file === path ? text : ts.sys.readFile(file));
    const program = ts.createProgram([path], options, host);
    const file = program.getSourceFile(path);
    const errors = [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
    return errors.map(({ messageText }) => messageText);
  }

  async function faultsIn(text: string) {
    await pulumi.runtime.setMocks({
      newResource: ({ name, inputs }) => ({ id: name, state: inputs }),
      call: () => ({}),
    });
    const resources: Record<string, pulumi.Resource> = {};
    const { outputText } = ts.transpileModule(text, { compilerOptions: { module: ts.ModuleKind.CommonJS } });
    new Function("exports", "require", outputText)(resources, () => provider);
    return Promise.all(Object.values(resources).map(provider.faultsOf));
  }

  test("it prints a valid program that has each claim once", async () => {
    namespace = "app";
    await kube.create("Namespace", { metadata: { name: namespace } });
    const templates = { data: specOf(), "write-ahead": specOf("gp2"), cache: specOf("gp3") };
    await statefulSet("db", templates, {}, ["db"]);
    await claim("data-db-0", specOf("gp2", "200Gi"));
    await claim("data-db-7", specOf("standard"));
    for (const name of ["db", "a.b", "a-b", "shared", "thumbs"]) await claim(name);
    await pod("web", ["a.b", "shared"], ofDeployment("web"));
    await pod("worker", ["shared", "thumbs"], ownedBy("Worker", "x\nthrow 1; //\u2028throw 2"));

    const { code, stdout, stderr } = await usage("gp2", "--move-to", "gp3");
    expect(code).toBe(0);
    expect(stdout).toBe(`import { ClaimVolumes, StatefulSetVolumes } from "pulumi-kube-storage";

export const appDb = new StatefulSetVolumes("app/db", {
  statefulSet: { namespace: "app", name: "db" },
  storageClassName: { data: "gp3", "write-ahead": "gp3" },
  allowVolumeMigration: true,
}, { customTimeouts: { create: "4h", update: "4h" } });

// No pod uses this claim.
export const appABClaims = new ClaimVolumes("app/a-b/claims", {
  claims: { namespace: "app", names: ["a-b"] },
  storageClassName: "gp3",
  allowVolumeMigration: true,
}, { customTimeouts: { create: "26m", update: "26m" } });

// Used by Deployment web and Worker x throw 1; // throw 2.
export const appABClaims_2 = new ClaimVolumes("app/a.b/claims", {
  claims: { namespace: "app", names: ["a.b", "shared", "thumbs"] },
  storageClassName: "gp3",
  allowVolumeMigration: true,
}, { customTimeouts: { create: "38m", update: "38m" } });

// Used by StatefulSet db.
export const appDbClaims = new ClaimVolumes("app/db/claims", {
  claims: { namespace: "app", names: ["db"] },
  storageClassName: "gp3",
  allowVolumeMigration: true,
}, { customTimeouts: { create: "26m", update: "26m" }, dependsOn: [appDb] });
`);
    expect(stderr).toContain('"app/data-db-7" has the class "standard", and moves too');
    expect(compileErrors(stdout)).toEqual([]);
    expect(await faultsIn(stdout)).toEqual([[], [], [], []]);
  });

  test("what cannot move is named with the reason", async () => {
    const block = specOf("gp2", "1Gi", { volumeMode: "Block" });
    await statefulSet("ceph", { disk: block });
    await claim("disk-ceph-0", block);
    await statefulSet("topo", { data: specOf("gp2") }, { annotations: MARKS });
    await claim("raw", block);
    await claim("scratch", specOf("gp2"), ownedBy("Pod", "builder"));
    await claim("vitess-1", specOf("gp2"), { annotations: MARKS });
    await kube.create("PersistentVolumeClaim", { metadata: meta("waiting"), spec: specOf("gp2") });
    const { code, stdout, stderr } = await usage("gp2", "--move-to", "gp3");
    expect([code, stdout]).toEqual([0, ""]);
    const lines = [
      /ceph" .*block/,
      /topo" .*own allowVolumeMigration/,
      /raw" .*block/,
      /scratch" .*ephemeral/,
      /vitess-1" .*etcd/,
      /waiting" .*not bound/,
      /^note: Found nothing/,
    ];
    expect(stderr.trimEnd().split("\n")).toEqual(lines.map((line) => expect.stringMatching(line)));

    await claim("debugged");
    await pod("shell", ["debugged"]);
    expect((await usage("gp2", "--move-to", "gp3")).stderr).toMatch(/debugged" cannot move yet: the pod shell has no/);
  });
});

describe("doctor", () => {
  const summary = async (...args: string[]) =>
    (await findings(...args)).map(({ severity, code, object }) => `${severity} ${code} ${object.name}`);

  test("a template that disagrees with its claims is named, with the fix", async () => {
    await statefulSet("db", { data: specOf("gp3"), logs: specOf(undefined, "1024Mi") });
    await claim("data-db-0", specOf("gp2"));
    await claim("data-db-1", specOf("gp3", "5Gi"));
    await claim("logs-db-0", specOf("gp2"));
    await statefulSet("metrics", { data: specOf("gp2") }, ownedBy("Prometheus", "main"));
    await claim("data-metrics-0", specOf("gp2", "2Gi"));
    expect(await findings()).toMatchObject([
      {
        code: "template-class-differs",
        problem: expect.stringMatching(/"gp3".*"data-db-0" has the class "gp2"\.$/),
        fix: expect.stringMatching(/"data": "gp3" } and allowVolumeMigration: true.*"data": "gp2"/),
      },
      { code: "template-too-small", fix: expect.stringContaining('storage: { "data": "5Gi" }') },
      { code: "template-too-small", fix: expect.stringContaining('"2Gi" in the Prometheus "main"') },
    ]);
  });

  test("a move gives one finding at each stage, and no volume of it is offered for deletion", async () => {
    const name = "data-db-0";
    const expectOnly = async (severity: string, ...args: string[]) => {
      expect(await summary(...args)).toEqual([`${severity} move-unfinished ${name}`]);
      expect(await usage(...args)).toMatchObject({ code: 0, stdout: expect.not.stringContaining("kubectl") });
    };
    const restricted = await tenant();
    await statefulSet("db", { data: specOf("gp3", "2Gi") });
    const original = await claim(name);
    await pod("copy", [name, "target"], partOfMove(name));
    await expectOnly("warning");
    await kube.create("PersistentVolumeClaim", { metadata: meta("target", partOfMove(name)), spec: specOf("gp3") });
    await expectOnly("warning");

    const copy = { volumeName: await volume("new", "target", { [OWN_POLICY_MARK]: "Delete" }) };
    const old = await volume(name, name, recordOf(original, copy), { uid: original.metadata.uid });
    await pod("db-0", [name], HELD, "node");
    await kube.patch("PersistentVolumeClaim", name, { metadata: HELD }, namespace);
    await expectOnly("warning");
    await kube.delete("PersistentVolumeClaim", name, namespace);
    await expectOnly("error");
    await expectOnly("error", ...restricted);

    await kube.delete("Pod", "copy", namespace);
    await kube.delete("PersistentVolumeClaim", "target", namespace);
    for (const gone of [name, "target"])
      await kube.patch("PersistentVolumeClaim", gone, { metadata: { finalizers: null } }, namespace);
    await expectOnly("error");
    await expectOnly("error", ...restricted);
    const [{ problem, fix }] = await findings();
    expect(problem).toContain(`${URN} of the stack "acme/shop/prod"`);
    expect(problem).toMatch(/no pod can start.*cannot tell whether that update still runs/);
    expect(fix).toMatch(/run that update again.*declare it again under the same name/);
    expect((await usage("gp2")).stdout).toMatch(/^gp2: 1 unfinished move/);

    await claim(name, specOf("gp3", "1Gi", { volumeName: "empty" }));
    await expectOnly("error");
    expect((await findings())[0].problem).toContain(`The data is on the volume "${old}"`);
    await kube.delete("PersistentVolumeClaim", name, namespace);
    await kube.patch("PersistentVolumeClaim", name, { metadata: { finalizers: null } }, namespace);
    const { metadata } = await claim(name, specOf("gp3", "2Gi", copy));
    await kube.patch("PersistentVolume", copy.volumeName, { spec: { claimRef: { name, uid: metadata.uid } } });
    await expectOnly("warning");
  });

  test("a record that is not one is passed over", async () => {
    await volume("odd", "odd", { [RECORD_MARK]: '{"claim":3}' }, { phase: "Bound" });
    expect(await summary()).toEqual([]);
  });

  test("a kept volume is offered only when no later one is left", async () => {
    const byName = async () => Object.fromEntries((await findings()).map((one) => [one.object.name, one]));
    const onlyFreed = { code: "volume-kept", severity: "info", fix: expect.stringMatching(/^Once [^\n]*"Delete"}}'$/) };
    // The kept ones are no older than the one that had the data last, as after a move that was undone.
    const current = await volume("a", "uploads");
    const [last, first] = [await volume("b", "uploads", keptOn(2)), await volume("c", "uploads", keptOn(1))];
    await claim("bound");
    const beside = await volume("d", "bound", keptOn(1));
    await pod("web", ["uploads"]);
    expect(await byName()).toMatchObject({
      [first]: onlyFreed,
      [last]: onlyFreed,
      [beside]: onlyFreed,
      [current]: { fix: expect.stringMatching(/^To bind it again/) },
      web: { fix: expect.stringContaining(current) },
    });

    await kube.patch("PersistentVolume", current, { spec: { claimRef: null } });
    expect(await byName()).toMatchObject({
      [first]: onlyFreed,
      [last]: { severity: "warning", fix: expect.stringContaining("If you have no newer backup") },
      web: { fix: expect.stringMatching(new RegExp(`out-of-date copy.*${last}`)) },
    });
  });
});
