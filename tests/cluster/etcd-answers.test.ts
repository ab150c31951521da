// What the provider and the commands make of an etcd that answers in an unexpected way.

import { cpSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { cli } from "../support/cli";
import { eventually, kube, sandbox, unique } from "../support/cluster";
import { expectKept } from "../support/disks";
import { startedEmpty } from "../support/etcd";
import { kill } from "../support/interruptions";
import { failure, step } from "../support/lifecycle";
import { scenario, uidsOf } from "../support/lockserver";
import { expectMembers } from "../support/members";
import { credentialsIn, ctl } from "../support/tls";

const SINGLE = { replicas: 1 };
const refresh = { refresh: true };

for (const [scheme, tls] of [
  ["plain HTTP", false],
  ["TLS", {}],
] as const) {
  scenario(`with authentication on, over ${scheme}, etcd's own error is given`, { ...SINGLE, tls }, async (scene) => {
    const { lockserver, stack, program } = scene;
    await stack.up(program());
    const credentials = tls ? await credentialsIn(lockserver) : "plain";
    for (const command of ["user add root:secret", "user grant-role root root", "auth enable"]) {
      if (command.includes("grant")) await ctl(lockserver, credentials, "role", "add", "root");
      await ctl(lockserver, credentials, ...command.split(" "));
    }
    const id = `${lockserver.namespace}/topo`;
    const output = join(sandbox.dir, unique("snapshot"));
    const said = [
      await failure(stack, "up", program({ replicas: 3 })),
      (await cli(["defrag", id], "", sandbox.env)).stderr,
      (await cli(["snapshot", id, "--output", output], "", sandbox.env)).stderr,
      (await cli(["doctor", "-n", lockserver.namespace], "", sandbox.env)).stdout,
    ];
    for (const text of said) {
      expect(text).toMatch(/user name is empty|CommonName of client/);
      expect(text).toMatch(text === said[2] ? "--password-secret" : /rootPassword.*etcdctl auth disable/);
      expect(text).not.toMatch(/restore|in time/);
    }
    await ctl(lockserver, credentials, "--user=root:secret", "auth", "disable");
    await step(stack, program({ createPDB: false }), { topo: "update" }, () => lockserver.expectReady());
  });
}

scenario("a resumed join leaves a stranger in etcd, and is refused", {}, async ({ lockserver, stack, program }) => {
  await stack.up(program());
  const five = program({ replicas: 5 });
  await kill(stack, five, ({ body }) => JSON.stringify(body).includes("joining"));
  // Nothing listens on these loopback ports.
  for (const url of ["http://127.0.0.1:1", "http://topo-1.localhost:1"]) {
    await eventually(() => lockserver.etcd.ctl("member", "add", "stranger", "--learner", `--peer-urls=${url}`));
    expect(await failure(stack, "up", five)).toMatch(`none of its pods: ${url}`);
    const { id } = (await lockserver.etcd.members()).find(({ peerUrl }) => peerUrl === url);
    await eventually(() => lockserver.etcd.ctl("member", "remove", id));
  }
  await step(stack, program(), { topo: "update" }, () => expectMembers(lockserver, 3), refresh);
});

const local = { extraLabels: { env: "local" } };

scenario("a member is found empty whatever the labels, but not once its data is back", local, async (scene) => {
  const { lockserver, stack, program } = scene;
  const { namespace } = lockserver;
  const folderOf = async (name: string) => {
    const { spec }: any = await kube.get("PersistentVolume", name);
    return join(sandbox.dir, "node/disk", spec.hostPath?.path ?? spec.csi.volumeHandle, "data");
  };
  await stack.up(program());
  await lockserver.etcd.put("key", "value");
  const [old] = await lockserver.disks();
  await Promise.all([0, 1, 2].map((index) => lockserver.loseVolume(index)));
  await startedEmpty(lockserver.podNames, namespace);
  await expectKept([old]);
  await stack.refresh();

  const restoring = program({ restoreFrom: { claimName: "snapshots", file: "topo.db" } });
  await eventually(async () => expect((await stack.preview(restoring)).changes).toEqual({ topo: "replace" }));

  const [fresh] = await lockserver.disks();
  const claims = uidsOf(await lockserver.claims());
  const [from, to] = [await folderOf(old), await folderOf(fresh)];
  cpSync(from, `${to}-copy`, { recursive: true });
  await eventually(() => {
    rmSync(to, { recursive: true, force: true });
    renameSync(`${to}-copy`, to);
  });
  // Alone it has no quorum, so it is not Ready, and its last exit still says that it was empty.
  await eventually(async () => {
    const [{ state, lastState }] = (await lockserver.pods())[0].status.containerStatuses;
    expect(Date.now() - Date.parse(state.running.startedAt)).toBeGreaterThan(2000);
    expect(lastState.terminated.message).toMatch("couldn't find local name");
  });
  expect(await failure(stack, "up", restoring)).toMatch("has data, which restoreFrom would delete");
  expect(uidsOf(await lockserver.claims())).toEqual(claims);
});
