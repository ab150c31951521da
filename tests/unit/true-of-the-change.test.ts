// What a preview, a report and the commands say has to hold for the case at hand.
import * as pulumi from "@pulumi/pulumi";
import { StorageClass } from "../../provider";
import { crashFindings } from "../../provider/cli/doctor/crashes";
import { examine } from "../../provider/cli/doctor/examine";
import { templateFindings } from "../../provider/cli/doctor/templates";
import { managersOf } from "../../provider/cli/import/managers";
import { normalise } from "../../provider/core/normalise";
import { LOCKSERVER } from "../../provider/etcd/lockserver/fields";
import { backupTroubles } from "../../provider/etcd/lockserver/snapshots/status";
import { DEFER_REFUSALS } from "../../provider/pulumi/host/deferred-refusal";
import { definitionOf } from "../../provider/resources";
import { etcd, ModelShop, storageClass, volumes } from "../model/shop";
import { NAMESPACE } from "../model/workload";
import { secret } from "../support/description";
import { Driver } from "../support/driver";

describe("the comment on a class", () => {
  async function commentOn(before: object, after: object, ...args: string[]) {
    const shop = await ModelShop.deploy({ fast: storageClass(before) });
    shop.addClaims("fast", 7);
    return (await shop.comment({ fast: storageClass(after) }, "--format=text", ...args)).stdout;
  }
  const REACHES = { applyToExistingVolumes: true };

  test("says what happens to its volumes, and does not explain the flag", async () => {
    const text = await commentOn(REACHES, { ...REACHES, reclaimPolicy: "Retain" });
    expect(text).toMatch(/It changes 7 existing volumes \(.*\) from Delete to Retain\./);
    expect(text).not.toMatch(/applyToExistingVolumes|Warnings/);
  });

  test("names only the changed settings as kept", async () => {
    const retains = { ...REACHES, reclaimPolicy: "Retain" };
    const text = await commentOn(retains, { ...retains, parameters: { iops: "1" } });
    expect(text).toMatch("7 existing volumes keep the old parameters.");
    expect(await commentOn({}, { volumeBindingMode: "WaitForFirstConsumer" })).not.toMatch(/keep|Warnings/);
  });

  test("leaves the warnings that it does not repeat in the JSON", async () => {
    const { warnings } = JSON.parse(await commentOn({}, { reclaimPolicy: "Retain" }, "--format=json"));
    expect(warnings).toMatchObject([{ text: expect.stringMatching("is replaced, because") }]);
  });

  test("names its cluster only among several, and never a secret one", async () => {
    const cluster = { context: "prod-east" };
    expect(await commentOn({ cluster }, { cluster, isDefault: true })).not.toMatch("prod-east");
    const program = { a: storageClass({ cluster }), b: storageClass({ cluster: { context: secret("hush-hush") } }) };
    const { stdout } = await new ModelShop().comment(program);
    expect(stdout).toMatch("StorageClass `a` in `prod-east`\n");
    expect(stdout).toMatch("StorageClass `b`\n");
    expect(stdout).not.toMatch("hush-hush");
  });
});

test("an update is refused outright, even in the environment of a preview that collects refusals", async () => {
  const shop = await ModelShop.deploy({ db: volumes("4Gi") });
  const result = await shop.stack.up({ db: volumes("2Gi") }, { env: { [DEFER_REFUSALS]: "1" }, mayFail: true });
  expect([result.errors(), result.changes]).toEqual([expect.stringMatching("volumes cannot shrink"), {}]);
});

test("a secret of three characters stays out of a refusal", async () => {
  const shop = await ModelShop.deploy({ db: volumes(secret("4Gi") as any) });
  const errors = (await shop.stack.up({ db: volumes(secret("2Gi") as any) }, { mayFail: true })).errors();
  expect(errors).toMatch("volumes cannot shrink. Declare [hidden] or more");
  expect(errors).not.toMatch(/\dGi/);
});

