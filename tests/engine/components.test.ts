import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createNamespace, kube, unique } from "../support/cluster";
import { Stack } from "../support/engine";
import { testFromEngine } from "../support/engine-version";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { withSource } from "../support/source";
import { mapValues, uidOf } from "../support/storage-class";

const [first, second, child] = [unique("class"), unique("class"), unique("class")];
const stack = new Stack();
let namespace: string;

/** The resources' kinds and object names. A resource's name starts with its parent's, so an alias carries over. */
const OBJECTS = {
  first: ["StorageClass", first],
  second: ["StorageClass", second],
  "first-child": ["StorageClass", child],
  plain: ["StatefulSet", "plain"],
  vitess: ["EtcdLockserver", "vitess"],
  "second-operated": ["EtcdCluster", "operated"],
} as const;

function program(app: string, options = {}, reclaimPolicy = "Delete") {
  return withSource(
    stack,
    `const outer = group("${app}", ${JSON.stringify(options)});
    const parent = group("${app}", { parent: outer });
    other("${app}-beside", "a", { parent });
    const first = new StorageClass("${app}-first", { metadata: { name: "${first}" }, provisioner }, { parent });
    const args = { metadata: { name: "${second}" }, provisioner, reclaimPolicy: "${reclaimPolicy}" };
    const second = new StorageClass("${app}-second", args, { parent });
    new StorageClass("${app}-first-child", { metadata: { name: "${child}" }, provisioner }, { parent: first });
    other("${app}-first-below", first.name, { parent: first });
    const etcd = (name) => ({ metadata: { name, namespace: "${namespace}" }, waitForReady: false });
    const dataVolumeClaimTemplate = { storageClassName: first.name, resources: { requests: { storage: "1Gi" } } };
    new EtcdLockserver("${app}-plain", { ...etcd("plain"), replicas: 1, dataVolumeClaimTemplate }, { parent });
    new VitessLockserver("${app}-vitess", { ...etcd("vitess"), dataVolumeClaimTemplate }, { parent: outer });
    new EtcdCluster("${app}-second-operated", { ...etcd("operated"), size: 1, version: "v3.5.21", withoutVolumes: true }, { parent: second });`,
  );
}

async function metadataOf(key: string) {
  const [kind, name] = OBJECTS[key];
  return (await kube.get(kind, name, kind === "StorageClass" ? undefined : namespace)).metadata;
}
const uids = () => Promise.all(Object.keys(OBJECTS).map(async (key) => (await metadataOf(key)).uid));

beforeAll(async () => {
  namespace = await createNamespace();
  await program("app").up();
});
afterAll(() => stack.destroy());

test("resources are created at any depth, beside other providers' and under each other", async () => {
  for (const key of Object.keys(OBJECTS)) {
    expect((await metadataOf(key)).annotations["pulumi-kube-storage/resource"]).toBe(stack.state(`app-${key}`).urn);
  }
  await expectEmptyPlan(stack);
});

test("a resource depends on its arguments, and not on its parent's other children", () => {
  const onFirst = [stack.state("app-first").urn];
  expect(mapValues(OBJECTS, (_object, key) => stack.state(`app-${key}`).dependencies ?? [])).toEqual({
    ...mapValues(OBJECTS, () => []),
    plain: onFirst,
    vitess: onFirst,
  });
});

test("Pulumi records the program's own line as each resource's source position", () => {
  const lines = readFileSync(join(stack.dir, "index.js"), "utf8").split("\n");
  for (const key of Object.keys(OBJECTS)) {
    const line = lines.findIndex((text) => text.includes(`("app-${key}"`)) + 1;
    expect(stack.state(`app-${key}`).sourcePosition).toMatch(`project:///index.js#${line},`);
  }
});

testFromEngine("3.158", "retainOnDelete on a parent's parent refuses the swap of a class", async () => {
  const uid = await uidOf(kube, second);
  expect(await failure(program("app", { retainOnDelete: true }, "Retain"), "up")).toMatch("retainOnDelete");
  expect(await uidOf(kube, second)).toBe(uid);
  await program("app").up();
  expect(stack.state("app-plain").propertyDependencies.dataVolumeClaimTemplate).toEqual([stack.state("app-first").urn]);
});

test("an alias on the outer component renames all below it, also in an update that forces a replace", async () => {
  const before = await uids();
  const replace = ["--replace=**::shop-first-child", "--replace=**::shop-plain"];
  const { changes } = await program("shop", { aliases: [{ name: "app" }] }).up(undefined, { flags: replace });
  expect(changes).toEqual({ "shop-first-child": "replace", "shop-plain": "replace" });
  expect(await uids()).toEqual(before);
  expect((await program("shop").preview()).changes).toEqual({});
});
