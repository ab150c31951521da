// Under Retain no disk goes, whoever deletes what. Delete holds only while both the state and the claims say so.

import { cli } from "../support/cli";
import { eventually, kube, sandbox } from "../support/cluster";
import { expectGone, expectKept, policiesOf } from "../support/disks";
import { Driver } from "../support/driver";
import { createFolderClass } from "../support/etcd";
import { reportOf } from "../support/gate";
import { killAfter } from "../support/interruptions";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { type Scene, scenario, uidsOf, within } from "../support/lockserver";
import { expectMembers } from "../support/members";
import { EtcdIo, startOperators, Vitess } from "../support/operators";
import { holderOf, without } from "../support/roles";
import { credentialsIn, ctl } from "../support/tls";

const SINGLE = { replicas: 1 };
const DELETE = { volumeRetention: "Delete" };
const refresh = { refresh: true };

const backupOn = ({ className }: Scene, more = {}) => ({
  backup: {
    schedule: "0 0 1 1 *",
    volumeClaimTemplate: { storageClassName: className, resources: { requests: { storage: "1Gi" } } },
    ...more,
  },
});
const allMayGo = (scene: Scene) => ({ ...DELETE, ...backupOn(scene, DELETE) });

scenario("the disks of the members and the snapshots outlive the namespace", SINGLE, async (scene) => {
  const { lockserver, stack, program } = scene;
  await step(stack, program(backupOn(scene)), { topo: "create" }, () => {});
  const disks = await lockserver.disks();
  expect(await policiesOf(disks)).toEqual(["Retain", "Retain"]);
  await kube.delete("Namespace", lockserver.namespace);
  await expectKept(disks);
});

scenario("the disks are kept without waitForReady too", { ...SINGLE, waitForReady: false }, async (scene) => {
  await scene.stack.up(scene.program(backupOn(scene)));
  expect(await policiesOf(await scene.lockserver.disks())).toEqual(["Retain", "Retain"]);
});

test.concurrent("the disks of both operators' members outlive their claims", async () => {
  const site = await startOperators();
  const [vitess, etcdIo] = [new Vitess(site), new EtcdIo(site)];
  try {
    await new Driver().up({ vitess: vitess.declare(), etcdIo: etcdIo.declare() });
    const disks = [...(await vitess.claims()), ...(await etcdIo.claims())].map(({ spec }) => spec.volumeName);
    expect(disks).toHaveLength(4);
    await site.stopOperators();
    await kube.delete("Namespace", site.namespace);
    await expectKept(disks);
  } finally {
    await site.stop();
  }
});

scenario("a disk gets its own policy back with consent, and another policy is drift", SINGLE, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program(backupOn(scene)));
  const disks = await lockserver.disks();
  const expectPolicy = (policy: string) => async () => expect(await policiesOf(disks)).toEqual([policy, policy]);

  await kube.patch("PersistentVolume", disks[0], { spec: { persistentVolumeReclaimPolicy: "Delete" } });
  await stack.refresh();
  expect(stack.outputs("topo").incomplete).toBe("the disks of data-topo-0 are not set to Retain");
  await step(stack, program(backupOn(scene)), { topo: "update" }, expectPolicy("Retain"));

  await step(stack, program(allMayGo(scene)), { topo: "update" }, expectPolicy("Delete"));
  await stack.destroy();
  await expectGone(disks);
});

scenario(
  "a class's own Retain is not undone by consent",
  { ...SINGLE, folder: { reclaimPolicy: "Retain" } },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    await stack.up(program());
    await stack.up(program(DELETE));
    const disks = await lockserver.disks();
    await stack.destroy();
    await expectKept(disks);
  },
);

scenario("without the right to keep disks, a create, a move and a destroy are refused", SINGLE, async (scene) => {
  const { lockserver, stack, program } = scene;
  const roles = ["etcd", "volumes", without("patch-volumes", "patch persistentvolumes")];
  const narrow = { env: await holderOf(roles, lockserver.namespace) };
  const lack = '"patch" on "persistentvolumes"';
  expect(await failure(stack, "up", program(), narrow)).toMatch(lack);
  expect(await lockserver.inventory()).toEqual([]);

  await stack.up(program());
  const look = async () => [await lockserver.inventory(), await lockserver.identity()];
  const before = await look();
  const moved = program({ storageClassName: await createFolderClass(), allowVolumeMigration: true });
  for (const next of [moved, {}]) expect(await failure(stack, "up", next, narrow)).toMatch(lack);
  expect(await look()).toEqual(before);
});

