// A default class and zones would disturb other tests, so this file has an API server of its own. No pod runs on it.
import { Kube } from "../../dev/kube";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { Driver } from "../support/driver";
import { createFolderClass } from "../support/etcd";
import { expectEmptyPlan, failure } from "../support/lifecycle";

let sandbox: Sandbox;
let kube: Kube;
beforeAll(async () => {
  sandbox = await startSandbox();
  kube = new Kube(sandbox.kubeconfig);
});
afterAll(() => sandbox.stop());

function lockserver(storageClassName?: string | null) {
  const dataVolumeClaimTemplate = { storageClassName, resources: { requests: { storage: "10Gi" } } };
  const resources = { requests: { cpu: "10m" } };
  return { type: "EtcdLockserver", args: { dataVolumeClaimTemplate, resources, waitForReady: false } };
}

test("a null class is the cluster's default, as an omitted one is, and an empty one is not", async () => {
  const stack = new Driver({ sandbox });
  const standard = { type: "StorageClass", args: { provisioner: "example.com/disk", isDefault: true } };
  const program = (name?: string | null) => ({ standard, nulled: lockserver(name), empty: lockserver("") });
  expect((await stack.preview(program(null))).warnings("nulled")).toBe("");
  await stack.up();

  const classOf = async (claim: string) =>
    (await kube.get("PersistentVolumeClaim", claim, "default")).spec?.storageClassName;
  expect([await classOf("data-nulled-0"), await classOf("data-empty-0")]).toEqual(["standard", ""]);
  await expectEmptyPlan(stack);
  expect((await stack.preview(program(undefined))).changes).toEqual({});
  expect(await failure(stack, "preview", program(""))).toMatch(/asks for "", but the claim .* has "standard"/);
  expect((await stack.preview(program("standard"))).changes).toEqual({ nulled: "update" });
});

test("Immediate binding gets a warning only on a cluster with several zones", async () => {
  const immediate = await createFolderClass({ volumeBindingMode: "Immediate" }, kube);
  const program = { early: lockserver(immediate), late: lockserver(await createFolderClass({}, kube)) };
  const addNode = (zone: string) =>
    kube.create("Node", { metadata: { name: zone, labels: { "topology.kubernetes.io/zone": zone } } });

  await addNode("east-a");
  expect((await new Driver({ sandbox }).preview(program)).warnings()).toBe("");
  await addNode("east-b");
  const preview = await new Driver({ sandbox }).preview(program);
  expect(preview.warnings("early")).toMatch(/Immediate binding.*east-a and east-b.*WaitForFirstConsumer/);
  expect(preview.warnings("late")).toBe("");
});
