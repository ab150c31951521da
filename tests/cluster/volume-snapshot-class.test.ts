// Only this file installs the snapshot class's CRD, so its first test meets a cluster without it.
import { cli } from "../support/cli";
import { kube, unique } from "../support/cluster";
import { definitionOf, installDefinition } from "../support/definitions";
import { Driver } from "../support/driver";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { modelOf } from "../support/previews";
import { EARLIER_PREVIEW, holderOf } from "../support/roles";

const KIND = "VolumeSnapshotClass";
const DEFAULT = "snapshot.storage.kubernetes.io/is-default-class";

const snapshotClass = (driver: string, args = {}) => ({
  type: KIND,
  args: { driver, deletionPolicy: "Delete", ...args },
});
const live = (name: string): Promise<any> => kube.get(KIND, name);

/** Runs a printed module, and gives it as a program. */
function programOf(module: string) {
  const program = {};
  const types = /import \{ (.*) \} from "pulumi-kube-storage"/.exec(module)[1].split(", ");
  const recorder = (type: string) =>
    function record(name, args) {
      program[`${type} ${name}`] = { type, args: { ...args, metadata: { ...args.metadata, name } } };
    };
  new Function(...types, module.replace(/^import .*$|^export /gm, ""))(...types.map(recorder));
  return program;
}

let env: { KUBECONFIG: string };
let importer: { KUBECONFIG: string };
beforeAll(async () => {
  [env, importer] = await Promise.all([holderOf(["classes"]), holderOf(["preview"])]);
});

test("a missing CRD warns at preview, and fails the update and import with what to install", async () => {
  const stack = new Driver({ env });
  const advice = /snapshot.storage.k8s.io\/v1, which the cluster does not serve. Install .*external-snapshotter/;
  expect((await stack.preview({ daily: snapshotClass("a") })).warnings()).toMatch(advice);
  expect(await failure(stack, "up")).toMatch(advice);
  expect(stack.entries).toEqual([]);
  expect(await cli(["import", "--kind", KIND], "", importer)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(advice),
  });
});

