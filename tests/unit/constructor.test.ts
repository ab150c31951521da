import * as pulumi from "@pulumi/pulumi";
import {
  ClaimVolumes,
  EtcdCluster,
  EtcdLockserver,
  StatefulSetVolumes,
  StorageClass,
  VitessLockserver,
} from "../../provider";

// Under Pulumi's mocks, because a real engine needs the Kubernetes plugin for a Kubernetes provider.
const provisioner = "example.com/disk";
const registered = new Map<string, any>();
const providers = new Map<string, string | undefined>();
const settled = (resource: pulumi.Resource) => new Promise((resolve) => resource.urn.apply(resolve));

const component = (name: string, options?: pulumi.ComponentResourceOptions) =>
  new pulumi.ComponentResource("test:index:Group", name, {}, options);

async function sent(args: any, options?: pulumi.CustomResourceOptions, name = `class-${registered.size}`) {
  await settled(new StorageClass(name, { provisioner, ...args }, options));
  return registered.get(name);
}

beforeAll(() =>
  pulumi.runtime.setMocks({
    newResource: ({ name, inputs, provider }) => {
      registered.set(name, inputs);
      providers.set(name, provider);
      return { id: name, state: inputs };
    },
    call: () => ({}),
  }),
);
afterEach(() => pulumi.runtime.setAllConfig({}));

