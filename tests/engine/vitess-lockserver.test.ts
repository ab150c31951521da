import { PROVISIONER } from "../../dev/node/volumes";
import { cli } from "../support/cli";
import { kube } from "../support/cluster";
import { Stack } from "../support/engine";
import { Etcd } from "../support/etcd";
import { useExample } from "../support/example";
import { expectEmptyPlan } from "../support/lifecycle";
import { type OperatorSite, startOperators, Vitess } from "../support/operators";

let site: OperatorSite;
beforeAll(async () => {
  site = await startOperators({ kinds: ["EtcdLockserver"] });
});
afterAll(() => site.stop());

test.concurrent("a spec copied from a VitessCluster gets its 20Gi, grows, rolls, and outlives destroy", async () => {
  const [topo, stack] = [new Vitess(site), new Stack()];
  const declare = (more = {}) => ({
    topo: topo.declare({
      createClientService: true,
      createPDB: true,
      createPeerService: true,
      volume: { accessModes: ["ReadWriteOnce"], dataSource: null },
      image: "quay.io/coreos/etcd:v3.5.17",
      resources: { limits: { memory: "256Mi" }, requests: { cpu: "100m", memory: "256Mi" } },
      ...more,
    }),
  });
  expect((await stack.up(declare())).changes).toEqual({ topo: "create" });
  expect(await topo.sizes()).toEqual(["20Gi", "20Gi", "20Gi"]);
  const etcd = new Etcd(stack.outputs("topo").address);
  await etcd.put("key", "kept");
  const { claims } = await topo.identity();

  const changed = declare({ size: "30Gi", extraFlags: { "snapshot-count": 5000 } });
  const preview = await stack.preview(changed);
  expect(preview.changes).toEqual({ topo: "update" });
  expect((await cli(["report", "--format=text"], preview.stdout)).stdout).toMatch(/VitessLockserver.*20Gi.*30Gi/s);
  const watch = await topo.watch();
  await stack.up();
  expect(watch.stop()).toEqual({ fewestReady: 2, deleted: topo.memberNames.toReversed() });
  expect(await topo.sizes()).toEqual(["30Gi", "30Gi", "30Gi"]);
  await expectEmptyPlan(stack);

  await stack.destroy();
  expect([await topo.object(), await topo.identity()]).toEqual([undefined, { pods: [], claims }]);
  for (const { metadata } of await topo.claims()) {
    expect([metadata.ownerReferences, metadata.deletionTimestamp]).toEqual([undefined, undefined]);
  }
  await stack.up();
  expect(await etcd.get("key")).toBe("kept");
  await topo.remove();
});

test.concurrent("the example runs, and exports what a VitessCluster needs", async () => {
  const [global, stack] = [new Vitess(site, "global"), new Stack()];
  useExample(stack, "vitess", { provisioner: PROVISIONER, namespace: site.namespace });
  await stack.up();
  const { external } = stack.outputs("global");
  expect(external).toMatchObject({ implementation: "etcd2", rootPath: "/vitess/global/global" });
  expect(await new Etcd(external.address).members()).toHaveLength(3);
  expect(await global.sizes()).toEqual(["20Gi", "20Gi", "20Gi"]);
  await global.remove();
  await kube.delete("StorageClass", "lockserver-disks");
});