describe("a class that only a StatefulSet's template names", () => {
  async function named(args: object) {
    const shop = await ModelShop.deploy({ fast: storageClass(args) });
    const { spec } = structuredClone(shop.workload.owner);
    spec.volumeClaimTemplates[0].spec.storageClassName = "fast";
    shop.workload.create("StatefulSet", "idle", { ...spec, replicas: 0 });
    return shop;
  }

  test("is deleted with a warning", async () => {
    const { stack } = await named({});
    expect((await stack.destroy()).warnings()).toBe(
      'StorageClass "fast" is deleted, but 1 StatefulSet still names it (shop/idle). A new replica stays Pending.',
    );
  });

  test("is in use for refuseDeleteInUse, and the comment says so", async () => {
    const shop = await named({ refuseDeleteInUse: true });
    expect((await shop.comment({})).stdout).toMatch("the delete will fail while it is in use by 1 StatefulSet.");
    expect((await shop.stack.destroy({ mayFail: true })).errors()).toMatch(/cannot be deleted.*1 StatefulSet still/);
  });

  test.each<[string, string[], object[], string[]]>([
    ["is a finding of doctor once it is gone", [], [], ["template-class-missing"]],
    ["is no finding while it exists", ["fast"], [], []],
    ["needs no object for static volumes", [], [{ metadata: {}, spec: { storageClassName: "fast" } }], []],
  ])("%s", (_what, classes, disks, codes) => {
    const template = { metadata: { name: "data" }, spec: { storageClassName: "fast" } };
    const workload = { kind: "StatefulSet", metadata: { name: "idle" }, asked: "1Gi", claims: [], template };
    const state: any = { classes: new Map(classes.map((name) => [name, {}])), volumes: new Map(disks.entries()) };
    expect(templateFindings([workload], state).map(({ code }) => code)).toEqual(codes);
  });
});

test("a replace after the stack was renamed does not blame another stack", async () => {
  const { stack } = await ModelShop.deploy({ fast: storageClass() });
  const renamed = new Driver({ project: "renamed", platform: stack.platform, entries: stack.entries });
  const result = await renamed.up({ fast: storageClass({ reclaimPolicy: "Retain" }) });
  expect(result.changes).toEqual({ fast: "replace" });
  expect(result.warnings()).not.toMatch("was not deleted");
});

test("snapshots are overdue only for times since the schedule was changed", () => {
  const time = (clock: string) => `2026-01-01T${clock}:00Z`;
  const managedFields = [
    { time: time("12:10"), fieldsV1: { "f:spec": { "f:schedule": {} } } },
    { time: time("13:59"), fieldsV1: { "f:status": {} } },
  ];
  const metadata = { name: "topo-backup", creationTimestamp: time("00:00"), managedFields };
  const cronJob: any = { metadata, spec: { schedule: "0 * * * *" }, status: { lastSuccessfulTime: time("00:01") } };
  const overdueAt = (clock: string) =>
    backupTroubles(cronJob, [], Date.parse(time(clock))).filter(({ code }) => code === "snapshot-overdue");
  expect(overdueAt("13:59")).toEqual([]);
  expect(overdueAt("14:00")).toMatchObject([{ problem: expect.stringMatching(/T13:00:00Z and .*T14:00:00Z/) }]);
});

test.each([
  ["helm", { "meta.helm.sh/release-name": "efs" }, { "helm.sh/resource-policy": "keep" }],
  ["argo", { "argocd.argoproj.io/instance": "efs" }, { "argocd.argoproj.io/sync-options": "Delete=false,Prune=false" }],
  ["flux", { "kustomize.toolkit.fluxcd.io/name": "efs" }, { "kustomize.toolkit.fluxcd.io/prune": "disabled" }],
])("import asks for %s's annotation only until the class has it", (tool, marks, kept) => {
  const adviceWith = (more: object) =>
    managersOf({ metadata: { name: "shared", labels: marks, annotations: { ...marks, ...more } } })[tool];
  expect(adviceWith({})).toMatch(/Annotate it .*, then remove it/);
  expect(adviceWith(kept)).toMatch(/"efs"\), and will not delete it\. Remove it from [^.]*, if it is still there\.$/);
});

test("an unknown argument of an etcd gets the nearest name, and not all of them", () => {
  const args = { ...etcd().args, metadata: { name: "topo" }, networkPolicy: true };
  expect(normalise(definitionOf("EtcdLockserver").table, args).faults).toEqual([
    { path: "networkPolicy", message: '"networkPolicy" is not a field here. Did you mean "createNetworkPolicy"?' },
  ]);
  expect(normalise(definitionOf("EtcdLockserver").table, { ...args, networkPolicy: null, flags: {} }).faults).toEqual([
    { path: "flags", message: '"flags" is not a field here. The nearest is "extraFlags".' },
  ]);
});

test("a restore does not speak of Vitess", async () => {
  const shop = new ModelShop();
  shop.addClaims("third", 1);
  const result = await shop.stack.preview({ topo: etcd({ restoreFrom: { claimName: "third-0", file: "a.db" } }) });
  expect(result.warnings()).toMatch(/starts from .* What was written after that is not in it\.$/m);
  expect(result.output).not.toMatch(/vitess|shard/i);
});