scenario("a move keeps the old disk, and doctor gives the command that frees it", SINGLE, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  const disks = await lockserver.disks();
  const moved = program({ storageClassName: await createFolderClass(), allowVolumeMigration: true }, within("4m"));
  const { preview } = await step(stack, moved, { topo: "update" }, () => expectKept(disks));
  expect((await reportOf(preview)).text).toMatch("The old disks are kept");
  expect(await policiesOf(await lockserver.disks())).toEqual(["Retain"]);

  const { stdout } = await cli(["doctor", "-n", lockserver.namespace, "--json"], "", sandbox.env);
  const { fix } = JSON.parse(stdout).findings.find(({ object }) => object?.name === disks[0]);
  const [, name, patch] = /deletes the volume and its disk: kubectl patch pv (\S+) --type=merge -p '(.*)'/.exec(fix);
  await kube.patch("PersistentVolume", name, JSON.parse(patch));
  await expectGone(disks);
});

scenario("a state from before the change to Retain gives no consent", SINGLE, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program(allMayGo(scene)));
  const stale = () => new Driver({ project: stack.project, entries: exported });
  const exported = structuredClone(stack.entries);
  await stack.up(program(backupOn(scene)));
  const claims = uidsOf(await lockserver.claims());

  const smaller = program({ ...allMayGo(scene), size: "5Gi" });
  expect(await failure(stale(), "up", smaller)).toMatch('its claims were set to "Retain" since');
  expect(await failure(stale(), "up", smaller, refresh)).toMatch(
    'apply volumeRetention: "Delete" in an update of its own',
  );
  expect((await stale().destroy()).warnings()).toMatch(
    'has volumeRetention: "Delete" in the state, but not on its claims',
  );
  expect(uidsOf(await lockserver.claims())).toEqual(claims);
  expect((await lockserver.claims()).filter(({ metadata }) => metadata.deletionTimestamp)).toEqual([]);
});

scenario("a change to Retain that is killed after its first write holds", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program(allMayGo(scene)));
  const claims = uidsOf(await lockserver.claims());
  expect(await killAfter(stack, program(backupOn(scene)), 1)).toBe(true);
  await stack.destroy();
  expect(uidsOf(await lockserver.claims())).toEqual(claims);
  expect(await policiesOf(await lockserver.disks())).toEqual(["Retain", "Retain", "Retain", "Retain"]);
});

scenario("the old etcd stays while the one with its new name is not ready", { ...SINGLE, ...DELETE }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  await lockserver.etcd.put("key", "value");
  const broken = program({ metadata: { name: "other" }, extraFlags: { "no-such-flag": "1" } });
  const goOn = { flags: ["--continue-on-error"] };
  const asAnotherResource = new Driver({ project: stack.project, entries: stack.entries });
  const elsewhere = { third: program({ metadata: { name: "third" }, extraFlags: { "no-such-flag": "1" } }).topo };
  for (const [runner, renamed] of [
    [asAnotherResource, elsewhere],
    [stack, broken],
    [stack, broken],
  ] as const) {
    expect(await failure(runner, "up", renamed, goOn)).toMatch(/topo" was not deleted, because/);
    expect(await lockserver.etcd.get("key")).toBe("value");
  }
  await stack.up(program({ metadata: { name: "other" } }));
  const unwaited = program({ metadata: { name: "fourth" }, waitForReady: false });
  expect(await failure(stack, "up", unwaited)).toMatch("only once the new etcd is ready");
  expect((await lockserver.claims()).map(({ metadata }) => metadata.name)).toEqual(["data-other-0", "data-third-0"]);
});

scenario('a create with "Delete" over kept data needs adopt', SINGLE, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program(backupOn(scene)));
  await lockserver.etcd.put("key", "value");
  await stack.destroy();
  expect(await failure(stack, "preview", program(DELETE))).toMatch(/kept in data-topo-0.*Set adopt: true/);
  expect(await failure(stack, "preview", program(backupOn(scene, DELETE)))).toMatch(
    /kept in topo-backup.*Set adopt: true/,
  );
  expect((await reportOf(await stack.preview(program()))).losesData).toBe(false);

  const adopting = program({ ...allMayGo(scene), adopt: true });
  const { preview } = await step(stack, adopting, { topo: "create" }, () => {});
  expect((await reportOf(preview)).losesData).toBe(true);
  expect(await lockserver.etcd.get("key")).toBe("value");
  await stack.up(program(allMayGo(scene)), { replace: ["topo"] });
  await expectEmptyPlan(stack);
});

