import * as pulumi from "@pulumi/pulumi";
import { StorageClass } from "../../provider";

// Under Pulumi's mocks, because a real engine needs the Kubernetes plugin for a Kubernetes provider.
const provisioner = "example.com/disk";
const registered = new Map<string, any>();
const settled = (resource: pulumi.Resource) => new Promise((resolve) => resource.urn.apply(resolve));

async function sent(args: any, options?: pulumi.CustomResourceOptions) {
  const name = `class-${registered.size}`;
  await settled(new StorageClass(name, { provisioner, ...args }, options));
  return registered.get(name);
}

beforeAll(() =>
  pulumi.runtime.setMocks({
    newResource: ({ name, inputs }) => {
      registered.set(name, inputs);
      return { id: name, state: inputs };
    },
    call: () => ({}),
  }),
);
afterEach(() => pulumi.runtime.setAllConfig({}));

describe("a Kubernetes provider in the resource options", () => {
  const kubernetes = () => new pulumi.ProviderResource("kubernetes", "k8s");
  const component = (options: pulumi.ComponentResourceOptions) =>
    new pulumi.ComponentResource("test:index:Group", "group", {}, options);

  test.each([
    ["given", () => ({ provider: kubernetes() })],
    ["inherited from a component", () => ({ parent: component({ providers: [kubernetes()] }) })],
    [
      "inherited through two components",
      () => ({ parent: component({ parent: component({ providers: { kubernetes: kubernetes() } }) }) }),
    ],
    [
      "inherited from a Kubernetes resource",
      () => ({
        parent: new pulumi.CustomResource("kubernetes:core/v1:Namespace", "ns", {}, { provider: kubernetes() }),
      }),
    ],
  ])("%s is a fault, unless cluster is set", async (_how, options) => {
    for (const cluster of [undefined, {}]) {
      expect((await sent({ cluster }, options())).__context.faults).toEqual([
        expect.stringMatching(/^cluster: is required/),
      ]);
    }
    expect((await sent({ cluster: { context: "prod" } }, options())).__context.faults).toEqual([]);
  });

  test("another package's provider is none", async () => {
    const parent = component({ providers: [new pulumi.ProviderResource("aws", "aws")] });
    expect((await sent({}, { parent })).__context.faults).toEqual([]);
  });
});

describe("the cluster argument and the stack's settings", () => {
  test.each([
    [undefined, { kubeconfig: "stack.yaml", context: "stack" }],
    [{ context: "own" }, { kubeconfig: "stack.yaml", context: "own" }],
    [{ kubeconfig: "own.yaml" }, { kubeconfig: "own.yaml" }],
    [{ kubeconfig: "" }, { kubeconfig: "" }],
  ])("%j becomes %j", async (cluster, result) => {
    pulumi.runtime.setAllConfig({ "kubernetes:kubeconfig": "stack.yaml", "kubernetes:context": "stack" });
    expect((await sent({ cluster })).cluster).toEqual(result);
  });
});

test("the import option names the class and turns adoption on", async () => {
  expect(await sent({}, { import: "gp2" })).toMatchObject({ metadata: { name: "gp2" }, adopt: true });
  expect(await sent({ adopt: "force" }, { import: "gp2" })).toMatchObject({ adopt: "force" });
});

test("the id option is refused, and points to adoption", () => {
  expect(() => new StorageClass("read", { provisioner }, { id: "gp2" })).toThrow("adopt: true");
});

test("customTimeouts reach the provider in seconds", async () => {
  const { __context } = await sent({}, { customTimeouts: { create: "1h30m", update: "1.5s", delete: "500ms" } });
  expect(__context.timeouts).toEqual({ create: 5400, update: 1.5, delete: 0.5 });
});

test("the limit on stack traces is as it was afterwards, also after an error", () => {
  const limit = Error.stackTraceLimit;
  new StorageClass("plain", { provisioner });
  expect(() => new StorageClass("a", { provisioner, metadata: { name: "a" } }, { import: "b" })).toThrow(
    "the import option and metadata.name differ",
  );
  expect(Error.stackTraceLimit).toBe(limit);
});
