import { STORAGE_CLASS } from "../../provider/classes/storage-class/fields";
import { kube, sandbox, unique } from "../support/cluster";
import { unknown } from "../support/description";
import { Driver } from "../support/driver";
import { failure, step } from "../support/lifecycle";
import { EARLIER_PREVIEW, holderOf, without } from "../support/roles";
import { createClass, expectLive, PROVISIONER, storageClass, zones } from "../support/storage-class";

const CLASSES = "/apis/storage.k8s.io/v1/storageclasses";
let name: string;
let stack: Driver;
const program = (args: any = {}) => ({ sc: storageClass({ ...args, metadata: { name, ...args.metadata } }) });
const warnings = async (args: any) => (await stack.preview(program(args))).warnings("sc");

beforeEach(() => {
  name = unique("class");
  stack = new Driver();
});

describe("the field table agrees with the API server", () => {
  const samples = {
    provisioner: "example.com/other",
    parameters: { type: "gp3" },
    reclaimPolicy: "Retain",
    volumeBindingMode: "WaitForFirstConsumer",
    allowVolumeExpansion: true,
    mountOptions: ["noatime"],
    allowedTopologies: [zones("a")],
    "metadata.labels": { a: "b" },
    "metadata.annotations": { a: "b" },
  };

  test("on which fields there are, and which are immutable", async () => {
    const { definitions } = await kube.request<any>("GET", "/openapi/v2");
    const served = Object.keys(definitions["io.k8s.api.storage.v1.StorageClass"].properties);
    const paths = [
      ...served.filter((key) => !["apiVersion", "kind", "metadata"].includes(key)),
      "metadata.labels",
      "metadata.annotations",
    ];
    expect(paths.sort()).toEqual(Object.keys(samples).sort());

    await createClass(kube, name);
    for (const path of paths) {
      const patch = path.split(".").reduceRight((value, key) => ({ [key]: value }), samples[path]);
      const effect = await kube
        .request("PATCH", `${CLASSES}/${name}?dryRun=All`, patch, "application/merge-patch+json")
        .then(
          () => "patch",
          (error) => (error.status === 422 ? "replace" : error.message),
        );
      expect(STORAGE_CLASS.fields.find((field) => field.path === path)).toMatchObject({ path, effect });
    }
  });

  test.each([
    { provisioner: "Example.com/Disk" },
    { provisioner: "no-prefix" },
    { provisioner: "example.com/" },
    { provisioner: "a/b/c" },
    { provisioner: `example.com/${"a".repeat(64)}` },
    { parameters: { "any key!": "", constructor: "x" } },
    { parameters: { "": "x" } },
    { parameters: { a: "x".repeat(256 * 1024 - 1) } },
    { parameters: { a: "x".repeat(256 * 1024) } },
    { mountOptions: ["", "a", "a"] },
    { metadata: { name: `${"a".repeat(100)}.b` } },
    { metadata: { name: "a..b" } },
    { metadata: { name: "a_b" } },
    { metadata: { labels: { "Example.com/a": "b" } } },
    { metadata: { labels: { a: "b".repeat(64) } } },
    { metadata: { annotations: { "Example.com/a": "any text" } } },
    { allowedTopologies: [zones("a"), zones("a", "b")] },
    { allowedTopologies: [zones("a", "b"), zones("b", "a")] },
    { allowedTopologies: [zones("any text", "")] },
    {
      allowedTopologies: [
        { matchLabelExpressions: [...zones("a").matchLabelExpressions, ...zones("b").matchLabelExpressions] },
      ],
    },
  ])("on whether class %# is valid", async (args: any) => {
    const object = { provisioner: PROVISIONER, ...args, metadata: { name, ...args.metadata } };
    const valid = await kube.request("POST", `${CLASSES}?dryRun=All`, object).then(
      () => true,
      () => false,
    );
    // With an unknown cluster, the verdict is the provider's own.
    const { ok } = await stack.preview(program({ ...args, cluster: unknown({}) }), { mayFail: true });
    expect(ok).toBe(valid);
  });
});

test("all faults are refused at once, each with its path", async () => {
  const args = {
    provisioner: "",
    reclaimPolicy: "Keep",
    allowVolumeExpanson: true,
    metadata: { labels: { a: "b c" } },
  };
  const lines = (await failure(stack, "preview", program(args))).split("\n");
  expect(lines.map((line) => line.split(":")[0]).sort()).toEqual([
    "allowVolumeExpanson",
    "metadata.labels.a",
    "provisioner",
    "reclaimPolicy",
  ]);
  expect(lines).toContainEqual(expect.stringContaining('Did you mean "allowVolumeExpansion"?'));
});

