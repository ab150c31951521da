// A user's unit test, with the mock that Pulumi's guide gives.
import * as pulumi from "@pulumi/pulumi";
import { EtcdCluster, EtcdLockserver, faultsOf, StorageClass, VitessLockserver } from "../../provider";

const provisioner = "example.com/disk";
const dataVolumeClaimTemplate = { resources: { requests: { storage: "1Gi" } } };
const read = (outputs: object) => new Promise((resolve) => pulumi.output(outputs).apply(resolve));

describe.each([
  ["an update", false],
  ["a preview", true],
])("under mocks of %s", (_mode, preview) => {
  const mocks = { newResource: ({ name, inputs }) => ({ id: `${name}-id`, state: inputs }), call: () => ({}) };
  beforeAll(() => pulumi.runtime.setMocks(mocks, "project", "stack", preview));
  afterEach(() => pulumi.runtime.setAllConfig({}));

  test("a class has its name and its defaults, and a secret stays one", async () => {
    const fast = new StorageClass("fast", { provisioner, parameters: { key: pulumi.secret("hush"), iops: 3000 } });
    expect(await read([fast.name, fast.reclaimPolicy, fast.parameters])).toEqual([
      "fast",
      "Delete",
      { key: "hush", iops: "3000" },
    ]);
    expect(await Promise.all([fast.parameters, fast.name].map(pulumi.isSecret<unknown>))).toEqual([true, false]);
    expect(await faultsOf(fast)).toEqual([]);
  });

  test.each([
    [EtcdLockserver, { replicas: 1, dataVolumeClaimTemplate }, "topo-client", ["data-topo-0"]],
    [VitessLockserver, { dataVolumeClaimTemplate }, "topo-client", ["topo-1", "topo-2", "topo-3"]],
    [
      EtcdCluster,
      { size: 1, version: "v3.5.21", storageSpec: { volumeSizeRequest: "1Gi" } },
      "topo",
      ["etcd-data-topo-0"],
    ],
  ])("%p has its name, address and claims", async (Resource: any, args, service, claims) => {
    const etcd = new Resource("topo", { ...args, metadata: { namespace: pulumi.output("vitess") } });
    const address = `${service}.vitess.svc:2379`;
    expect(await read([etcd.name, etcd.address, etcd.claimNames, etcd.external.address])).toEqual([
      "topo",
      address,
      claims,
      address,
    ]);
    expect(await faultsOf(etcd)).toEqual([]);
  });

  test("a lockserver has TLS unless told otherwise, and gives Vitess's settings for it", async () => {
    const settingsOf = (tls?: boolean) =>
      read({ ...new EtcdLockserver("topo", { dataVolumeClaimTemplate, tls }).vitessTls });
    expect(await settingsOf()).toEqual({
      extraVolumes: [{ name: "topo-tls", secret: { secretName: "topo-client-tls" } }],
      extraVolumeMounts: [{ name: "topo-tls", mountPath: "/etc/topo-tls", readOnly: true }],
      extraFlags: {
        topo_etcd_tls_ca: "/etc/topo-tls/ca.crt",
        topo_etcd_tls_cert: "/etc/topo-tls/tls.crt",
        topo_etcd_tls_key: "/etc/topo-tls/tls.key",
      },
    });
    // Pulumi takes an output without a value for unknown in the preview of a create.
    if (!preview) expect(await settingsOf(false)).toEqual({ extraVolumes: [], extraVolumeMounts: [], extraFlags: {} });
  });

  test("the namespace is the stack's, or else default", async () => {
    const namespace = () => read(new EtcdLockserver("topo", { dataVolumeClaimTemplate }).metadata.namespace);
    expect(await namespace()).toBe("default");
    pulumi.runtime.setAllConfig({ "kubernetes:namespace": "vitess" });
    expect(await namespace()).toBe("vitess");
  });

  test.each([
    [StorageClass, { reclaimPolicy: "Keep", name: "fast" }, ["name", "provisioner", "reclaimPolicy"]],
    [EtcdLockserver, { dataVolumeClaimTemplate, replicas: 2, replica: 3 }, ["replica", "replicas"]],
    [VitessLockserver, { dataVolumeClaimTemplate, localMemberIndex: pulumi.output(4) }, ["localMemberIndex"]],
    [EtcdCluster, { size: 1 }, ["version"]],
  ])("the faults of %p come all at once, and its name still resolves", async (Resource: any, args, paths) => {
    const resource = new Resource("bad", args);
    expect([...new Set((await faultsOf(resource)).map((fault) => fault.split(":")[0]))].sort()).toEqual(paths);
    expect(await read(resource.name)).toBe("bad");
  });

  test("faultsOf refuses another package's resource", async () => {
    await expect(faultsOf(new pulumi.ComponentResource("test:index:Group", "group"))).rejects.toThrow("setMocks");
  });
});
