import { Kube } from "../../dev/kube";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { eventually } from "../support/cluster";
import { Driver } from "../support/driver";
import { expectEmptyPlan, step } from "../support/lifecycle";
import { BETA_DEFAULT_CLASS, createClass, DEFAULT_CLASS, meaning, storageClass } from "../support/storage-class";

let sandbox: Sandbox;
let kube: Kube;
let stack: Driver;

beforeAll(async () => {
  sandbox = await startSandbox();
  kube = new Kube(sandbox.kubeconfig);
});
afterAll(() => sandbox.stop());
beforeEach(async () => {
  await kube.request("DELETE", "/apis/storage.k8s.io/v1/storageclasses");
  stack = new Driver({ sandbox });
});

const annotated = (key: string, value = "true") => ({ metadata: { annotations: { [key]: value } } });
const gp3 = (args: any = {}) => ({ gp3: storageClass(args) });
const defaultsAre =
  (...names: string[]) =>
  async () => {
    const defaults = (await kube.list("StorageClass")).filter((item) => meaning(item).isDefault);
    expect(defaults.map((item) => item.metadata?.name)).toEqual(names);
  };

test("the only default class causes no warning, and the server gives it to claims", async () => {
  const { preview } = await step(stack, gp3({ isDefault: true }), { gp3: "create" }, defaultsAre("gp3"));
  expect(preview.warnings()).toBe("");
  const claim = {
    metadata: { name: "data" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  };
  const path = "/api/v1/namespaces/default/persistentvolumeclaims?dryRun=All";
  await eventually(async () =>
    expect((await kube.request<any>("POST", path, claim)).spec.storageClassName).toBe("gp3"),
  );
});

test.each([
  ["isDefault", { isDefault: true }],
  ["the annotation", annotated(DEFAULT_CLASS)],
  ["the beta annotation", annotated(BETA_DEFAULT_CLASS)],
])("a second default by %s warns, and names both and the winner", async (_how, args) => {
  await createClass(kube, "standard", annotated(DEFAULT_CLASS));
  expect((await stack.preview(gp3(args))).warnings("gp3")).toMatch(
    /"gp3" is a second default class beside "standard".*which is "gp3"/,
  );
});

test("two new defaults in one program warn", async () => {
  const both = { gp2: storageClass({ isDefault: true }), ...gp3({ isDefault: true }) };
  expect((await stack.preview(both)).warnings("gp3")).toMatch('beside "gp2"');
});

test("the default moves from an adopted gp2 to gp3 in one up", async () => {
  await createClass(kube, "gp2", annotated(BETA_DEFAULT_CLASS));
  const program = { gp2: storageClass({ adopt: true, isDefault: false }), ...gp3({ isDefault: true }) };
  const { preview } = await step(stack, program, { gp2: "create", gp3: "create" }, defaultsAre("gp3"));
  expect(preview.warnings("gp3")).toBe("");
});

test.each([
  ["isDefault: false", { isDefault: true }, { isDefault: false }],
  ["removing isDefault", { isDefault: true }, {}],
  ["removing the annotation", annotated(DEFAULT_CLASS), {}],
])("demoting the last default by %s warns", async (_how, before, after) => {
  await stack.up(gp3(before));
  const { preview } = await step(stack, gp3(after), { gp3: "update" }, defaultsAre());
  expect(preview.warnings("gp3")).toMatch("leaves no default class");
});

test("deleting the last default warns, also when another default goes with it", async () => {
  await stack.up(gp3({ isDefault: true }));
  expect((await stack.up({})).warnings("gp3")).toMatch("no default class is left");
  await stack.up({ gp2: storageClass({ isDefault: true }), ...gp3({ isDefault: true }), slow: storageClass() });
  expect((await stack.destroy()).warnings()).toMatch("no default class is left");
});

test("renaming the default class does not count the old name as a second default", async () => {
  await stack.up(gp3({ isDefault: true }));
  const renamed = gp3({ isDefault: true, metadata: { name: "fast" } });
  const { preview, up } = await step(stack, renamed, { gp3: "replace" }, defaultsAre("fast"));
  expect(preview.warnings() + up.warnings()).not.toMatch("default class");
});

test("renaming the last default class to one that is no default warns at preview", async () => {
  await stack.up(gp3({ isDefault: true }));
  expect((await stack.preview(gp3({ metadata: { name: "fast" } }))).warnings("gp3")).toMatch("no default class");
});

test("without isDefault, a default that somebody else set is no drift and survives a replace", async () => {
  await stack.up(gp3());
  await kube.patch("StorageClass", "gp3", annotated(DEFAULT_CLASS));
  await expectEmptyPlan(stack);
  await step(stack, gp3({ reclaimPolicy: "Retain" }), { gp3: "replace" }, defaultsAre("gp3"));
});

test.each([DEFAULT_CLASS, BETA_DEFAULT_CLASS])("isDefault: false takes back %s", async (key) => {
  await stack.up(gp3({ isDefault: false }));
  await kube.patch("StorageClass", "gp3", annotated(key));
  await step(stack, gp3({ isDefault: false }), { gp3: "update" }, defaultsAre(), { refresh: true });
});

test("the class stays the default when the annotation gives way to isDefault, and back", async () => {
  await stack.up(gp3(annotated(DEFAULT_CLASS)));
  await step(stack, gp3({ isDefault: true }), { gp3: "update" }, defaultsAre("gp3"));
  await step(stack, gp3(annotated(DEFAULT_CLASS)), { gp3: "update" }, defaultsAre("gp3"));
});