describe("a preview says what a change means", () => {
  async function createVolumes(amount: number) {
    for (let i = 0; i < amount; i++) {
      const spec = {
        storageClassName: name,
        capacity: { storage: "1Gi" },
        accessModes: ["ReadWriteOnce"],
        csi: { driver: "example.com", volumeHandle: `${name}-${i}` },
      };
      await kube.create("PersistentVolume", { metadata: { name: `${name}-${i}` }, spec });
    }
  }

  test("why it replaces, and how many volumes keep the old reclaim policy", async () => {
    await stack.up(program());
    await createVolumes(2);
    expect(await warnings({ reclaimPolicy: "Retain" })).toMatch(
      /replaced.*reclaimPolicy \("Delete" to "Retain"\).*2 existing volumes keep the old reclaim policy/,
    );
  });

  test("which parameter forces the replace, without its value", async () => {
    await stack.up(program({ parameters: { type: "gp3" } }));
    const text = await warnings({ parameters: { type: "gp3", key: "hunter2" } });
    expect(text).toMatch("parameters.key (added)");
    expect(text).not.toMatch(/hunter2|parameters\.type/);
  });

  test("that only new volumes get a mount option", async () => {
    await stack.up(program());
    await createVolumes(1);
    expect(await warnings({ mountOptions: ["noatime"] })).toMatch(/Only new volumes.*1 existing volume keeps/);
  });

  test("that claims of a renamed class can no longer grow", async () => {
    await stack.up(program());
    expect(await warnings({ metadata: { name: unique("class") } })).toMatch("can no longer grow");
  });

  test.each([
    [{ "addonmanager.kubernetes.io/mode": "Reconcile" }, /will not last/],
    [{ "kubernetes.io/cluster-service": "true" }, /will not last/],
    [{ "addonmanager.kubernetes.io/mode": "EnsureExists" }, /creates it again/],
  ])("that the platform also manages a class labelled %j", async (labels, warning) => {
    await createClass(kube, name, { metadata: { labels } });
    await stack.up(program({ adopt: true }));
    expect(await warnings({ allowVolumeExpansion: true })).toMatch(warning);
  });

  // Kubernetes 1.20 sends no such warning.
  const onRecentServer = sandbox.kubernetes.startsWith("1.20") ? test.skip : test;
  onRecentServer("what the server warns of, once", async () => {
    const key = "failure-domain.beta.kubernetes.io/zone";
    const text = await warnings({ allowedTopologies: [{ matchLabelExpressions: [{ key, values: ["a"] }] }] });
    expect(text.split("\n")).toEqual([expect.stringMatching(/API server warns.*deprecated/)]);
  });

  test("and nothing when the change is harmless", async () => {
    expect(await warnings({})).toBe("");
    await stack.up();
    expect(await warnings({ allowVolumeExpansion: true, metadata: { labels: { a: "b" } } })).toBe("");
  });
});

describe("unknown values", () => {
  test.each([
    [{ allowVolumeExpansion: unknown(true) }, "update"],
    [{ mountOptions: ["ro", unknown("noatime")] }, "update"],
    [{ allowedTopologies: [unknown(zones("b")), zones(unknown("a"))] }, "update"],
    [{ metadata: { labels: unknown({ a: "b" }), annotations: { a: unknown("b") } } }, "update"],
    [{ isDefault: unknown(false) }, "update"],
    [{ parameters: { key: unknown("value") } }, "replace"],
    [{ reclaimPolicy: unknown("Retain") }, "replace"],
    [{ metadata: { namespace: unknown("shop") }, allowVolumeExpansion: true }, "update"],
  ])("%j plans an %s", async (args, action) => {
    const plain = JSON.parse(JSON.stringify(args), (_key, value) => value?.$unknown ?? value);
    await stack.up(program());
    await step(stack, program(args), { sc: action }, () => expectLive(kube, name, plain));
  });

  test("an unknown that turns out to be the old value replaces nothing", async () => {
    await stack.up(program());
    const same = program({ provisioner: unknown(PROVISIONER) });
    expect((await stack.preview(same)).warnings("sc")).toMatch("may be replaced");
    expect((await stack.up(same)).changes).toEqual({});
  });

  test("an unknown adopt is no error at preview", async () => {
    await createClass(kube, name);
    await step(stack, program({ adopt: unknown(true) }), { sc: "create" }, () => expectLive(kube, name));
  });
});

describe("rights", () => {
  test("read-only credentials preview a create, an update and a replace, and say what went unchecked", async () => {
    const env = await holderOf([EARLIER_PREVIEW]);
    expect((await stack.preview(program(), { env })).changes).toEqual({ sc: "create" });
    await stack.up();
    const update = await stack.preview(program({ allowVolumeExpansion: true }), { env, refresh: true });
    expect([update.changes, update.warnings()]).toEqual([{ sc: "update" }, ""]);
    const replace = await stack.preview(program({ reclaimPolicy: "Retain" }), { env, refresh: true });
    expect(replace.changes).toEqual({ sc: "replace" });
    expect(replace.warnings()).toMatch(/not tried with a dry run.*It has no existing volumes/s);

    expect(await failure(stack, "up", undefined, { env })).toMatch('lack the permission "create" on "storageclasses"');
    await expectLive(kube, name);
  });

  test.each([
    ["storageclasses", () => program({ allowVolumeExpansion: true })],
    ["persistentvolumes", () => program({ reclaimPolicy: "Retain" })],
    ["persistentvolumeclaims", () => ({})],
  ])("a change that has to list %s is refused without that right", async (plural, changed) => {
    await stack.up(program());
    const before = await kube.get("StorageClass", name);
    const env = await holderOf([without("classes", `list ${plural}`)]);
    expect(await failure(stack, "up", changed(), { env })).toMatch(`lack the permission "list" on "${plural}"`);
    expect(await kube.get("StorageClass", name)).toEqual(before);
  });
});