describe("a Kubernetes provider in the resource options", () => {
  const kubernetes = () => new pulumi.ProviderResource("kubernetes", "k8s");

  test.each([
    ["given", () => ({ provider: kubernetes() })],
    ["inherited from a component", () => ({ parent: component("group", { providers: [kubernetes()] }) })],
    [
      "inherited through two components",
      () => ({
        parent: component("group", { parent: component("group", { providers: { kubernetes: kubernetes() } }) }),
      }),
    ],
    [
      "inherited beside an explicit dynamic provider",
      () => ({
        parent: component("group", { providers: [kubernetes()] }),
        provider: new pulumi.ProviderResource("pulumi-nodejs", "dynamic"),
      }),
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

  test("given with cluster, it goes to the resource's children and not to the resource", async () => {
    const parent = new StorageClass("own", { provisioner, cluster: { context: "prod" } }, { provider: kubernetes() });
    await settled(new pulumi.CustomResource("kubernetes:core/v1:Namespace", "below", {}, { parent }));
    expect([providers.get("own"), providers.get("below")]).toEqual(["", expect.stringContaining("::k8s::")]);
  });

  test("another package's provider is none", async () => {
    const parent = component("group", { providers: [new pulumi.ProviderResource("aws", "aws")] });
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

test("the import option names the StatefulSet of a StatefulSetVolumes, and has at most two parts", async () => {
  await settled(new StatefulSetVolumes("grown", { storage: { data: "1Gi" } } as any, { import: "shop/db" }));
  expect(registered.get("grown").adopt).toBeUndefined();
  expect(registered.get("grown").statefulSet).toEqual({ name: "db", namespace: "shop" });
  expect(() => new StorageClass("a", { provisioner }, { import: "a/b/c" })).toThrow("NAME or NAMESPACE/NAME");
});

test("a ClaimVolumes sends its claims and its settings, and no metadata", async () => {
  const args = { claims: { namespace: "web", names: ["uploads"] }, storage: "5Gi", allowVolumeMigration: true };
  await settled(new ClaimVolumes("uploads", args));
  expect(registered.get("uploads")).toMatchObject(args);
  expect(registered.get("uploads").metadata).toBeUndefined();
});

test("the id option is refused, and points to adoption", () => {
  expect(() => new StorageClass("read", { provisioner }, { id: "gp2" })).toThrow("adopt: true");
});

test("customTimeouts reach the provider in seconds", async () => {
  const { __context } = await sent({}, { customTimeouts: { create: "1h30m", update: "1.5s", delete: "500ms" } });
  expect(__context.timeouts).toEqual({ create: 5400, update: 1.5, delete: 0.5 });
});

test("an import option that contradicts the name is refused", () => {
  expect(() => new StorageClass("a", { provisioner, metadata: { name: "a" } }, { import: "b" })).toThrow(
    "the import option and metadata.name differ",
  );
});

test("replaceWith reaches the provider, unless it is empty", async () => {
  expect((await sent({}, { replaceWith: [component("other")] })).__context.replaceWith).toBe(true);
  expect((await sent({}, { replaceWith: [] })).__context.replaceWith).toBeUndefined();
});

describe("transformations", () => {
  test.each([StorageClass, EtcdLockserver, VitessLockserver, EtcdCluster])(
    "an error in one keeps its stack, down to the caller of %p",
    (Resource: any) => {
      function failingTransformation(): never {
        throw new Error("mistake");
      }
      function declareResource() {
        return new Resource("failing", {}, { transformations: [failingTransformation] });
      }
      expect(declareResource).toThrow(
        expect.objectContaining({ stack: expect.stringMatching(/failingTransformation.*declareResource/s) }),
      );
    },
  );

  test("one can build on the default name, and add a kubeconfig and secrets that stay secret", async () => {
    const cluster = { kubeconfig: "apiVersion: v1\n" };
    const rename = ({ props, opts }) => {
      const metadata = { name: `prod-${props.metadata.name}` };
      return { props: { ...props, metadata, cluster, parameters: { key: pulumi.secret("hush") } }, opts };
    };
    const parent = component("group", { transformations: [(args) => (args.props.metadata ? rename(args) : args)] });
    const inputs = await sent({}, { parent }, "fast");
    expect(inputs.metadata.name).toBe("prod-fast");
    expect([pulumi.runtime.isRpcSecret(inputs.cluster), inputs.cluster.value]).toEqual([true, cluster]);
    expect(inputs.__context.secrets).toEqual(["parameters.key"]);
  });

  test("the children of a resource inherit the user's, and none of the package's", async () => {
    const label = ({ props, opts }) => ({ props: { ...props, metadata: { labels: { tier: "fast" } } }, opts });
    const parent = new StorageClass("parent", { provisioner }, { transformations: [label] });
    await settled(new pulumi.CustomResource("test:index:Child", "child", {}, { parent }));
    expect(registered.get("child")).toEqual({ metadata: { labels: { tier: "fast" } } });
    expect(registered.get("parent").metadata).toEqual({ name: "parent", labels: { tier: "fast" } });
  });
});

describe("the former URNs", () => {
  const TYPE = "pulumi-nodejs:dynamic/kube-storage:StorageClass";
  const urn = (name: string, parents = "") => `urn:pulumi:stack::project::${parents}${TYPE}::${name}`;

  test.each([
    ["no alias", () => ({}), undefined],
    ["a name", () => ({ aliases: [{ name: "old" }] }), [urn("old")]],
    ["a URN, as an output", () => ({ aliases: [pulumi.output(urn("old"))] }), [urn("old")]],
    [
      "a move into a component",
      () => ({ parent: component("app"), aliases: [{ parent: pulumi.rootStackResource }] }),
      [urn("app-fast")],
    ],
    [
      "a move out of a component",
      () => ({ aliases: [{ parent: component("app") }] }),
      [urn("app-fast", "test:index:Group$")],
    ],
    [
      "a parent's former name and type",
      () => ({ parent: component("app", { aliases: [{ name: "shop", type: "test:index:Old" }] }) }),
      [urn("shop-fast", "test:index:Old$")],
    ],
  ])("follow from %s", async (_what, options, urns) => {
    expect((await sent({}, options(), "app-fast")).__context.aliases).toEqual(urns);
  });
});

describe("the stack's namespace and cluster", () => {
  test.each([
    [undefined, { namespace: "vitess", cluster: "edge" }],
    [{}, { namespace: "vitess", cluster: "edge" }],
    [{ context: "own" }, { namespace: "vitess" }],
    [{ kubeconfig: "own.yaml" }, { namespace: "vitess" }],
    [Promise.resolve({ kubeconfig: "own.yaml" }), { namespace: "vitess" }],
  ])("with the cluster argument %j are %j", async (cluster, defaults) => {
    pulumi.runtime.setAllConfig({ "kubernetes:namespace": "vitess", "kubernetes:cluster": "edge" });
    expect((await sent({ cluster })).__context.defaults).toEqual(defaults);
  });
});

describe("pulumi:autonaming", () => {
  const dynamic = (naming: object) => ({ providers: { "pulumi-nodejs": naming } });
  const own = (naming: object) => dynamic({ resources: { "pulumi-nodejs:dynamic/kube-storage:StorageClass": naming } });
  async function deletesFirst(setting: object) {
    pulumi.runtime.setAllConfig({ "pulumi:autonaming": JSON.stringify(setting) });
    return (await sent({})).__context.deletesFirst;
  }

  test.each([
    [{ mode: "verbatim" }, "pulumi config set"],
    [{ mode: "disabled" }, "pulumi config set"],
    [{ pattern: "${name}-${stack}" }, "pulumi config set"],
    [{ mode: "verbatim", ...dynamic({}) }, "pulumi config set"],
    [dynamic({ mode: "disabled" }), "pulumi config set"],
    [own({ mode: "verbatim" }), "Remove the entry"],
  ])("%j deletes first, and the way out is given", async (setting, wayOut) => {
    expect(await deletesFirst(setting)).toMatch(wayOut);
  });

  test.each([
    {},
    { mode: "default" },
    { pattern: "${name}-${hex(4)}" },
    { pattern: "${uuid}" },
    { providers: { aws: { mode: "verbatim" } } },
    { mode: "verbatim", ...dynamic({ mode: "default" }) },
    { mode: "verbatim", ...own({ mode: "default" }) },
  ])("%j does not", async (setting) => {
    expect(await deletesFirst(setting)).toBeUndefined();
  });
});
