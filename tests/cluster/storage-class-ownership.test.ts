import { kube, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { createClass, expectLive, storageClass, uidOf } from "../support/storage-class";

let name: string;
let stack: Driver;
const program = (args: any = {}, options?: any) => ({
  sc: storageClass({ ...args, metadata: { name, ...args.metadata } }, options),
});

beforeEach(() => {
  name = unique("class");
  stack = new Driver();
});

describe("a class that already exists", () => {
  test("is an error at preview that points to adoption, and up leaves it alone", async () => {
    const before = await createClass(kube, name);
    for (const command of ["preview", "up"] as const) {
      expect(await failure(stack, command, program())).toMatch(`StorageClass "${name}" already exists`);
    }
    expect(await failure(stack, "preview")).toMatch("adopt: true");
    await stack.destroy();
    expect(await kube.get("StorageClass", name)).toEqual(before);
  });

  test("is adopted with its UID; mutable differences are shown and patched, and others' labels stay", async () => {
    const metadata = { labels: { team: "infra" } };
    const before = await createClass(kube, name, {
      metadata,
      mountOptions: ["sync"],
      parameters: { encrypted: "true" },
    });
    const args = { allowVolumeExpansion: true, parameters: { encrypted: true } };

    const { preview } = await step(stack, program({ ...args, adopt: true }), { sc: "create" }, async () => {
      expect((await expectLive(kube, name, { ...args, metadata })).metadata?.uid).toBe(before.metadata?.uid);
    });

    expect(preview.warnings("sc")).toMatch(/adopted.*allowVolumeExpansion \(false to true\).*mountOptions \(removed\)/);
    expect((await stack.preview(program(args))).changes).toEqual({});
    await stack.destroy();
    expect(await uidOf(kube, name)).toBeUndefined();
  });

  test("is not changed by a preview of its adoption", async () => {
    const before = await createClass(kube, name);
    await stack.preview(program({ adopt: true, allowVolumeExpansion: true }));
    expect(await kube.get("StorageClass", name)).toEqual(before);
  });

  test.each([true, "force"])("is refused under adopt: %s when immutable fields differ, with a list", async (adopt) => {
    const before = await createClass(kube, name, {
      parameters: { type: "gp2", fsType: "ext4" },
      reclaimPolicy: "Retain",
    });
    for (const command of ["preview", "up"] as const) {
      const errors = await failure(stack, command, program({ adopt, parameters: { type: "gp2" } }));
      expect(errors).toMatch(/cannot be adopted.*parameters\.fsType.*reclaimPolicy \("Retain" to "Delete"\)/);
      expect(errors).not.toMatch("parameters.type");
    }
    expect(await kube.get("StorageClass", name)).toEqual(before);
  });
});

test("adopt: true creates a class that does not exist", async () => {
  await step(stack, program({ adopt: true }), { sc: "create" }, () => expectLive(kube, name));
});

test("a class with adopt: true is still replaced when an immutable field changes later", async () => {
  await createClass(kube, name);
  await stack.up(program({ adopt: true }));
  const args = { reclaimPolicy: "Retain" };
  await step(stack, program({ ...args, adopt: true }), { sc: "replace" }, () => expectLive(kube, name, args));
});

describe("another stack's class", () => {
  let other: Driver;
  beforeEach(async () => {
    other = new Driver();
    await other.up(program());
  });

  test.each([undefined, true])("is refused under adopt: %s, naming that stack", async (adopt) => {
    expect(await failure(stack, "preview", program({ adopt }))).toMatch(new RegExp(`${other.project}.*adopt: "force"`));
  });

  test("is taken by force, after which the first stack neither changes nor deletes it", async () => {
    const uid = await uidOf(kube, name);
    await stack.up(program({ adopt: "force" }));

    for (const change of [{ allowVolumeExpansion: true }, { reclaimPolicy: "Retain" }]) {
      expect(await failure(other, "up", program(change))).toMatch(stack.project);
    }
    await other.refresh();
    expect((await other.destroy()).warnings("sc")).toMatch(/not deleted.*taken it over/);

    expect((await expectLive(kube, name)).metadata?.uid).toBe(uid);
    await expectEmptyPlan(stack);
  });
});

test.each([false, true])("a class that somebody made anew is not deleted (refresh: %s)", async (refresh) => {
  await stack.up(program());
  await kube.delete("StorageClass", name);
  const theirs = await createClass(kube, name);
  await stack.destroy({ refresh });
  expect(await kube.get("StorageClass", name)).toEqual(theirs);
});

test("a class whose marks kubectl replace stripped is marked again, and stays ours to delete", async () => {
  await stack.up(program());
  const live = await kube.get("StorageClass", name);
  await kube.replace("StorageClass", { ...live, metadata: { ...live.metadata, annotations: {} } });

  const marked = async () =>
    expect((await kube.get("StorageClass", name)).metadata?.annotations).toEqual(live.metadata?.annotations);
  await step(stack, program(), { sc: "update" }, marked, { refresh: true });
  await stack.destroy();
  expect(await uidOf(kube, name)).toBeUndefined();
});

test("destroying a class that is already gone succeeds", async () => {
  await stack.up(program());
  await kube.delete("StorageClass", name);
  expect((await stack.destroy()).changes).toEqual({ sc: "delete" });
});

test("two resources cannot declare the same class", async () => {
  expect(await failure(stack, "preview", { ...program(), twin: program({ adopt: true }).sc })).toMatch(
    "also declared by",
  );
});

test("a renamed resource without adoption is refused, and the message names the ways out", async () => {
  await stack.up(program());
  expect(await failure(stack, "up", { renamed: program().sc })).toMatch(/alias or set adopt: true/);
  await expectLive(kube, name);
});

test("a new name that is taken is refused, and the old class stays", async () => {
  await stack.up(program());
  const taken = (await createClass(kube, unique("taken"))).metadata?.name;
  expect(await failure(stack, "up", program({ metadata: { name: taken } }))).toMatch("already exists");
  await expectLive(kube, name);
});
