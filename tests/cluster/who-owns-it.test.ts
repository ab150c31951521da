// A resource knows its own objects, through renames and flags, and tells them from everybody else's.
import { scenarioFor } from "../faults/etcd-site";
import { ETCD_CLUSTER, ETCD_LOCKSERVER, SUBJECTS } from "../faults/etcd-subjects";
import { eventually, kube, unique } from "../support/cluster";
import type { Declaration } from "../support/description";
import { Driver } from "../support/driver";
import { reportOf } from "../support/gate";
import { kill, writeOf } from "../support/interruptions";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { createClass, expectLive, storageClass, uidOf } from "../support/storage-class";

const DELETE = { volumeRetention: "Delete" };

describe("two backends that each have a stack of one name", () => {
  const ANOTHER_BACKEND = /another backend.*adopt: "force"/s;
  const namesakeOf = ({ project }: Driver) => new Driver({ project, env: { PULUMI_BACKEND_URL: "file:///elsewhere" } });

  test.concurrent("StorageClass: the second is refused, until it takes the class by force", async () => {
    const [first, name] = [new Driver(), unique("class")];
    const second = namesakeOf(first);
    await first.up({ [name]: storageClass() });
    const uid = await uidOf(kube, name);
    for (const adopt of [undefined, true])
      for (const command of ["preview", "up"] as const)
        expect(await failure(second, command, { [name]: storageClass({ adopt }) })).toMatch(ANOTHER_BACKEND);
    await second.destroy();
    await expectEmptyPlan(first);

    await second.up({ [name]: storageClass({ adopt: "force" }) });
    await first.destroy();
    expect(await uidOf(kube, name)).toBe(uid);
  });

  scenarioFor(SUBJECTS, "the second is refused the etcd, and the claims that it leaves", async ({ site, stack }) => {
    const second = namesakeOf(stack);
    const before = await site.start(stack);
    for (const command of ["preview", "up"] as const)
      expect(await failure(second, command, site.program(DELETE))).toMatch(ANOTHER_BACKEND);
    await second.destroy();
    await site.expectUntouched(before);

    await stack.destroy();
    expect(await failure(second, "up", site.program(DELETE))).toMatch(ANOTHER_BACKEND);
    await site.expectOnly(before.claims);
  });

  scenarioFor([ETCD_LOCKSERVER], "a killed create resumes in its own backend only", async ({ site, stack }) => {
    await kill(stack, site.program(), writeOf("POST", site.path));
    const { uid } = (await site.main()).metadata;
    expect(await failure(namesakeOf(stack), "preview", site.program())).toMatch(ANOTHER_BACKEND);
    await stack.up(site.program());
    expect((await site.main()).metadata.uid).toBe(uid);
    await expectEmptyPlan(stack);
  });
});

describe("--replace opens no way around a guard", () => {
  const replace = ["etcd"];

  scenarioFor(SUBJECTS, "a new name together with Retain keeps the old claims", async ({ site, stack }) => {
    const { claims } = await site.start(stack, DELETE);
    const moved = site.program({ metadata: { name: "other" }, waitForReady: false });
    expect(await failure(stack, "up", moved)).toMatch(/Retain/);

    const preview = await stack.preview(moved, { replace });
    expect((await stack.up(moved, { replace })).changes).toEqual({ etcd: "replace" });
    await site.expectKept(claims);
    const kept = (await site.claims()).filter(({ metadata }) => claims.includes(metadata.uid));
    expect(kept.flatMap(({ metadata }) => metadata.ownerReferences ?? [])).toEqual([]);
    expect(await reportOf(preview)).toMatchObject({ losesData: false });
  });

  scenarioFor(
    [ETCD_LOCKSERVER, ETCD_CLUSTER],
    "a smaller size needs Delete before and after",
    async ({ site, stack }) => {
      const before = await site.start(stack);
      expect(await failure(stack, "up", site.program({ ...DELETE, size: "5Gi" }), { replace })).toMatch(/5Gi/);
      await stack.up(site.program(DELETE));
      expect(await failure(stack, "up", site.program({ size: "5Gi" }), { replace })).toMatch(/5Gi/);
      await site.expectUntouched(before);
    },
  );
});

