import { Kube } from "../../dev/kube";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { type Program, ref } from "../support/description";
import { Stack } from "../support/engine";
import { step } from "../support/lifecycle";
import {
  DEFAULT_CLASS,
  EDITS,
  expectLive,
  mapValues,
  SPELLINGS,
  storageClass,
  uidOf,
  zones,
} from "../support/storage-class";

// One stack holds a class for each case, and the tests run in order. It sets default classes, so the cluster is its own.
let sandbox: Sandbox;
let kube: Kube;
let stack: Stack;

beforeAll(async () => {
  sandbox = await startSandbox();
  kube = new Kube(sandbox.kubeconfig);
  stack = new Stack({ sandbox });
});
afterAll(() => sandbox.stop());

const gp2 = { provisioner: "ebs.csi.aws.com", metadata: { annotations: { [DEFAULT_CLASS]: "true" } } };
const edits: typeof EDITS = {
  ...EDITS,
  "csi-gp2": [gp2, { ...gp2, allowVolumeExpansion: "true" }, "update"],
  "csi-gp2-retained": [{ ...gp2, reclaimPolicy: "Delete" }, { ...gp2, reclaimPolicy: "Retain" }, "replace"],
};
const cases = { ...edits, ...SPELLINGS };
const NAMES = ["old-name", "new-name"];

function program(side: 0 | 1): Program {
  return {
    ...mapValues(cases, (pair) => storageClass(pair[side])),
    renamed: storageClass({ metadata: { name: NAMES[side] } }),
    user: { type: "Dependent", args: mapValues(cases, (_pair, name) => ref(name)) },
  };
}

async function expectSide(side: 0 | 1) {
  for (const [name, pair] of Object.entries(cases)) await expectLive(kube, name, pair[side]);
  await expectLive(kube, NAMES[side]);
  expect(await uidOf(kube, NAMES[1 - side])).toBeUndefined();
}

async function uids() {
  return Object.fromEntries((await kube.list("StorageClass")).map(({ metadata }) => [metadata?.name, metadata?.uid]));
}

async function moveTo(side: 0 | 1) {
  const before = await uids();
  const changes = { ...mapValues(edits, ([, , effect]) => effect), renamed: "replace" };
  const results = await step(stack, program(side), changes, () => expectSide(side));
  const after = await uids();
  expect(mapValues(cases, (_pair, name) => after[name] === before[name])).toEqual(
    mapValues(cases, (_pair, name) => changes[name] !== "replace"),
  );
  return results;
}

test("classes are created with exactly the declared settings", async () => {
  await step(
    stack,
    program(0),
    mapValues(program(0), () => "create"),
    () => expectSide(0),
  );
});

test("each field changed alone is patched or replaced, another spelling is no change, and dependents stay", async () => {
  const { preview } = await moveTo(1);
  expect(preview.replaceKeys).toMatchObject({
    provisioner: ["provisioner"],
    "parameter-added": ["parameters"],
    "reclaim-policy": ["reclaimPolicy"],
    "binding-mode": ["volumeBindingMode"],
  });
  expect(preview.warnings("parameter-added")).toContain("iops");
});

test("each field changed back is restored, also where kubectl wrote the value last", async () => {
  for (const allowVolumeExpansion of [false, true]) {
    const path = "/apis/storage.k8s.io/v1/storageclasses/csi-gp2?fieldManager=kubectl-patch";
    await kube.request("PATCH", path, { allowVolumeExpansion }, "application/merge-patch+json");
  }
  await moveTo(0);
});

test("a refresh shows drift field by field, and up mends it and brings back a deleted class", async () => {
  const patch = (name: string, change: object) => kube.patch("StorageClass", name, change);
  await patch("expansion", { allowVolumeExpansion: true });
  await patch("mount-options", { mountOptions: ["sync"] });
  await patch("topologies", { allowedTopologies: [zones("z")] });
  await patch("label-value", { metadata: { labels: { tier: null } } });
  await patch("is-default", { metadata: { annotations: { [DEFAULT_CLASS]: "true" } } });
  await patch("labels", { metadata: { labels: { foreign: "yes" }, annotations: { foreign: "yes" } } });
  await kube.delete("StorageClass", "parameters");

  const refresh = await stack.refresh({ flags: ["--diff"] });
  expect(refresh.output).toMatch(/~ allowVolumeExpansion *: false => true/);
  expect(refresh.output).toMatch(/~ 5 updated\s+- 1 deleted/);
  expect(refresh.drift).toEqual({
    expansion: ["allowVolumeExpansion"],
    "mount-options": ["mountOptions"],
    topologies: ["allowedTopologies"],
    "label-value": ["metadata"],
    "is-default": ["isDefault"],
    parameters: "deleted",
  });

  const mended = ["expansion", "mount-options", "topologies", "label-value", "is-default"];
  const changes = { ...Object.fromEntries(mended.map((name) => [name, "update"])), parameters: "create" };
  await step(stack, program(0), changes, async () => {
    for (const name of Object.keys(changes)) await expectLive(kube, name, cases[name][0]);
    await expectLive(kube, "labels", { metadata: { labels: { foreign: "yes" }, annotations: { foreign: "yes" } } });
  });
});

test("destroy removes every class", async () => {
  await stack.destroy();
  expect(await kube.list("StorageClass")).toEqual([]);
});
