// Options that let the engine replace a resource without asking the provider for a diff, and hooks around a replace.
import { createNamespace, kube, unique } from "../support/cluster";
import { Stack } from "../support/engine";
import { testFromEngine } from "../support/engine-version";
import { createFolderClass } from "../support/etcd";
import { failure } from "../support/lifecycle";
import { uidsOf } from "../support/lockserver";
import { withSource } from "../support/source";
import { expectLive, uidOf } from "../support/storage-class";

/** For each option, a class and an etcd that it ties to another resource or to a value. */
async function tiedResources(options: string[], otherOptions = {}) {
  const [namespace, storageClassName] = await Promise.all([createNamespace(), createFolderClass()]);
  const classes = options.map(() => unique("class"));
  const etcds = options.map((option) => option.toLowerCase());
  const stack = new Stack();
  const program = (value: string, { size = "2Gi", volumeRetention = "Retain" } = {}) =>
    withSource(
      stack,
      `const leader = other("leader", "${value}", ${JSON.stringify(otherOptions)});
      const ties = { replacementTrigger: "${value}", replaceWith: [leader], deletedWith: leader };
      ${JSON.stringify(options)}.forEach((option, index) => {
        const options = { [option]: ties[option], dependsOn: leader };
        new StorageClass(${JSON.stringify(classes)}[index], { provisioner }, options);
        new EtcdLockserver(option.toLowerCase(), {
          metadata: { namespace: "${namespace}" },
          replicas: 1,
          volumeRetention: "${volumeRetention}",
          dataVolumeClaimTemplate: { storageClassName: "${storageClassName}", resources: { requests: { storage: "${size}" } } },
        }, options);
      });`,
    );
  const claims = async () => uidsOf(await kube.list("PersistentVolumeClaim", namespace));
  return { stack, program, classes, etcds, claims };
}

testFromEngine("3.260", "replacementTrigger, replaceWith and deletedWith act as --replace does", async () => {
  const { stack, program, classes, etcds, claims } = await tiedResources([
    "replacementTrigger",
    "replaceWith",
    "deletedWith",
  ]);
  const uids = async () => [...(await claims()), ...(await Promise.all(classes.map((name) => uidOf(kube, name))))];
  await program("a").up();
  const before = await uids();
  expect(new Set(before).size).toBe(6);

  const { changes } = await program("b").up();
  expect(changes).toEqual(Object.fromEntries(["leader", ...classes, ...etcds].map((name) => [name, "replace"])));
  expect(await uids()).toEqual(before);

  expect(await failure(program("c", { size: "1Gi" }), "up")).toMatch(/cannot use the volumes that exist.*"1Gi"/);
  expect(await uids()).toEqual(before);
  await stack.destroy();
});

testFromEngine("3.260", "the claims outlive another resource's delete-first replace", async () => {
  const { stack, program, classes, claims } = await tiedResources(["replaceWith", "deletedWith"], {
    deleteBeforeReplace: true,
  });
  const created = await program("a", { volumeRetention: "Delete" }).up();
  expect(created.warnings("replacewith")).toMatch("replaceWith");
  const before = await claims();
  expect(before).toHaveLength(2);

  expect((await program("b", { volumeRetention: "Delete" }).up()).changes).toMatchObject({
    replacewith: "replace",
    deletedwith: "replace",
  });
  expect(await claims()).toEqual(before);
  for (const name of classes) await expectLive(kube, name);
  expect((await stack.preview(undefined, { refresh: true })).changes).toEqual({});
  await stack.destroy();
});

testFromEngine("3.260", "in a swap, beforeCreate hooks find the old class and beforeDelete the new one", async () => {
  const name = unique("class");
  const stack = new Stack();
  const program = (reclaimPolicy: string) =>
    withSource(
      stack,
      `const look = (when) => new pulumi.ResourceHook(when, () => {
        const get = ["get", "storageclass", "${name}", "--ignore-not-found", "-o=jsonpath={.reclaimPolicy}"];
        console.log(when + " found " + require("child_process").execFileSync("kubectl", get));
      });
      const hooks = { beforeCreate: [look("beforeCreate")], beforeDelete: [look("beforeDelete")] };
      new StorageClass("${name}", { provisioner, reclaimPolicy: "${reclaimPolicy}" }, { hooks });`,
    );
  await program("Delete").up();
  const { output } = await program("Retain").up();
  expect(output).toMatch("beforeCreate found Delete");
  expect(output).toMatch("beforeDelete found Retain");
  await kube.delete("StorageClass", name);
});
