import { PROVISIONER } from "../../dev/node/volumes";
import { kube, unique } from "../support/cluster";
import { ref } from "../support/description";
import { Stack } from "../support/engine";
import { step } from "../support/lifecycle";
import { Lockserver, uidsOf } from "../support/lockserver";

const className = unique("fast");
let stack: Stack;
let kept: Lockserver;
let disposable: Lockserver;

function program(reclaimPolicy: string, disposableSettings = {}) {
  const args = { metadata: { name: className }, provisioner: PROVISIONER, reclaimPolicy };
  return {
    fast: { type: "StorageClass", args, options: { deleteBeforeReplace: true } },
    kept: kept.declare(),
    disposable: disposable.declare(disposableSettings),
  };
}

const both = <T>(action: (one: Lockserver) => Promise<T>) => Promise.all([kept, disposable].map(action));

beforeAll(async () => {
  kept = await Lockserver.prepare({ storageClassName: ref("fast"), replicas: 1 });
  disposable = await Lockserver.prepare({ storageClassName: ref("fast"), replicas: 1, volumeRetention: "Delete" });
  stack = new Stack();
  await stack.up(program("Delete"));
  await both((one) => one.etcd.put("key", "value"));
});
afterAll(() => both((one) => one.remove()));

test("replacing the StorageClass touches no lockserver, under either retention", async () => {
  const before = await both((one) => one.identity());
  await step(stack, program("Retain"), { fast: "replace" }, async () => {
    expect((await kube.get("StorageClass", className)).reclaimPolicy).toBe("Retain");
    expect(await both((one) => one.identity())).toEqual(before);
    expect(await both((one) => one.etcd.get("key"))).toEqual(["value", "value"]);
  });
});

test("a forced replace leaves a lockserver that keeps its volumes running, with its data", async () => {
  const { claims } = await kept.identity();
  expect((await stack.up(undefined, { replace: ["kept"] })).changes).toEqual({ kept: "replace" });
  await kept.expectReady();
  expect(uidsOf(await kept.claims())).toEqual(claims);
  expect(await kept.etcd.get("key")).toBe("value");
});

test("a smaller volume is a replace that warns, and starts an empty etcd", async () => {
  const { claims } = await disposable.identity();
  const { preview } = await step(stack, program("Retain", { size: "5Gi" }), { disposable: "replace" }, async () => {
    await disposable.expectSize("5Gi");
    expect(uidsOf(await disposable.claims())).not.toEqual(claims);
    expect(await disposable.etcd.get("key")).toBe("");
  });
  expect(preview.warnings("disposable")).toMatch(/data/);
});

test("destroy deletes the claims only where volumeRetention says so", async () => {
  await stack.destroy();
  expect(await both((one) => one.inventory())).toEqual([["PersistentVolumeClaim/data-topo-0"], []]);
});