scenario("a StatefulSet that is set to delete its claims is drift, and loses none", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  const claims = uidsOf(await lockserver.claims());
  const arm = async () => {
    const persistentVolumeClaimRetentionPolicy = { whenDeleted: "Delete", whenScaled: "Delete" };
    await kube.patch("StatefulSet", "topo", { spec: { persistentVolumeClaimRetentionPolicy } }, lockserver.namespace);
    await eventually(async () => {
      const { metadata, status } = await lockserver.statefulSet();
      expect(status.observedGeneration).toBe(metadata.generation);
      expect((await lockserver.claims())[0].metadata.ownerReferences).toHaveLength(1);
    });
  };
  const expectClaims = async () => {
    const left = await lockserver.claims();
    expect(uidsOf(left)).toEqual(claims);
    expect(left.flatMap(({ metadata }) => metadata.deletionTimestamp ?? metadata.ownerReferences ?? [])).toEqual([]);
  };

  await arm();
  await stack.refresh();
  expect(stack.outputs("topo").incomplete).toBe("its StatefulSet is set to delete its claims");
  await step(stack, program(), { topo: "update" }, expectClaims);
  await arm();
  await step(stack, program({ size: "20Gi" }), { topo: "update" }, expectClaims);
  await arm();
  await step(stack, program({ size: "20Gi", ...SINGLE }), { topo: "update" }, () => expectMembers(lockserver, 1));
  await expectClaims();
  await arm();
  await stack.destroy();
  await expectClaims();
});

scenario("the snapshots' disk is kept again once backup goes, or names its claim", SINGLE, async (scene) => {
  const { lockserver, stack, program } = scene;
  for (const without of [{}, { backup: { schedule: "0 0 1 1 *", claimName: "topo-backup" } }]) {
    await stack.up(program(backupOn(scene, DELETE)));
    const disks = await lockserver.disks();
    expect(await policiesOf(disks)).toEqual(["Retain", "Delete"]);
    await step(stack, program(without), { topo: "update" }, async () =>
      expect(await policiesOf(disks)).toEqual(["Retain", "Retain"]),
    );
  }
});

scenario("an etcd comes back from its disks after its namespace was deleted", { tls: undefined }, async (scene) => {
  const { lockserver, stack, program } = scene;
  const { namespace } = lockserver;
  const declared = program(backupOn(scene), within("4m"));
  await stack.up(declared);
  await ctl(lockserver, await credentialsIn(lockserver), "put", "key", "value");
  const disks = await lockserver.disks();
  await kube.delete("Namespace", namespace);
  await expectKept(disks);
  await eventually(async () => expect(await kube.find("Namespace", namespace)).toBeUndefined());
  expect((await stack.refresh()).output).toMatch(/^(?!.*1970).*First look for its disks/s);

  // These are the steps of "Binding a Released volume again" in docs/reference/doctor.md.
  const { findings } = JSON.parse((await cli(["doctor", "--json"], "", sandbox.env)).stdout);
  for (const name of disks) {
    const { severity, fix } = findings.find(({ object }) => object?.name === name);
    expect(severity).toBe("warning");
    await kube.patch("PersistentVolume", name, JSON.parse(/-p '(.*)'$/.exec(fix)[1]));
  }
  await kube.create("Namespace", { metadata: { name: namespace } });
  await eventually(() => stack.preview(declared, { replace: ["topo"] }));
  await stack.up(declared, { replace: ["topo"] });
  expect(await lockserver.disks()).toEqual(disks);
  expect(await ctl(lockserver, await credentialsIn(lockserver), "get", "--print-value-only", "key")).toBe("value");
  await expectEmptyPlan(stack);
});

scenario("one lockserver's consent does not cover another's snapshots on its claim", SINGLE, async (scene) => {
  const { lockserver, stack, program } = scene;
  const { topo: other } = program({
    metadata: { name: "other" },
    backup: { schedule: "0 0 1 1 *", claimName: "topo-backup" },
  });
  await step(stack, { ...program(allMayGo(scene)), other }, { topo: "create", other: "create" }, () => {});
  expect((await stack.up({ other })).output).toMatch("keeps the claim topo-backup");
  const { metadata, spec }: any = await kube.get("PersistentVolumeClaim", "topo-backup", lockserver.namespace);
  expect([metadata.deletionTimestamp, await policiesOf([spec.volumeName])]).toEqual([undefined, ["Retain"]]);
});
