import { cli } from "../support/cli";
import { eventually, kube, sandbox } from "../support/cluster";
import { reportOf } from "../support/gate";
import { step } from "../support/lifecycle";
import { type Scene, scenario, within } from "../support/lockserver";
import { expectMembers } from "../support/members";

const refresh = { refresh: true };
const patient = within("4m");
const retained = { folder: { reclaimPolicy: "Retain" }, volumeRetention: "Delete" };

/** Deletes every member's claim, and gives the names of the volumes that they had. */
async function loseClaims({ lockserver }: Scene): Promise<string[]> {
  const volumes = (await lockserver.claims()).map(({ spec }) => spec.volumeName);
  await Promise.all(volumes.map((_, index) => lockserver.loseVolume(index)));
  await eventually(async () => {
    expect((await lockserver.claims()).map(({ status }) => status.phase)).toEqual(volumes.map(() => "Bound"));
    for (const name of volumes) expect((await kube.get("PersistentVolume", name)).status?.phase).toBe("Released");
  });
  return volumes;
}

/** Follows "Binding a Released volume again" in docs/reference/doctor.md. */
async function bindAgain({ lockserver }: Scene, volumes: string[]) {
  for (const [index, name] of volumes.entries()) {
    await kube.patch("PersistentVolume", name, { spec: { claimRef: { uid: null, resourceVersion: null } } });
    await lockserver.loseVolume(index);
  }
  await eventually(async () => expect(await lockserver.etcd.get("key")).toBe("value"));
}

scenario("retained volumes that are bound again are no loss, the second time too", retained, async (scene) => {
  const { lockserver, stack, program } = scene;
  const single = program({ replicas: 1 }, patient);
  await stack.up(single);
  await lockserver.etcd.put("key", "value");

  for (const _time of [1, 2]) {
    const volumes = await loseClaims(scene);
    expect((await stack.refresh()).warnings()).toMatch(/lost all of its volumes.*retained ones can be bound again/);
    const { stdout } = await cli(["doctor", "-n", lockserver.namespace, "--json"], "", sandbox.env);
    expect(JSON.parse(stdout).findings.find(({ object }) => object?.name === volumes[0])).toMatchObject({
      severity: "warning",
      fix: expect.stringContaining("only copy"),
    });

    await bindAgain(scene, volumes);
    const { preview } = await step(stack, single, {}, () => expectMembers(lockserver, 1), refresh);
    expect((await reportOf(preview)).losesData).toBe(false);
    expect(await lockserver.etcd.get("key")).toBe("value");
  }
});

scenario("two volumes of three that are bound again repair the third member", retained, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({}, patient));
  await lockserver.etcd.put("key", "value");
  const volumes = await loseClaims(scene);
  await bindAgain(scene, volumes.slice(0, 2));

  await step(stack, program({}, patient), { topo: "update" }, () => expectMembers(lockserver, 3), refresh);
  expect((await lockserver.claims()).slice(0, 2).map(({ spec }) => spec.volumeName)).toEqual(volumes.slice(0, 2));
  expect(await lockserver.etcd.get("key")).toBe("value");
});
