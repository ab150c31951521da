import { EXPANSION } from "../../dev/csi/orders";
import { FaultProxy } from "../../dev/proxy";
import { eventually, kube, sandbox } from "../support/cluster";
import { Driver } from "../support/driver";
import { createFolderClass } from "../support/etcd";
import { timeOut } from "../support/interruptions";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { type Scene, scenario, uidsOf } from "../support/lockserver";

const single = { replicas: 1 };

const hasCondition =
  ({ lockserver }: Scene, type: string) =>
  async () =>
    expect((await lockserver.claims())[0].status.conditions).toContainEqual(expect.objectContaining({ type }));

scenario(
  "sizes compare by exact value, and the server's defaults are no drift",
  { ...single, size: "1Gi" },
  async (scene) => {
    const { stack, program } = scene;
    await stack.up(program());
    for (const size of ["1024Mi", "1073741824", 1073741824, "1.073741824e9"]) {
      expect((await stack.preview(program({ size }))).changes).toEqual({});
    }
    const spelledOut = { accessModes: ["ReadWriteOnce"], volumeMode: "Filesystem", dataSource: null };
    expect((await stack.preview(program({ volume: spelledOut }))).changes).toEqual({});
    expect(await failure(stack, "preview", program({ size: "1G" }))).toMatch(
      /asks for "1G", but the claim .* has "1Gi"/,
    );
    expect((await stack.refresh()).drift).toEqual({});
  },
);

scenario(
  "a class that cannot expand is named before any write",
  { folder: { allowVolumeExpansion: false } },
  async (scene) => {
    const { stack, program, className } = scene;
    await stack.up(program());
    const proxy = await FaultProxy.start(sandbox);
    try {
      const problem = `"${className}" does not allow expansion. Set allowVolumeExpansion: true`;
      const larger = program({ size: "20Gi", extraLabels: { a: "b" } });
      expect((await stack.preview(larger)).warnings()).toContain(problem);
      expect(await failure(stack, "up", larger, { env: { KUBECONFIG: proxy.kubeconfig } })).toContain(problem);
      expect(proxy.writes).toEqual([]);
    } finally {
      await proxy.stop();
    }
  },
);

scenario(
  "growing and rolling in one update keeps the quorum and the claims",
  {},
  async ({ lockserver, stack, program }) => {
    await stack.up(program());
    const { claims } = await lockserver.identity();
    const members = await lockserver.watch();
    await step(stack, program({ size: "20Gi", extraLabels: { a: "b" } }), { topo: "update" }, () =>
      lockserver.expectSize("20Gi"),
    );
    expect(members.stop()).toEqual({ fewestReady: 2, deleted: ["topo-2", "topo-1", "topo-0"] });
    expect(uidsOf(await lockserver.claims())).toEqual(claims);
  },
);

scenario(
  "a growth is not done until the volume is",
  { ...single, folder: { parameters: { expansion: "stall" } } },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    await stack.up(program());
    const before = await lockserver.identity();
    expect(await timeOut(stack, program({ size: "20Gi" }), hasCondition(scene, "Resizing"))).toMatch(
      /has 10Gi of 20Gi \(Resizing/,
    );
    expect((await stack.preview(program({ size: "20Gi" }), { refresh: true })).changes).toEqual({ topo: "update" });

    const patch = { metadata: { annotations: { [EXPANSION]: "online" } } };
    await kube.patch("PersistentVolumeClaim", "data-topo-0", patch, lockserver.namespace);
    await step(stack, program({ size: "20Gi" }), { topo: "update" }, () => lockserver.expectSize("20Gi"));
    expect(await lockserver.identity()).toEqual(before);
  },
);

scenario(
  "a file system that grows only when mounted anew gets the advice that finishes it",
  { ...single, folder: { parameters: { expansion: "on-remount" } } },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    await stack.up(program());
    expect(await timeOut(stack, program({ size: "20Gi" }), hasCondition(scene, "FileSystemResizePending"))).toMatch(
      /delete the pods one at a time/,
    );
    await kube.delete("Pod", "topo-0", lockserver.namespace);
    await step(stack, program({ size: "20Gi" }), { topo: "update" }, () => lockserver.expectSize("20Gi"));
  },
);

scenario("a change that discards the data is refused until Delete has been applied", single, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  const discarding = [
    { size: "5Gi" },
    { storageClassName: await createFolderClass() },
    { volume: { accessModes: ["ReadWriteOncePod"] } },
  ];
  for (const change of [...discarding, { size: "5Gi", volumeRetention: "Delete" }]) {
    expect(await failure(stack, "preview", program(change))).toMatch(
      /which deletes all of its data.*volumeRetention: "Delete"/,
    );
  }

  const consent = { volumeRetention: "Delete" };
  await stack.up(program(consent));
  for (const change of discarding) {
    const preview = await stack.preview(program({ ...consent, ...change }));
    expect(preview.changes).toEqual({ topo: "replace" });
    expect(preview.warnings()).toMatch(/all of its data is deleted/);
  }
  await lockserver.etcd.put("key", "value");
  const doomed = program({ ...consent, storageClassName: "no-such-class" });
  expect(await failure(stack, "up", doomed)).toMatch(/does not exist/);
  expect(await lockserver.etcd.get("key")).toBe("value");

  await step(stack, program({ ...consent, ...discarding[1] }), { topo: "replace" }, async () => {
    expect((await lockserver.claims())[0].spec).toMatchObject(discarding[1]);
    expect(await lockserver.etcd.get("key")).toBe("");
  });
});

scenario("kept claims that do not match are grown or refused", single, async ({ lockserver, stack, program }) => {
  await stack.up(program());
  await lockserver.etcd.put("key", "value");
  expect((await stack.destroy()).output).toMatch(/keeps its data in the claims data-topo-0/);

  for (const change of [{ size: "5Gi" }, { storageClassName: await createFolderClass() }]) {
    expect(await failure(stack, "preview", program(change))).toMatch(/cannot use the volumes that exist/);
  }
  expect((await stack.preview(program({ replicas: 3 }))).changes).toEqual({ topo: "create" });
  expect(await failure(stack, "preview", program({ image: "etcd:v3.5.21" }))).toMatch(/downgrade/);
  expect(await failure(new Driver(), "preview", program())).toMatch(/data-topo-0.*is managed by the stack/);

  await step(stack, program({ size: "20Gi" }), { topo: "create" }, () => lockserver.expectSize("20Gi"));
  expect(await lockserver.etcd.get("key")).toBe("value");
});

scenario(
  "a claim that somebody grew further never leads to a replace",
  { ...single, volumeRetention: "Delete" },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    await stack.up(program());
    const before = await lockserver.identity();
    const patch = { spec: { resources: { requests: { storage: "30Gi" } } } };
    await kube.patch("PersistentVolumeClaim", "data-topo-0", patch, lockserver.namespace);
    await eventually(async () => expect((await lockserver.claims())[0].status.capacity.storage).toBe("30Gi"));
    await expectEmptyPlan(stack);
    const { changes } = await stack.up(program({ size: "20Gi" }), { refresh: true });
    expect([changes, await lockserver.identity()]).toEqual([{ topo: "update" }, before]);
  },
);