test.each([
  ["warns where only it has a context", { context: "east" }, {}, 1],
  ["is silent where cluster has one too", { context: "east" }, { context: "east" }, 0],
  ["is silent where it has none", {}, {}, 0],
])("a Kubernetes provider %s", async (what, settings, cluster, warnings) => {
  const mocks = { newResource: ({ name, inputs }) => ({ id: name, state: inputs }), call: () => ({}) };
  await pulumi.runtime.setMocks(mocks, "project", "stack");
  const warn = jest.spyOn(require("@pulumi/pulumi/log"), "warn").mockResolvedValue(undefined);
  const provider = new (pulumi.ProviderResource as any)("kubernetes", what, settings);
  const args = { provisioner: "example.com/disk", cluster: { kubeconfig: "/kube/config", ...cluster } };
  const resource = new StorageClass(`fast-${warnings}`, args, { provider });
  await new Promise((resolve) => resource.name.apply(resolve));
  const said = warn.mock.calls.map(([text]) => text);
  warn.mockRestore();
  expect(said).toEqual(Array(warnings).fill(expect.stringMatching("cluster has no context")));
});

describe("a secret changes nothing in what the comment finds:", () => {
  test("drift", async () => {
    const program = { fast: storageClass({ mountOptions: [secret("hush-hush")] }) };
    const shop = await ModelShop.deploy(program);
    expect(JSON.parse((await shop.comment(program, "--format=json")).stdout).drift).toEqual([]);
    shop.cluster.server.patch("StorageClass", "fast", undefined, { mountOptions: ["other"] });
    const { stdout, code } = await shop.comment(program, "--fail-on=drift");
    expect([code, stdout]).toEqual([3, expect.stringMatching("a secret value in mountOptions has changed")]);
    expect(stdout).not.toMatch("hush-hush");
  });

  test.each(["name", "namespace"])("the claims of an etcd with a secret %s", async (key) => {
    const named = { name: "topo", namespace: "shop" };
    const metadata = { ...named, [key]: secret(named[key]) };
    const shop = await ModelShop.deploy({ topo: etcd({ metadata, volumeRetention: "Delete" }) });
    for (const next of [metadata, named]) {
      const labelled = etcd({ metadata: { ...next, labels: { a: "b" } }, volumeRetention: "Delete" });
      const { stdout, code } = await shop.comment({ topo: labelled }, "--fail-on=data-loss,drift");
      expect([code, stdout]).toEqual([0, expect.not.stringMatching(/metadata.name|deleted/)]);
    }
    const renamed = etcd({ metadata: { ...metadata, name: secret("other") }, volumeRetention: "Delete" });
    expect((await shop.comment({ topo: renamed })).code).toBe(3);
  });

  test("a delete that will be refused", async () => {
    const shop = await ModelShop.deploy({ fast: storageClass({ refuseDeleteInUse: secret(true) }) });
    shop.addClaims("fast", 2);
    expect((await shop.comment({})).stdout).toMatch("the delete will fail while it is in use by 2 claims.");
  });
});

test.each<[string, object, boolean]>([
  ["stays as it is", {}, true],
  ["gets another name", { metadata: { name: "other" } }, false],
  ["no longer reaches them", { applyToExistingVolumes: false }, false],
])("volumes that differ from a class that %s are work only if the update changes them", async (_what, edit, isWork) => {
  const args = { reclaimPolicy: "Retain", applyToExistingVolumes: true };
  const shop = await ModelShop.deploy({ fast: storageClass(args) });
  shop.addClaims("fast", 1);
  const { volumeName } = shop.cluster.server.get("PersistentVolumeClaim", "fast-0", "shop").spec;
  shop.cluster.server.patch("PersistentVolume", volumeName, undefined, {
    spec: { persistentVolumeReclaimPolicy: "Delete" },
  });
  const { stdout } = await shop.comment({ fast: storageClass({ ...args, ...edit }) });
  expect(stdout.includes("has work to finish")).toBe(isWork);
});

test.each([
  ["2Gi", /3 claims move\. Each/, /grow/],
  ["9Gi", /3 claims grow in place/, /move|stop/],
])("a first size of %s that may move the claims says whether it does", async (size, said, unsaid) => {
  const { stdout } = await new ModelShop().comment({ db: volumes(size, { allowVolumeMigration: true }) });
  expect(stdout).toMatch(said);
  expect(stdout).not.toMatch(unsaid);
});

