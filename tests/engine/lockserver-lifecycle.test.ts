import { PROVISIONER } from "../../dev/node/volumes";
import { createNamespace, eventually, kube, unique } from "../support/cluster";
import { ref } from "../support/description";
import { Stack } from "../support/engine";
import { useExample } from "../support/example";
import { expectEmptyPlan, step } from "../support/lifecycle";
import { Lockserver, uidsOf } from "../support/lockserver";
import { credentialsIn, ctl } from "../support/tls";

const className = unique("fast");
let lockserver: Lockserver;
beforeAll(async () => {
  lockserver = await Lockserver.prepare({ storageClassName: ref("fast") });
});
afterAll(() => lockserver.remove());

function program(classSettings: object, settings = {}) {
  const args = { metadata: { name: className }, provisioner: PROVISIONER, volumeBindingMode: "WaitForFirstConsumer" };
  return {
    fast: { type: "StorageClass", args: { ...args, ...classSettings } },
    topo: lockserver.declare(settings),
    vitess: { type: "Dependent", args: { address: ref("topo", "address"), external: ref("topo", "external") } },
  };
}

test("a lockserver keeps its quorum and its data through growth, a roll, destroy and re-creation", async () => {
  const stack = new Stack();
  const { etcd } = lockserver;

  const created = await stack.up(program({}));
  expect(created.changes).toEqual({ fast: "create", topo: "create", vitess: "create" });
  expect(created.output).toMatch(/\d of 3 members/);
  await lockserver.expectReady();
  await lockserver.expectSize("10Gi");
  expect((await lockserver.budget()).spec).toMatchObject({ maxUnavailable: 1 });
  expect(stack.outputs("topo")).toMatchObject({
    address: lockserver.address,
    claimNames: ["data-topo-0", "data-topo-1", "data-topo-2"],
    external: { implementation: "etcd2", address: lockserver.address, rootPath: expect.stringMatching(/^\/vitess\//) },
  });
  expect((await etcd.members()).map(({ name }) => name).sort()).toEqual(lockserver.podNames);
  await etcd.put("keyspace", "commerce");
  await expectEmptyPlan(stack);

  // One `up` makes the class expandable and grows the volumes, while a client holds a lock.
  const before = await lockserver.identity();
  const holder = await etcd.lock("reparent");
  await eventually(() => expect(holder.isHeld).toBe(true));
  const waiter = await etcd.lock("reparent");
  const expandable = { allowVolumeExpansion: true };
  try {
    const changes = { fast: "update", topo: "update" };
    const { preview } = await step(stack, program(expandable, { size: "20Gi" }), changes, async () => {
      await lockserver.expectSize("20Gi");
      expect(await lockserver.identity()).toEqual(before);
      expect(await etcd.get("keyspace")).toBe("commerce");
    });
    expect(preview.warnings("topo")).not.toMatch(/allowVolumeExpansion/);
    expect([holder.isHeld, waiter.isHeld]).toEqual([true, false]);
    await holder.release();
    await eventually(() => expect(waiter.isHeld).toBe(true));
  } finally {
    await Promise.all([holder.release(), waiter.release()]);
  }

  const rolled = program(expandable, { size: "20Gi", extraFlags: { "snapshot-count": "5000" } });
  const members = await lockserver.watch();
  await step(stack, rolled, { topo: "update" }, async () => {
    const { fewestReady, deleted } = members.stop();
    expect(fewestReady).toBe(2);
    expect(deleted.sort()).toEqual(lockserver.podNames);
    await lockserver.expectReady();
    for (const pod of await lockserver.pods()) expect(pod.spec.containers[0].args).toContain("--snapshot-count=5000");
    expect(await etcd.get("keyspace")).toBe("commerce");
  });

  await stack.destroy();
  expect(await lockserver.inventory()).toEqual(lockserver.claimNames.map((name) => `PersistentVolumeClaim/${name}`));
  expect(await kube.find("StorageClass", className)).toBeUndefined();

  await stack.up(rolled);
  expect(uidsOf(await lockserver.claims())).toEqual(before.claims);
  expect(await etcd.get("keyspace")).toBe("commerce");
  await expectEmptyPlan(stack);
});

test("the example runs, and exports what a VitessCluster needs", async () => {
  const [namespace, stack] = [await createNamespace(), new Stack()];
  useExample(stack, "lockserver", { provisioner: PROVISIONER, namespace });
  await stack.up();
  const lockserver = Object.assign(new Lockserver(namespace, {}), { name: "global" });
  const { external, clientSecretName } = stack.outputs("global");
  expect(external.address).toBe(lockserver.address);
  const members = await ctl(lockserver, await credentialsIn(lockserver, clientSecretName), "member", "list");
  expect(members.split("\n")).toHaveLength(3);
  await kube.delete("StatefulSet", "global", namespace);
  await kube.delete("StorageClass", "topology-disks");
});
