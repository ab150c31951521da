// A lockserver with a bucket, on the model.

import { changesBetween } from "../../provider/core/changes";
import { normalise } from "../../provider/core/normalise";
import { bucketStore } from "../../provider/etcd/lockserver/snapshots/bucket-store";
import { runStoreJob } from "../../provider/etcd/lockserver/snapshots/store-job";
import { definitionOf } from "../../provider/resources";
import { UNKNOWN } from "../../provider/util/json";
import { fire } from "../model/jobs";
import { argsOf, ModelLockserver, programOf } from "../model/lockserver";
import { unknown } from "../support/description";
import { isWrite } from "../support/relay";
import { goalOf } from "../support/situations";
import { KILLED, Tripwire } from "../support/tripwire";

const definition = definitionOf("EtcdLockserver");
const BUCKET = { url: "s3://b/prod", secretName: "keys" };
const to = (bucket: object = {}, more: object = {}) => ({
  backup: { schedule: "0 * * * *", bucket: { ...BUCKET, ...bucket }, ...more },
});
const BASE = { replicas: 1, tls: false, volumeRetention: "Delete", ...to() };
const DISCARD = { ...BASE, size: "5Gi" };
const RESTORE = { ...BASE, restoreFrom: { file: "latest" } };
const ON_CLAIM = {
  backup: {
    schedule: "0 * * * *",
    volumeClaimTemplate: { storageClassName: "fast", resources: { requests: { storage: "1Gi" } } },
  },
};

const bucketsOf = ({ cluster }: ModelLockserver) => cluster.node.tools.buckets;
const keysOf = (topo: ModelLockserver) => topo.cluster.node.keysOf([topo.get("Pod", "topo-0")]);
const podOf = (topo: ModelLockserver) => topo.get("CronJob", "topo-backup").spec.jobTemplate.spec.template;
const seriesOf = (topo: ModelLockserver) => podOf(topo).spec.containers[0].command.at(-2);

/** The key is "saved" in the bucket, and "later" in etcd. */
async function withSnapshot() {
  const topo = await ModelLockserver.create(BASE);
  keysOf(topo).set("key", "saved");
  fire(topo.server, topo.get("CronJob", "topo-backup"));
  topo.cluster.settle();
  keysOf(topo).set("key", "later");
  return topo;
}

/** Says whether the update got as far as the write after which it was to die. */
async function killed(topo: ModelLockserver, settings: object, isLast: (write: any) => boolean) {
  const tripwire = new Tripwire({ after: (request) => isWrite(request) && isLast(request) });
  const errors = (await topo.up(settings, { tripwire })).errors();
  topo.cluster.settle();
  expect([KILLED, ""]).toContain(errors.includes(KILLED) ? KILLED : errors);
  return errors !== "";
}

