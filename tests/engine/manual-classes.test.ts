import { Kube } from "../../dev/kube";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { root } from "../../dev/sandbox/root";
import { followPage } from "../manual/walker";
import { eventually } from "../support/cluster";
import { meaning } from "../support/storage-class";

// These pages list all classes and set the default, so the cluster is their own.
let sandbox: Sandbox;
let kube: Kube;
beforeAll(async () => {
  sandbox = await startSandbox();
  kube = new Kube(sandbox.kubeconfig);
});
afterEach(async () => {
  for (const { metadata } of await kube.list("StorageClass")) await kube.delete("StorageClass", metadata.name);
});
afterAll(() => sandbox.stop());

const GP2 = {
  metadata: { name: "gp2", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
  provisioner: "kubernetes.io/aws-ebs",
  parameters: { type: "gp2" },
  volumeBindingMode: "WaitForFirstConsumer",
};

test("the tutorial creates, updates, replaces, repairs and deletes its class", async () => {
  const uids: string[] = [];
  const leaves = (fields: object) => async (follow: () => Promise<void>) => {
    await follow();
    const live = await kube.get("StorageClass", "tutorial");
    expect(live).toMatchObject(fields);
    uids.push(live.metadata.uid);
  };
  await followPage("docs/guides/tutorial.md", {
    sandbox,
    sections: {
      "Create the class": leaves({ provisioner: "example.com/disk", reclaimPolicy: "Delete" }),
      "Change it in place": leaves({ allowVolumeExpansion: true }),
      "Replace it": leaves({ reclaimPolicy: "Retain" }),
      "Repair drift": leaves({ allowVolumeExpansion: true }),
    },
  });
  expect(uids.map((uid) => uids.indexOf(uid))).toEqual([0, 0, 2, 2]);
  expect(await kube.list("StorageClass")).toEqual([]);
});

test("taking over classes keeps their UIDs and their settings", async () => {
  const keepsAll = async (follow: () => Promise<void>) => {
    const before = await kube.list("StorageClass");
    await follow();
    const after = await kube.list("StorageClass");
    const essence = (item) => [item.metadata.uid, meaning(item)];
    expect(after.map(essence)).toEqual(before.map(essence));
    for (const { metadata } of after)
      expect(metadata.annotations["pulumi-kube-storage/stack"]).toBe("organization/shop/prod");
  };
  await kube.create("StorageClass", GP2);
  await kube.create("StorageClass", {
    metadata: { name: "shared", annotations: { "meta.helm.sh/release-name": "efs" } },
    provisioner: "efs.csi.aws.com",
    mountOptions: ["tls"],
  });
  const project = await followPage("docs/guides/taking-over-classes.md", {
    sandbox,
    sections: {
      "Adopt the classes": keepsAll,
      "If the program and the class differ": async (follow) => {
        await kube.create("StorageClass", { metadata: { name: "archive" }, provisioner: "ebs.csi.aws.com" });
        await keepsAll(follow);
      },
    },
  });
  await project.expectEmptyPlan();
});

test("moving the default class leaves one default, and the old class in place", async () => {
  const { metadata } = await kube.create("StorageClass", GP2);
  const project = await followPage("docs/guides/moving-the-default-class.md", { sandbox, sections: {} });
  const defaults = (await kube.list("StorageClass")).filter((item) => meaning(item).isDefault);
  expect(defaults.map((item) => item.metadata.name)).toEqual(["gp3"]);
  expect((await kube.get("StorageClass", "gp2")).metadata.uid).toBe(metadata.uid);
  await project.expectEmptyPlan();
});

test("the commands that bind the roles give etcd's rights in one namespace, and those on volumes everywhere", async () => {
  await kube.create("Namespace", { metadata: { name: "backend" } });
  const project = await followPage("docs/reference/permissions.md", {
    sandbox,
    sections: {
      "": async (follow, project) => {
        await project.run(`ln -s "${root}/examples"`);
        await follow();
      },
    },
  });
  const mayDeploy = "kubectl auth can-i create statefulsets --as system:serviceaccount:ci:deployer";
  await eventually(() => project.run(`${mayDeploy} -n backend`));
  await project.run(`${mayDeploy} -n default`, "1");
  for (const verb of ["list", "patch"])
    await eventually(() => project.run(`kubectl auth can-i ${verb} pv --as system:serviceaccount:ci:deployer`));
});
