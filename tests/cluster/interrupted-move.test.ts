// A move that was killed, and then meets something other than a plain second run.
import { Cache } from "../../dev/cache";
import { kube } from "../support/cluster";
import { createFolderClass } from "../support/etcd";
import { kill } from "../support/interruptions";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { type Scene, scenario, uidsOf, within } from "../support/lockserver";
import { expectMembers } from "../support/members";

const patient = within("4m");
const refresh = { refresh: true };

/** Kills a move once it has chosen its first member, which is still a healthy voter. */
async function killBeforeRemoval({ lockserver, stack, program }: Scene) {
  await stack.up(program());
  await lockserver.etcd.put("key", "value");
  const moved = program({ storageClassName: await createFolderClass() }, patient);
  await kill(stack, moved, ({ body }) => JSON.stringify(body).includes("formerId"));
  const { data } = await kube.get("ConfigMap", "topo-roster", lockserver.namespace);
  return { moved, chosen: Number(JSON.parse(data.roster).joining.name.at(-1)) };
}

scenario("undoing it before a member has left replaces no claim", { allowVolumeMigration: true }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await killBeforeRemoval(scene);
  const before = await lockserver.identity();
  await stack.up(program({}, patient), refresh);
  expect(await lockserver.identity()).toEqual(before);
  await expectEmptyPlan(stack);
});

scenario(
  "a member that has lost its volume is repaired before the move takes another",
  { allowVolumeMigration: true },
  async (scene) => {
    const { lockserver, stack } = scene;
    const { moved, chosen } = await killBeforeRemoval(scene);
    const healthy = uidsOf(await lockserver.claims())[chosen];
    await lockserver.loseVolume(0);
    const events: string[] = [];
    const claims = await new Cache(kube, "PersistentVolumeClaim", ({ metadata, spec }) => {
      if (metadata.namespace !== lockserver.namespace) return;
      const isRepaired = metadata.name === "data-topo-0" && spec.storageClassName !== scene.className;
      if (isRepaired && metadata.annotations?.["pulumi-kube-storage/holds-data"]) events.push("repaired");
      if (metadata.uid === healthy && metadata.deletionTimestamp) events.push("replaced");
    }).start();
    await stack.up(moved, refresh).finally(() => claims.stop());
    expect([...new Set(events)]).toEqual(["repaired", "replaced"]);
    await expectMembers(lockserver, 3);
    expect(await lockserver.etcd.get("key")).toBe("value");
  },
);

scenario("after a destroy, a create finishes the move on the claims of both kinds", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  await lockserver.etcd.put("key", "value");
  const storageClassName = await createFolderClass();
  const moved = program({ storageClassName, allowVolumeMigration: true }, patient);
  await kill(
    stack,
    moved,
    ({ path, body }) => path.includes("data-topo-1") && JSON.stringify(body).includes("holds-data"),
  );
  await stack.destroy();
  expect(await failure(stack, "up", program({ storageClassName }))).toMatch(
    "declare one that a claim has, with allowVolumeMigration",
  );

  await stack.up(moved);
  await expectMembers(lockserver, 1);
  expect([(await lockserver.claims())[0].spec.storageClassName, await lockserver.etcd.get("key")]).toEqual([
    storageClassName,
    "value",
  ]);
  await expectEmptyPlan(stack);
});