describe("with the CRD", () => {
  beforeAll(() => installDefinition(kube, definitionOf(KIND)));

  test("every field is patched both ways, and drift is seen and mended", async () => {
    const [name, stack] = [unique("daily"), new Driver({ env })];
    await stack.up({ [name]: snapshotClass("a") });
    const { uid } = (await live(name)).metadata;
    const isLive = (fields: object, isDefault?: string) => async () => {
      const { metadata, apiVersion: _version, kind: _kind, ...settings } = await live(name);
      expect([metadata.uid, metadata.annotations[DEFAULT], settings]).toEqual([uid, isDefault, fields]);
    };
    const edited = { driver: name, deletionPolicy: "Retain", parameters: { fast: "true" } };
    const program = { [name]: snapshotClass(name, { ...edited, parameters: { fast: true }, isDefault: true }) };
    expect((await stack.preview(program, { env: await holderOf([EARLIER_PREVIEW]) })).changes).toEqual({
      [name]: "update",
    });
    const { preview } = await step(stack, program, { [name]: "update" }, isLive(edited, "true"));
    expect(preview.warnings()).toContain("Existing snapshots keep their old deletion policy");

    await kube.patch(KIND, name, { parameters: { added: "1" }, metadata: { annotations: { [DEFAULT]: null } } });
    await step(stack, program, { [name]: "update" }, isLive(edited, "true"), { refresh: true });
    await step(stack, { [name]: snapshotClass("a") }, { [name]: "update" }, isLive(snapshotClass("a").args));
    await stack.destroy();
    expect(await kube.find(KIND, name)).toBeUndefined();
  });

  test("each driver has its own default, and a second or none is warned of", async () => {
    const [a, b, one, two] = ["a", "b", "one", "two"].map(unique);
    const stack = new Driver({ env });
    const first = (args = {}) => ({ [one]: snapshotClass(a, { isDefault: true, ...args }) });
    const second = (driver: string) => ({ [two]: snapshotClass(driver, { isDefault: true }) });
    const warnings = async (program: any) => (await stack.preview(program)).warnings();
    const rival = `"${two}" is a second default class for the driver "${a}" beside "${one}"`;
    const none = `"${one}" stops being the default for the driver "${a}"`;
    expect(await warnings({ ...first(), ...second(a) })).toContain(rival);
    expect((await stack.up({ ...first(), ...second(b) })).warnings()).toBe("");

    expect(await warnings({ ...first(), ...second(a) })).toContain(rival);
    expect(await warnings({ ...first({ isDefault: false }), ...second(a) })).not.toContain("second default");
    expect(await warnings(first({ isDefault: undefined }))).toContain(none);
    expect(await warnings(first({ driver: "other" }))).toContain(none);
    expect(await warnings(first({ isDefault: false, metadata: { name: `${one}-2` } }))).toContain(none);
    expect(await warnings(first({ metadata: { name: `${one}-2` } }))).toBe("");
    const contradicted = first({ metadata: { annotations: { [DEFAULT]: "false" } } });
    expect(await failure(stack, "preview", contradicted)).toContain("is at odds with isDefault");

    expect((await modelOf(JSON.parse((await stack.preview(first())).stdout))).resources).toMatchObject([
      {
        type: KIND,
        name: two,
        action: "delete",
        notes: expect.arrayContaining([expect.stringMatching(/driver's default/)]),
      },
    ]);
    expect((await stack.destroy()).warnings()).toContain(`"${b}", which has no default class left`);
  });

  test("import prints the same module from the cluster and from manifests, and it adopts every kind", async () => {
    const name = unique("gold");
    const metadata = { name, labels: { set: name } };
    const objects: any[] = [
      { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata, provisioner: name },
      {
        apiVersion: "storage.k8s.io/v1",
        kind: "VolumeAttributesClass",
        metadata,
        driverName: name,
        parameters: { a: "1" },
      },
      {
        apiVersion: "snapshot.storage.k8s.io/v1",
        kind: KIND,
        metadata: { ...metadata, annotations: { [DEFAULT]: "true" } },
        driver: name,
        deletionPolicy: "Retain",
      },
    ];
    const uids = (all: any[]) => all.map((object) => object.metadata.uid);
    const made = await Promise.all(objects.map((object) => kube.create(object.kind, object)));
    const group = { ...objects[2], apiVersion: "groupsnapshot.storage.k8s.io/v1", kind: "VolumeGroupSnapshotClass" };
    const manifests = [...objects, group].map((object) => JSON.stringify(object)).join("\n---\n");
    const { code, stdout } = await cli(["import", "--kind=all", "-l", `set=${name}`], "", importer);
    expect(code).toBe(0);
    expect(await cli(["import", "--kind=all", "-f-"], manifests)).toMatchObject({ code, stdout });
    expect(await cli(["import", "-f-"], manifests)).toMatchObject({ code, stdout });
    const usual = await cli(["import", name], "", importer);
    expect(Object.keys(programOf(usual.stdout))).toEqual([`StorageClass ${name}`]);

    const program = programOf(stdout);
    expect(program[`${KIND} ${name}`].args.isDefault).toBe(true);
    const stack = new Driver();
    expect((await stack.up(program)).warnings()).toBe("");
    expect(stack.entries).toHaveLength(3);
    expect(uids(await Promise.all(objects.map(({ kind }) => kube.get(kind, name))))).toEqual(uids(made));
    await expectEmptyPlan(stack);
    await stack.destroy();
  });
});

test("import reports a manifest that the server would refuse, and an unknown kind", async () => {
  const manifests = [
    "apiVersion: storage.k8s.io/v1beta1\nkind: VolumeAttributesClass\nmetadata: {name: bare}\ndriverName: a",
    "apiVersion: snapshot.storage.k8s.io/v1\nkind: VolumeSnapshotClas\nmetadata: {name: typo}\ndriver: a",
  ].join("\n---\n");
  const { code, stderr } = await cli(["import", "--kind=vac", "--kind=vsclass", "-f-"], manifests);
  expect(code).toBe(1);
  expect(stderr).toMatch(/<stdin>:1: VolumeAttributesClass "bare": parameters: is required/);
  expect(stderr).toMatch(/<stdin>:7: VolumeSnapshotClass "typo": kind: must be "VolumeSnapshotClass"/);
  expect((await cli(["import", "--kind=pod"])).code).toBe(64);
});
