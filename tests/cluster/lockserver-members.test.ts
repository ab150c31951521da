import { cli } from "../support/cli";
import { eventually, kube, sandbox } from "../support/cluster";
import { createFolderClass, startedEmpty } from "../support/etcd";
import { reportOf } from "../support/gate";
import { killAfter, timeOut } from "../support/interruptions";
import { failure, step } from "../support/lifecycle";
import { type Scene, scenario, uidsOf, within } from "../support/lockserver";
import { expectMembers, expectVolumes, whileServing } from "../support/members";
import { relayed } from "../support/platform";

jest.setTimeout(600_000);

const refresh = { refresh: true };
const patient = within("8m");

function scale({ lockserver, stack, program }: Scene, replicas: number) {
  const verify = () => expectMembers(lockserver, replicas);
  return whileServing(lockserver, () => step(stack, program({ replicas }, patient), { topo: "update" }, verify));
}

scenario("3 members become 5, 3, 1 and 3 again, and the first one never restarts", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({}, patient));
  const before = await lockserver.identity();
  await scale(scene, 5);
  expect((await lockserver.identity()).pods.slice(0, 3)).toEqual(before.pods);
  await scale(scene, 3);
  await scale(scene, 1);
  const kept = await lockserver.claims();
  expect(kept).toHaveLength(5);

  const { preview } = await scale(scene, 3);
  expect(preview.warnings()).toContain(`Its volume ${kept[1].spec.volumeName} is set to Retain first`);
  expect((await reportOf(preview)).losesData).toBe(false);
  for (const { spec } of kept) {
    expect((await kube.get("PersistentVolume", spec.volumeName)).metadata?.deletionTimestamp).toBeUndefined();
  }
  const after = await lockserver.identity();
  expect([after.pods[0], after.restarts[0], after.claims[0]]).toEqual([before.pods[0], 0, before.claims[0]]);
});

scenario("with Delete, the claims of removed members go", { volumeRetention: "Delete" }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({}, patient));
  await scale(scene, 1);
  await eventually(async () => expect(await lockserver.claims()).toHaveLength(1));
});

scenario("up --refresh repairs a member that lost its volume, and one that was removed", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  const repair = () =>
    step(stack, program({}, patient), { topo: "update" }, () => expectMembers(lockserver, 3), refresh);
  await stack.up(program({}, patient));
  const [first] = (await lockserver.identity()).pods;

  await lockserver.loseVolume(1);
  expect((await whileServing(lockserver, repair)).preview.warnings()).toContain("topo-1 lost its volume");

  const { id } = (await lockserver.etcd.members()).find(({ name }) => name === "topo-2");
  await eventually(async () => {
    // A member that is asked to remove itself may exit before it answers.
    await lockserver.etcd.ctl("member", "remove", id).catch(() => {});
    expect(await lockserver.etcd.members()).toHaveLength(2);
  });
  expect((await whileServing(lockserver, repair)).preview.warnings()).toContain("topo-2 was removed from etcd");
  expect((await lockserver.identity()).pods[0]).toBe(first);
});

scenario("two members that lost their volumes form no second etcd, and nothing is changed", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({}, patient));
  await Promise.all([lockserver.loseVolume(1), lockserver.loseVolume(2)]);
  await startedEmpty(["topo-1", "topo-2"], lockserver.namespace);
  const { pods, claims } = await lockserver.identity();
  expect(await failure(stack, "up", program(), refresh)).toMatch(/topo-1 and topo-2.*quorum/s);
  expect(await lockserver.identity()).toMatchObject({ pods, claims });
  const { stdout } = await cli(["doctor", "-n", lockserver.namespace], "", { KUBECONFIG: sandbox.kubeconfig });
  expect(stdout).toMatch(/Its etcd has no quorum. Not Ready: .*topo-1 and topo-2/);
});

scenario("the data moves to another class, and then to a smaller size", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  const storageClassName = await createFolderClass({ allowVolumeExpansion: false });
  await stack.up(program({}, patient));
  expect(await failure(stack, "preview", program({ storageClassName }))).toContain("Set allowVolumeMigration: true");

  for (const size of ["10Gi", "2Gi"]) {
    const before = uidsOf(await lockserver.claims());
    const members = await lockserver.watch();
    const moved = program({ storageClassName, size, allowVolumeMigration: true }, patient);
    const { preview } = await whileServing(lockserver, () =>
      step(stack, moved, { topo: "update" }, () => expectVolumes(lockserver, storageClassName, size)),
    );
    expect(members.stop().fewestReady).toBe(2);
    expect(uidsOf(await lockserver.claims()).filter((uid) => before.includes(uid))).toEqual([]);
    await expectMembers(lockserver, 3);
    const report = await reportOf(preview);
    expect(report.losesData).toBe(false);
    expect(report.text).toContain("data-topo-0, data-topo-1 and data-topo-2. That is no data loss");
  }
});

scenario("a single member moves, and each run is killed after its first write", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  const storageClassName = await createFolderClass();
  await stack.up(program({}, patient));
  const moved = program({ storageClassName, allowVolumeMigration: true }, patient);
  let kills = 0;
  await whileServing(lockserver, async () => {
    while (await killAfter(stack, moved, 1)) kills++;
  });
  expect(kills).toBeGreaterThan(20);
  await expectMembers(lockserver, 1);
  await eventually(() => expectVolumes(lockserver, storageClassName, "10Gi", 1));
  expect((await stack.preview(moved, refresh)).changes).toEqual({});
});

scenario("a move is refused at preview if the data would not fit, or a member is down", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({}, patient));
  const { claims } = await lockserver.identity();
  for (const key of ["a", "b", "c", "d"]) await lockserver.etcd.put(key, "x".repeat(100_000));
  const tiny = program({ size: "1Mi", allowVolumeMigration: true });
  await eventually(async () =>
    expect(await failure(stack, "preview", tiny)).toMatch("volumes of 1Mi: its database has"),
  );

  const cutOff = relayed(stack, {
    relay: async ({ path }, send) =>
      path.startsWith("/pods/topo-1/") ? { status: 503, text: "", warnings: [] } : send(),
  });
  const smaller = program({ size: "5Gi", allowVolumeMigration: true });
  expect(await failure(cutOff, "preview", smaller)).toMatch(
    /while topo-1 is unhealthy|its leader, topo-1, does not answer/,
  );
  expect((await lockserver.identity()).claims).toEqual(claims);
});

scenario("a move to a class that cannot provision stops at one member, and is undone", {}, async (scene) => {
  const { lockserver, stack, program, className } = scene;
  const storageClassName = await createFolderClass({ provisioner: "example.com/absent" });
  await stack.up(program({}, patient));
  await whileServing(lockserver, async () => {
    await timeOut(stack, program({ storageClassName, allowVolumeMigration: true }, patient), async () => {
      const classes = (await lockserver.claims()).map(({ spec }) => spec.storageClassName);
      expect(classes.filter((name) => name === storageClassName)).toHaveLength(1);
    });
    await step(stack, program({}, patient), { topo: "update" }, () => expectVolumes(lockserver, className, "10Gi"));
  });
  await expectMembers(lockserver, 3);
});
