// A cluster of its own, without controllers, that starts without the operators' CRDs.
import { Kube } from "../../dev/kube";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { eventually } from "../support/cluster";
import { definitionOf, installDefinition, specSchemaOf } from "../support/definitions";
import { Driver } from "../support/driver";
import { createFolderClass } from "../support/etcd";
import { timeOut } from "../support/interruptions";
import { failure } from "../support/lifecycle";
import { EtcdIo, Vitess } from "../support/operators";

let sandbox: Sandbox;
let kube: Kube;
let site: { namespace: string; storageClassName: string };

beforeAll(async () => {
  sandbox = await startSandbox();
  kube = new Kube(sandbox.kubeconfig);
  site = { namespace: "default", storageClassName: await createFolderClass({}, kube) };
});
afterAll(async () => {
  kube.close();
  await sandbox.stop();
});

describe.each([
  ["VitessLockserver", Vitess, "EtcdLockserver", "etcdlockservers.planetscale.com", "volume"],
  ["EtcdCluster", EtcdIo, "EtcdCluster", "etcdclusters.operator.etcd.io", "storage"],
] as const)("%s", (_type, Subject, kind, crd, storage) => {
  test("a missing CRD is a warning at preview, since the program may install it, and an error in the update", async () => {
    const stack = new Driver({ sandbox });
    const program = { etcd: new Subject(site).declare() };
    expect((await stack.preview(program)).warnings()).toContain(`needs the CRD ${crd}`);
    expect(await failure(stack, "up")).toMatch(/which the cluster lacks\. Install the .* operator first/);
    expect(stack.entries).toEqual([]);
  });

  describe("with its CRD", () => {
    beforeAll(() => installDefinition(kube, definitionOf(kind)));

    test.each([
      [undefined, "names no StorageClass and the cluster has no default"],
      ["absent", 'asks for the StorageClass "absent", which does not exist'],
    ])("the class %s is refused before anything is created", async (storageClassName, message) => {
      const program = { etcd: new Subject(site).declare({ [storage]: { storageClassName } }) };
      const errors = await failure(new Driver({ sandbox }), "up", program);
      expect(errors).toContain(message);
      expect(errors).toContain(site.storageClassName);
      expect(await kube.list(kind)).toEqual([]);
    });

    test("a stored spec that no operator answers is a failure, which destroy cleans up", async () => {
      const stack = new Driver({ sandbox });
      const program = { etcd: new Subject(site).declare() };
      const isStored = async () => expect(await kube.list(kind)).toHaveLength(1);
      expect(await timeOut(stack, program, isStored)).toMatch(/no operator answers.*the namespace default/);
      expect((await stack.preview(program, { refresh: true })).changes).toEqual({ etcd: "update" });
      await stack.destroy();
      expect(await kube.list(kind)).toEqual([]);
    });
  });
});

test("podTemplate.spec is refused at preview where the CRD is that of v0.2.0, which lacks it", async () => {
  const { spec, metadata } = definitionOf("EtcdCluster");
  delete specSchemaOf({ spec }).properties.podTemplate.properties.spec;
  await installDefinition(kube, { spec, metadata });
  await kube.patch("CustomResourceDefinition", metadata.name, { spec });
  const program = { etcd: new EtcdIo(site).declare({ podTemplate: { spec: { nodeSelector: { disk: "ssd" } } } }) };
  await eventually(async () => {
    expect(await failure(new Driver({ sandbox }), "preview", program)).toMatch(/unknown field.*podTemplate\.spec/);
  });
});