describe("after a rename with an alias", () => {
  const from = (name: string) => ({ aliases: [{ name }] });

  async function renameAndReplace(stack: Driver, declare: (labels: object, options?: object) => Declaration) {
    expect((await stack.up({ second: declare({}, from("etcd")) })).changes).toEqual({});
    expect((await stack.up(undefined, { replace: ["second"] })).changes).toEqual({ second: "replace" });

    await stack.up({ third: declare({}, from("second")) });
    expect((await stack.up({ third: declare({ tier: "a" }) })).changes).toEqual({ third: "update" });
    expect((await stack.up(undefined, { replace: ["third"] })).changes).toEqual({ third: "replace" });
    await expectEmptyPlan(stack);
  }

  const WORKS = "--replace works while the alias is declared, and after any update since";

  scenarioFor(SUBJECTS, WORKS, async ({ site, stack }) => {
    const before = await site.start(stack, DELETE);
    await renameAndReplace(stack, (labels, options) => site.declare({ ...DELETE, metadata: { labels } }, options));
    await site.expectUntouched(before);
    await stack.destroy();
    await site.expectOnly([]);
  });

  test.concurrent(`StorageClass: ${WORKS}`, async () => {
    const [stack, name] = [new Driver(), unique("class")];
    await stack.up({ etcd: storageClass({ metadata: { name } }) });
    await renameAndReplace(stack, (labels, options) => storageClass({ metadata: { name, labels } }, options));
    await expectLive(kube, name, { metadata: { labels: { tier: "a" } } });
    await stack.destroy();
    expect(await uidOf(kube, name)).toBeUndefined();
  });
});

test.concurrent("a class that somebody made anew shows in a refresh, and adopt: true restores it", async () => {
  const [stack, name] = [new Driver(), unique("class")];
  const declared = { parameters: { type: "gp3" }, reclaimPolicy: "Retain", allowVolumeExpansion: true };
  await stack.up({ [name]: storageClass(declared) });
  await kube.delete("StorageClass", name);
  const theirs = await createClass(kube, name, { parameters: { type: "gp2" } });

  expect(await failure(stack, "preview", undefined, { refresh: true })).toMatch("adopt: true");
  expect((await stack.refresh()).drift[name]).toEqual(expect.arrayContaining(["parameters", "reclaimPolicy"]));
  expect(await failure(stack, "up")).toMatch("adopt: true");
  expect(await kube.get("StorageClass", name)).toEqual(theirs);

  await stack.up({ [name]: storageClass({ ...declared, adopt: true }) }, { refresh: true });
  await expectLive(kube, name, declared);
  await expectEmptyPlan(stack);
});

const SELECTING_LABELS = {
  EtcdLockserver: "app.kubernetes.io/name",
  VitessLockserver: "etcd.planetscale.com/lockserver",
  EtcdCluster: "app",
};

scenarioFor(
  SUBJECTS,
  "a pod that lost its label is drift, and only it is restarted",
  async ({ site, stack, subject }) => {
    const before = await site.start(stack);
    const label = SELECTING_LABELS[subject.type];
    const [{ metadata }] = await site.pods();
    await kube.patch("Pod", metadata.name, { metadata: { labels: { [label]: null } } }, site.namespace);

    expect((await stack.preview(undefined, { refresh: true })).changes).toEqual({ etcd: "update" });
    await stack.up(undefined, { refresh: true });
    const [mended, ...others] = await site.pods();
    expect(mended.metadata.labels[label]).toBe(metadata.labels[label]);
    expect(mended.metadata.ownerReferences).toEqual(metadata.ownerReferences);
    expect(others.map((pod) => pod.metadata.uid)).toEqual(before.pods.slice(1));
    await site.expectRunning({ size: "10Gi", value: "precious" });
    await expectEmptyPlan(stack);
  },
);

scenarioFor(
  SUBJECTS,
  "in a namespace that was made again, up fails until --replace confirms the loss",
  async ({ site, stack }) => {
    await stack.up(site.program());
    await site.remakeNamespace();

    await stack.refresh();
    expect(stack.outputs("etcd")?.incomplete).toMatch("lost all of its volumes");
    const preview = await stack.preview();
    for (const refresh of [false, true])
      expect(await failure(stack, "up", undefined, { refresh })).toMatch(/lost all of its volumes.*--replace/s);
    await site.expectOnly([]);

    await stack.up(undefined, { replace: ["etcd"] });
    await site.expectRunning({ size: "10Gi", value: "" });
    await expectEmptyPlan(stack);
    expect(await reportOf(preview)).toMatchObject({ losesData: true });
  },
);

scenarioFor(
  SUBJECTS,
  "bound claims that another tool wrote are refused, also with adopt: true",
  async ({ site, stack, subject }) => {
    for (let member = 0; member < subject.members; member++) await site.createClaim(subject.claimName(member), "10Gi");
    await eventually(async () => {
      for (const { status } of await site.claims()) expect(status.phase).toBe("Bound");
    });

    for (const command of ["preview", "up"] as const) {
      const errors = await failure(stack, command, site.program({ adopt: true }));
      expect(errors).toMatch(subject.claimName(0));
      expect(errors).not.toMatch("Set adopt: true");
    }
    expect(await site.main()).toBeUndefined();
    expect(JSON.stringify(await site.claims())).not.toContain("pulumi-kube-storage");
  },
  { volumeBindingMode: "Immediate" },
);
