import { Kube } from "../../dev/kube";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { createAuthority } from "../../dev/sandbox/certificates";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { kube, sandbox, scratchFile, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { createClass, expectLive, storageClass, uidOf } from "../support/storage-class";

let second: Sandbox;
let secondKube: Kube;
let name: string;
let stack: Driver;
const program = (args: any = {}) => ({ sc: storageClass({ metadata: { name }, ...args }) });
const wayOut = (errors: string) => ({
  KUBE_STORAGE_FORGET_CLUSTER: /KUBE_STORAGE_FORGET_CLUSTER=(\w+)/.exec(errors)?.[1],
});

beforeAll(async () => {
  second = await startSandbox();
  secondKube = new Kube(second.kubeconfig);
});
afterAll(() => second.stop());
beforeEach(() => {
  name = unique("class");
  stack = new Driver();
});

test("one stack keeps a class of the same name in each of two clusters", async () => {
  const retained = { reclaimPolicy: "Retain" };
  const both = { ...program(), far: program({ ...retained, cluster: { kubeconfig: second.kubeconfig } }).sc };
  await step(stack, both, { sc: "create", far: "create" }, () =>
    Promise.all([expectLive(kube, name), expectLive(secondKube, name, retained)]),
  );
  await step(stack, program(), { far: "delete" }, async () => {
    await expectLive(kube, name);
    expect(await uidOf(secondKube, name)).toBeUndefined();
  });
});

describe("under a switched context", () => {
  let env: Record<string, string>;
  beforeEach(async () => {
    env = { KUBECONFIG: second.kubeconfig };
    await stack.up(program());
  });

  test.each([false, true])(
    "reads and writes are errors that name the way out (a namesake there: %s)",
    async (namesake) => {
      const theirs = namesake ? await createClass(secondKube, name) : undefined;
      const options = { env, mayFail: true };
      const results = [
        await stack.refresh(options),
        await stack.preview(program({ allowVolumeExpansion: true }), options),
        await stack.up(program({ allowVolumeExpansion: true, adopt: "force" }), options),
        await stack.up(program({ reclaimPolicy: "Retain" }), options),
        await stack.up(program({ metadata: { name: unique("class") } }), options),
        await stack.destroy(options),
      ];
      for (const result of results) expect(result.errors()).toMatch(/another cluster.*KUBE_STORAGE_FORGET_CLUSTER=/);
      expect(await secondKube.find("StorageClass", name)).toEqual(theirs);
      await expectLive(kube, name);
      expect((await stack.preview(program(), { refresh: true })).changes).toEqual({});
    },
  );

  test("a forced replace fails too, and the original stays", async () => {
    expect(await failure(stack, "up", program(), { env, replace: ["sc"] })).toMatch("another cluster");
    await expectLive(kube, name);
  });

  test("the way out forgets the old cluster's class, and up makes it in the rebuilt one", async () => {
    const forget = wayOut((await stack.refresh({ env, mayFail: true })).errors());
    expect((await stack.refresh({ env: { ...env, ...forget } })).warnings("sc")).toMatch("Forgot");
    await step(stack, program(), { sc: "create" }, () => expectLive(secondKube, name), { env });
    await expectLive(kube, name);
  });

  test("the way out forgets nothing while the cluster still answers", async () => {
    const forget = wayOut((await stack.refresh({ env, mayFail: true })).errors());
    await stack.destroy({ env: forget });
    expect(await uidOf(kube, name)).toBeUndefined();
  });
});

test("a cluster argument that leads elsewhere is refused at preview", async () => {
  await stack.up(program());
  expect(await failure(stack, "preview", program({ cluster: { kubeconfig: second.kubeconfig } }))).toMatch(
    "another cluster",
  );
});

test("a cluster whose CA bundle has changed is still the same cluster", async () => {
  const bundle = { cert: (await createAuthority()).cert + sandbox.ca.cert };
  const env = { KUBECONFIG: scratchFile(kubeconfigFor({ ...sandbox, ca: bundle }, { token: sandbox.token })) };
  await stack.up(program(), { env });
  await expectEmptyPlan(stack);
  const args = { allowVolumeExpansion: true };
  await step(stack, program(args), { sc: "update" }, () => expectLive(kube, name, args));
});

test("a cluster that is gone for good fails a destroy, until the opt-in from the error is given", async () => {
  await stack.up(program({ cluster: { kubeconfig: second.kubeconfig } }));
  await second.stop();
  const errors = (await stack.destroy({ mayFail: true })).errors();
  expect(stack.state("sc")).toBeDefined();
  await stack.destroy({ env: wayOut(errors) });
  expect(stack.state("sc")).toBeUndefined();
});