test.each<[object, RegExp]>([
  [to({ url: "s3://me:hunter2@b" }), /^backup.bucket.url: must be/],
  [to({ url: "s3://b/a/../c" }), /^backup.bucket.url: must be/],
  [to({ url: "s3://b/a?key=hunter2" }), /^backup.bucket.url: must be/],
  [to({ endpoint: "https://me:hunter2@s3.example.com" }), /^backup.bucket.endpoint: .*without a user/],
  [to({ endpoint: "https://s3.example.com/?sig=hunter2" }), /^backup.bucket.endpoint: /],
  [to({ secretName: undefined }), /either secretName/],
  [to({ serviceAccountName: "jobs" }), /either secretName/],
  [to({ url: "azblob://c" }), /needs account/],
  [to({ account: "a" }), /account only with/],
  [to({ url: "gs://b", region: "eu" }), /region only with/],
  [to({}, { claimName: "saved" }), /exactly one/],
  [to({}, { volumeRetention: "Delete" }), /never deletes from a bucket/],
  [{ restoreFrom: { file: "latest" } }, /^restoreFrom: needs claimName or bucket/],
  [{ restoreFrom: { file: "a.db", claimName: "c", bucket: BUCKET } }, /not both/],
  [{ ...to(), restoreFrom: { file: "s3://b/prod/a.db" } }, /a path below the bucket's URL/],
  [{ restoreFrom: { file: "latest", bucket: BUCKET } }, /^$/],
  [{ backup: UNKNOWN, restoreFrom: { file: "latest" } }, /^$/],
  [to({ url: UNKNOWN, region: "eu" }), /^$/],
])("the arguments %j give the fault %s", (settings, expected) => {
  const faults = normalise(definition.table, argsOf(settings)).faults.map(({ path, message }) => `${path}: ${message}`);
  expect(faults.join("\n")).toMatch(expected);
  expect(faults.join()).not.toMatch("hunter2");
});

test.each<[string, object, object, string | undefined, RegExp]>([
  ["a lower keep", to(), to({}, { keep: 2 }), "deletion", /^The next snapshot deletes up to 5/],
  ["another path", to(), to({ url: "s3://b/test" }), undefined, /are not moved/],
  ["another endpoint", to(), to({ endpoint: "https://s3.example.com" }), undefined, /are not moved/],
  ["a bucket for a claim", ON_CLAIM, to(), undefined, /are not moved/],
  ["other keys", to(), to({ secretName: "new" }), undefined, /^$/],
])("the report on %s", (_edit, before, after, loss, sentence) => {
  const [values, wanted] = [before, after].map((settings) => normalise(definition.table, argsOf(settings)).values);
  const applied = { values, uid: "uid", token: "ours", declared: {} };
  const { dataLoss, notes, consequences } = definition.impact({
    applied,
    wanted,
    changes: changesBetween(definition.table, values, wanted),
    replaces: false,
  });
  expect([dataLoss, notes.join() + (consequences.backup ?? "")]).toEqual([loss, expect.stringMatching(sentence)]);
});

test("a workload identity is only the Jobs', and a Secret leaves rclone no other credentials", async () => {
  const azure = { url: "azblob://c", account: "acme", secretName: undefined, serviceAccountName: "jobs" };
  const topo = await ModelLockserver.create({ ...BASE, ...to(azure) });
  const looksAround = () => podOf(topo).spec.containers[0].env.find(({ name }) => name.endsWith("ENV_AUTH")).value;
  expect(podOf(topo)).toMatchObject({
    metadata: { labels: { "azure.workload.identity/use": "true" } },
    spec: { serviceAccountName: "jobs" },
  });
  expect([looksAround(), topo.get("Pod", "topo-0").spec.serviceAccountName]).toEqual(["true", undefined]);
  expect((await topo.up(BASE)).errors()).toBe("");
  expect([looksAround(), podOf(topo).spec.serviceAccountName]).toEqual(["false", undefined]);
});

test("a move from a claim to a bucket keeps the claim, and waits until the bucket works", async () => {
  const topo = await ModelLockserver.create({ ...BASE, ...ON_CLAIM });
  const before = podOf(topo);
  for (const _ of ["first", "again"])
    expect((await topo.up({ ...BASE, ...to({ secretName: "wrong" }) })).errors()).toMatch(
      /cannot save snapshots.*denied/,
    );
  expect(podOf(topo)).toEqual(before);
  expect((await topo.up(BASE)).output).toMatch("keeps its earlier snapshots in the claim topo-backup");
  expect((await topo.preview(BASE, { refresh: true })).changes).toEqual({});
  await topo.stack.destroy();
  expect(topo.get("PersistentVolumeClaim", "topo-backup").metadata.deletionTimestamp).toBeUndefined();
});

test("a bucket that was edited in the CronJob is drift", async () => {
  const topo = await ModelLockserver.create(BASE);
  const template = podOf(topo);
  const edited = JSON.parse(JSON.stringify(template).replace("store:b/prod", "store:b/else"));
  topo.edit("CronJob", "topo-backup", { spec: { jobTemplate: { spec: { template: edited } } } });
  expect((await topo.up(BASE, { refresh: true })).changes).toEqual({ topo: "update" });
  expect(podOf(topo)).toEqual(template);
});

test("a move to new volumes keeps the series, and new data gets another", async () => {
  const topo = await withSnapshot();
  const first = seriesOf(topo);
  const moved = { ...DISCARD, allowVolumeMigration: true };
  expect((await topo.up(moved)).errors()).toBe("");
  expect([seriesOf(topo), [...bucketsOf(topo).objects.keys()][1]]).toEqual([
    first,
    expect.stringMatching(`${first}/.*before-move`),
  ]);
  expect((await topo.up({ ...BASE, size: "2Gi" })).errors()).toBe("");
  expect(seriesOf(topo)).not.toBe(first);
});

test("an empty etcd in the place of a lost one never has the lost one's schedule", async () => {
  const topo = await withSnapshot();
  const first = seriesOf(topo);
  for (const [kind, name] of [
    ["StatefulSet", "topo"],
    ["Pod", "topo-0"],
    ["PersistentVolumeClaim", "data-topo-0"],
  ])
    topo.server.remove(topo.get(kind, name));
  topo.cluster.settle();
  const seen = new Set<string>();
  topo.cluster.others.push(() => {
    if (topo.server.find("Pod", "topo-0", "default") && topo.server.find("CronJob", "topo-backup", "default"))
      seen.add(seriesOf(topo));
  });
  topo.stack.entries = new ModelLockserver().stack.entries;
  expect((await topo.up({ ...BASE, adopt: true })).errors()).toBe("");
  topo.cluster.settle();
  expect([...seen]).toEqual([seriesOf(topo)]);
  expect(seriesOf(topo)).not.toBe(first);
});

test("the check, the trial and the restore read one file, although the latest moves", async () => {
  const topo = await withSnapshot();
  const { objects, fetched } = bucketsOf(topo);
  const [file] = objects.keys();
  topo.cluster.others.push(() => fetched.length > 0 && objects.set(`${file}-newer`, "corrupt"));
  expect((await topo.up(RESTORE)).errors()).toBe("");
  expect([fetched, objects.has(`${file}-newer`), keysOf(topo).get("key")]).toEqual([[file, file, file], true, "saved"]);
});

test.each([
  ["restore", RESTORE, "saved"],
  ["discard", DISCARD, undefined],
])(
  "a %s that is killed at any write goes on, and the bucket has the data that it deleted",
  async (_what, settings, value) => {
    let nth = 0;
    for (let wasKilled = true; wasKilled; ) {
      const topo = await withSnapshot();
      let left = ++nth;
      wasKilled = await killed(topo, settings, () => --left === 0);
      expect([nth, (await topo.up(settings)).errors(), keysOf(topo).get("key")]).toEqual([nth, "", value]);
      const saved = [...bucketsOf(topo).objects].filter(([file]) => file.includes("-before-"));
      expect(saved.map(([, snapshot]: any) => snapshot.keys.get("key"))).toContain("later");
    }
    expect(nth).toBeGreaterThan(10);
  },
);

describe("a discard that was killed once it had stopped the members", () => {
  async function stopped() {
    const topo = await withSnapshot();
    expect(await killed(topo, DISCARD, ({ body }) => body?.spec?.replicas === 0)).toBe(true);
    return topo;
  }

  test.each([
    ["another bucket", to({ url: "s3://other" }), /did not save that to the bucket "s3:\/\/other"/],
    ["a claim", ON_CLAIM, /the claim topo-backup is gone, or is another one/],
  ])("does not go on with %s", async (_what, backup, message) => {
    const topo = await stopped();
    expect((await topo.stack.preview(programOf({ ...DISCARD, ...backup }), { mayFail: true })).errors()).toMatch(
      message,
    );
  });

  test("keeps the data if its snapshot was deleted since", async () => {
    const topo = await stopped();
    bucketsOf(topo).objects.clear();
    expect((await topo.up(DISCARD)).errors()).toMatch(/relies on "topo-before-.*no longer there/);
    topo.cluster.settle();
    expect(keysOf(topo).get("key")).toBe("later");
  });
});

test("a corrupt file is refused with etcd's words, though its download has left a message too", async () => {
  const topo = await withSnapshot();
  bucketsOf(topo).objects.set("s3://b/prod/bad.db", "corrupt");
  const errors = (await topo.up({ ...BASE, restoreFrom: { file: "bad.db" } })).errors();
  expect(errors).toMatch(/"bad.db" of the bucket "s3:\/\/b\/prod".*: Error: expected sha256.*Nothing was deleted/);
});

test.each<object>([
  to({ url: UNKNOWN }),
  { ...to({ secretName: UNKNOWN }), restoreFrom: { file: "latest" } },
  { restoreFrom: { file: UNKNOWN } },
])("a preview takes %j", async (edit) => {
  const topo = await ModelLockserver.create(BASE);
  const settings = JSON.parse(JSON.stringify({ ...BASE, ...edit }), (_key, value) =>
    value === UNKNOWN ? unknown("x") : value,
  );
  const result = await topo.preview(settings);
  expect([result.errors(), Object.keys(result.changes)]).toEqual(["", ["topo"]]);
  expect(result.output).not.toMatch('the claim ""');
});

test("a Job that gets no pod fails after a while, and names its service account", () => {
  const job: any = {
    metadata: { name: "topo-bucket", namespace: "default", annotations: { "pulumi-kube-storage/run": "run" } },
    spec: { template: { spec: { serviceAccountName: "jobs" } } },
  };
  const run = { name: "topo-bucket", status: "trying", template: () => job.spec.template, explain: String };
  expect(runStoreJob(goalOf(), { labels: {}, jobs: [job], pods: [], claims: [] }, run)).toMatchObject({
    action: "fail",
    reason: expect.stringMatching(/ServiceAccount "jobs" is missing/),
    hold: expect.anything(),
  });
});

test("a copied bucket lists each snapshot with the time at which it was saved", () => {
  const file = "20260101T000000Z-ab/20260203T040506Z-one.db";
  const lines = [`2026-09-09 09:09:09 20 ${file}`, `2026-09-09 09:09:09 1 ${file}.rev-7.manual`];
  const store = bucketStore({ namespace: "a", name: "b" }, { url: "s3://c", secretName: "d" });
  expect(store.readListing(lines)).toMatchObject([{ savedAt: Date.parse("2026-02-03T04:05:06Z"), revision: "7" }]);
});
