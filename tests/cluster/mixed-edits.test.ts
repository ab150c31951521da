// Edits that come in one update, on an etcd with so many writes that a joining member is sent a snapshot.

import { eventually } from "../support/cluster";
import { createFolderClass } from "../support/etcd";
import { kill } from "../support/interruptions";
import { step } from "../support/lifecycle";
import { type Scene, scenario, within } from "../support/lockserver";
import { credentialsIn, ctl } from "../support/tls";

jest.setTimeout(600_000);

/** etcd keeps 5,000 entries behind its last snapshot for members that lag. */
const WRITES = 6000;
const SINGLE = { replicas: 1, extraFlags: { "snapshot-count": "500" } };
const patient = within("4m");

async function startFilled({ lockserver, stack, program }: Scene) {
  await stack.up(program());
  const [{ status }] = await lockserver.pods();
  const body = JSON.stringify({ key: btoa("key"), value: btoa("value") });
  const writer = async () => {
    for (let i = 0; i < WRITES / 20; i++) {
      const response = await fetch(`http://${status.podIP}:2379/v3/kv/put`, { method: "POST", body });
      expect([response.status, await response.text()]).toEqual([200, expect.stringContaining("revision")]);
    }
  };
  await Promise.all(Array.from({ length: 20 }, writer));
}

async function expectPeers({ lockserver }: Scene, scheme: string, members: number) {
  const credentials = scheme === "https" ? await credentialsIn(lockserver) : "plain";
  const list = await eventually(() => ctl(lockserver, credentials, "member", "list"));
  expect(list.split("\n").map((line) => line.split(", ")[3].split(":")[0])).toEqual(Array(members).fill(scheme));
  expect(await eventually(() => ctl(lockserver, credentials, "get", "--print-value-only", "key"))).toBe("value");
}

scenario("one member gets TLS and two more members in one update", SINGLE, async (scene) => {
  await startFilled(scene);
  const edited = scene.program({ tls: {}, replicas: 3 }, patient);
  await step(scene.stack, edited, { topo: "update" }, () => expectPeers(scene, "https", 3));
});

scenario("one member moves while TLS goes on, and again while it goes off", SINGLE, async (scene) => {
  const { stack, program } = scene;
  await startFilled(scene);
  const moved = { tls: {}, allowVolumeMigration: true, storageClassName: await createFolderClass() };
  await step(stack, program(moved, patient), { topo: "update" }, () => expectPeers(scene, "https", 1));
  const back = program({ allowVolumeMigration: true }, patient);
  await step(stack, back, { topo: "update" }, () => expectPeers(scene, "http", 1));
});

scenario("members are added after a change to TLS that was killed before the restart", SINGLE, async (scene) => {
  const { stack, program } = scene;
  await startFilled(scene);
  await kill(stack, program({ tls: {} }), ({ path }) => path.includes("/statefulsets/"));
  const edited = program({ tls: {}, replicas: 3 }, patient);
  await step(stack, edited, { topo: "update" }, () => expectPeers(scene, "https", 3));
});
