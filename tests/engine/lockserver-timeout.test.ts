import { EXPANSION } from "../../dev/csi/orders";
import { kube } from "../support/cluster";
import { Stack } from "../support/engine";
import { createFolderClass } from "../support/etcd";
import { expectEmptyPlan } from "../support/lifecycle";
import { Lockserver } from "../support/lockserver";

const MISSING_IMAGE = "quay.io/coreos/missing-etcd:v3.6.11";
const impatient = { customTimeouts: { create: "15s", update: "10s" } };
const lockservers: Lockserver[] = [];
afterAll(() => Promise.all(lockservers.map((one) => one.remove())));

async function prepare(classFields: object = {}) {
  const storageClassName = await createFolderClass(classFields);
  const lockserver = await Lockserver.prepare({ storageClassName, replicas: 1, volumeRetention: "Delete" });
  lockservers.push(lockserver);
  return lockserver;
}

test("a create that times out gives the cause and stays in state, for the next up or for destroy", async () => {
  const [image, driver, node] = [
    await prepare(),
    await prepare({ provisioner: "absent.example.com" }),
    await prepare(),
  ];
  const stack = new Stack();
  const failed = await stack.up(
    {
      image: image.declare({ image: MISSING_IMAGE }, impatient),
      driver: driver.declare({}, impatient),
      node: node.declare({ nodeSelector: { disk: "nvme" } }, impatient),
    },
    { mayFail: true },
  );
  expect(failed.errors("image")).toMatch(/topo-0.*ImagePullBackOff/s);
  expect(failed.errors("driver")).toMatch(/data-topo-0.*Pending.*absent\.example\.com/s);
  expect(failed.errors("node")).toMatch(/topo-0.*didn't match/s);

  const unfinished = { image: "update", driver: "update", node: "update" };
  expect((await stack.preview(undefined, { refresh: true })).changes).toEqual(unfinished);

  const { claims } = await image.identity();
  const mended = await stack.up({ image: image.declare({ image: "quay.io/coreos/etcd:v3.6.11" }) });
  expect(mended.changes).toEqual({ image: "update", driver: "delete", node: "delete" });
  await image.expectReady();
  expect((await image.identity()).claims).toEqual(claims);
  expect([await driver.inventory(), await node.inventory()]).toEqual([[], []]);
});

test("a growth that times out gives the driver's error, and is still planned after a refresh", async () => {
  const lockserver = await prepare({ parameters: { expansion: "fail" } });
  const stack = new Stack();
  await stack.up({ topo: lockserver.declare() });
  const before = await lockserver.identity();

  const failed = await stack.up({ topo: lockserver.declare({ size: "20Gi" }, impatient) }, { mayFail: true });
  expect(failed.errors("topo")).toMatch(/data-topo-0.*out of space/s);

  const recovered = { metadata: { annotations: { [EXPANSION]: "online" } } };
  await kube.patch("PersistentVolumeClaim", "data-topo-0", recovered, lockserver.namespace);
  const finished = await stack.up({ topo: lockserver.declare({ size: "20Gi" }) }, { refresh: true });
  expect(finished.changes).toEqual({ topo: "update" });
  await lockserver.expectSize("20Gi");
  expect(await lockserver.identity()).toEqual(before);
  await expectEmptyPlan(stack);
});

test("undoing a growth that timed out keeps the volumes", async () => {
  const lockserver = await prepare({ parameters: { expansion: "stall" } });
  const stack = new Stack();
  await stack.up({ topo: lockserver.declare() });
  await lockserver.etcd.put("key", "value");
  const before = await lockserver.identity();
  expect((await stack.up({ topo: lockserver.declare({ size: "20Gi" }, impatient) }, { mayFail: true })).ok).toBe(false);

  expect((await stack.up({ topo: lockserver.declare() })).changes).toEqual({ topo: "update" });
  expect(await lockserver.identity()).toEqual(before);
  expect(await lockserver.etcd.get("key")).toBe("value");
  await expectEmptyPlan(stack);
});