describe("doctor hides a secret that is quoted", () => {
  const stateOf = (more: object): any => ({
    ...Object.fromEntries(LISTS.map((key) => [key, []])),
    claims: new Map(),
    ...more,
  });
  const LISTS = [
    "pendingPods",
    "holdingPods",
    "movePods",
    "claimWarnings",
    "statefulSets",
    "etcds",
    "safeguards",
    "vitessLockservers",
    "vitessClusters",
    "etcdClusters",
    "unreadable",
  ];

  test("by etcd", async () => {
    const shop = await ModelShop.deploy({ topo: etcd({ extraFlags: { "heartbeat-interval": secret("hunter$2") } }) });
    const [{ metadata }] = shop.cluster.server.list("StatefulSet").filter((set) => set.metadata.name === "topo");
    const { spec } = shop.cluster.server.get("Pod", "topo-0", metadata.namespace);
    const terminated = { exitCode: 2, message: 'invalid value "hunter$2" for flag -heartbeat-interval: parse error' };
    const status = { containerStatuses: [{ name: "etcd", state: { terminated } }] };
    const asked = { kind: "StatefulSet", etcdKind: LOCKSERVER, metadata, pods: [{ metadata, spec, status }], down: [] };
    const [{ problem }] = crashFindings(stateOf({ etcds: [asked] }));
    expect(problem).toMatch('invalid value "[hidden]" for flag -heartbeat-interval');
  });

  test("by a provisioner", async () => {
    const shop = await ModelShop.deploy({
      fast: storageClass({ parameters: { key: secret("hunter2"), type: "fast-ssd" } }),
    });
    const metadata = { name: "data", namespace: "shop", uid: "uid" };
    const claim = { metadata, spec: { storageClassName: "fast" }, status: { phase: "Pending" } };
    const event = { involvedObject: metadata, reason: "ProvisioningFailed", message: "fast-ssd takes no hunter2" };
    const state = stateOf({
      claims: new Map([["shop/data", claim]]),
      classes: new Map([["fast", shop.cluster.server.get("StorageClass", "fast")]]),
      claimWarnings: [{ metadata, ...event }],
    });
    expect(examine(state).findings[0].problem).toMatch("fast-ssd takes no [hidden]");
  });
});

describe("after a rename under Delete has failed", () => {
  const named = (name: string, args: object = {}) => ({
    topo: {
      ...etcd({
        metadata: { name, namespace: NAMESPACE },
        replicas: 1,
        tls: false,
        volumeRetention: "Delete",
        ...args,
      }),
      options: { customTimeouts: { create: "1m", update: "1m" } },
    },
  });
  const PENDING = /has yet to replace EtcdLockserver "\w+\/old", all of whose data is deleted once an update succeeds/;
  const claimsOf = ({ cluster }: ModelShop) =>
    cluster.server
      .list("PersistentVolumeClaim")
      .flatMap(({ metadata }) => /^data-(old|new)-0$/.exec(metadata.name)?.[1] ?? []);

  async function failed() {
    const shop = await ModelShop.deploy(named("old"));
    const program = named("new", { image: "gcr.io/missing/etcd-development/etcd:v3.6.14" });
    expect((await shop.stack.up(program, { mayFail: true })).errors()).toMatch(PENDING);
    return shop;
  }

  test("each plan warns of the delete until it has happened", async () => {
    const shop = await failed();
    await shop.stack.refresh();
    expect((await shop.stack.preview(named("new"))).warnings()).toMatch(PENDING);
    await shop.stack.up(named("new"));
    expect(claimsOf(shop)).toEqual(["new"]);
    expect((await shop.stack.preview(named("new"))).warnings()).toBe("");
  });

  test("Retain keeps the old data, as the warning says", async () => {
    const shop = await failed();
    expect((await shop.stack.up(named("new", { volumeRetention: "Retain" }))).warnings()).not.toMatch(PENDING);
    expect(claimsOf(shop).sort()).toEqual(["new", "old"]);
  });

  test("the report of an undo does not count the old data as lost", async () => {
    const shop = await failed();
    const { resources } = JSON.parse((await shop.comment(named("old"), "--format=json")).stdout);
    expect(resources.map(({ action, dataLoss, notes }) => [action, dataLoss, notes.at(-1)])).toEqual([
      ["replace", true, "The volumes under the former name are deleted, with all of etcd's data there."],
      ["forget", false, 'The resource "topo" takes it over, so it stays.'],
    ]);
    await shop.stack.up(named("old"));
    expect(claimsOf(shop)).toEqual(["old"]);
  });
});
