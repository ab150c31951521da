import { createNamespace, kube, unique } from "../support/cluster";
import { Stack } from "../support/engine";
import { failure } from "../support/lifecycle";
import { createClass, PROVISIONER, storageClass, uidOf } from "../support/storage-class";

test("the import option fails for each resource whose object does not exist", async () => {
  const namespace = await createNamespace();
  const claim = { resources: { requests: { storage: "10Gi" } } };
  const resources = {
    StorageClass: ["st-1", { provisioner: PROVISIONER }],
    VolumeAttributesClass: ["st-1", { driverName: PROVISIONER, parameters: { iops: 1 } }],
    VolumeSnapshotClass: ["st-1", { driver: PROVISIONER, deletionPolicy: "Retain" }],
    StatefulSetVolumes: [`${namespace}/st-1`, { storage: { data: "10Gi" } }],
    EtcdLockserver: [`${namespace}/st-1`, { dataVolumeClaimTemplate: claim }],
    VitessLockserver: [`${namespace}/st-1`, { dataVolumeClaimTemplate: claim }],
    EtcdCluster: [`${namespace}/st-1`, { size: 1, version: "v3.5.21", storageSpec: { volumeSizeRequest: "10Gi" } }],
  };
  const stack = new Stack();
  // The engine stops at the first resource that fails its check, so each needs a preview of its own.
  for (const [type, [id, args]] of Object.entries<any>(resources)) {
    const errors = await failure(stack, "preview", { typo: { type, args, options: { import: id } } });
    expect(errors).toContain(`${type} "${id}" cannot be imported, because it does not exist`);
  }
});

test("a typo in a changed import option replaces nothing", async () => {
  const name = unique("class");
  const { metadata } = await createClass(kube, name);
  const stack = new Stack();
  await stack.up({ imported: storageClass({}, { import: name }) });
  const errors = await failure(stack, "up", { imported: storageClass({}, { import: `${name}x` }) });
  expect(errors).toContain("cannot be imported");
  expect([await uidOf(kube, name), await uidOf(kube, `${name}x`)]).toEqual([metadata?.uid, undefined]);
  await kube.delete("StorageClass", name);
});
