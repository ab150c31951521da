import { createAuthority } from "../../dev/sandbox/certificates";
import { cli } from "../support/cli";
import { eventually, kube, sandbox } from "../support/cluster";
import { createFolderClass } from "../support/etcd";
import { reportOf } from "../support/gate";
import { killAfter } from "../support/interruptions";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { type Scene, type Settings, scenario, within } from "../support/lockserver";
import { whileServing } from "../support/members";
import { relayed } from "../support/platform";
import { credentialsIn, ctl, expectNoKey, secretData, secretNames } from "../support/tls";

// Each scenario has several updates that restart or replace every member, and they all share the machine.
jest.setTimeout(600_000);

const patient = within("8m");
const DAY_MS = 24 * 3600_000;

/** An update after which all members are Ready, and during which at most one is not. */
async function roll({ lockserver, stack, program }: Scene, settings: Settings) {
  const members = await lockserver.watch();
  const { preview, up } = await step(stack, program(settings, patient), { topo: "update" }, () =>
    lockserver.expectReady(),
  );
  expect(members.stop().fewestReady).toBe(2);
  expectNoKey(preview.stdout + up.output + stack.stateText() + (await reportOf(preview)).text);
  return preview;
}

async function peerSchemes({ lockserver }: Scene, credentials) {
  const list = await eventually(() => ctl(lockserver, credentials, "member", "list"));
  return list.split("\n").map((line) => line.split(", ")[3].split(":")[0]);
}

scenario("TLS goes on and off while clients write, and they switch without a refusal", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({}, patient));
  const { claims } = await lockserver.identity();
  expect((await stack.preview(program({ tls: {} }))).warnings()).toMatch("Clients without a certificate fail");

  await whileServing(lockserver, async (clients) => {
    await roll(scene, { tls: { allowPlainClients: true } });
    const issued = await credentialsIn(lockserver, stack.outputs("topo").clientSecretName);
    clients.credentials = issued;
    await roll(scene, { tls: {} });
    expect(await peerSchemes(scene, issued)).toEqual(["https", "https", "https"]);
    const { "tls.crt": cert, "tls.key": key } = await secretData(await createAuthority(), []);
    const strangers = ["plain" as const, { ca: issued.ca }, { ca: issued.ca, cert: atob(cert), key: atob(key) }];
    await Promise.all(
      strangers.map((stranger) =>
        expect(ctl(lockserver, stranger, "--command-timeout=2s", "put", "a", "b")).rejects.toThrow(/deadline/),
      ),
    );
    expect(await ctl(lockserver, issued, "get", "a")).toBe("");

    await roll(scene, { tls: { allowPlainClients: true } });
    clients.credentials = undefined;
    await roll(scene, {});
  });
  expect(await peerSchemes(scene, "plain")).toEqual(["http", "http", "http"]);
  expect(await secretNames(lockserver)).toEqual([]);
  expect((await lockserver.identity()).claims).toEqual(claims);
});

scenario(
  "certificates are renewed without a restart, and the CA changes while clients write",
  { tls: {} },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    const longAgo = relayed(stack, { aheadMs: () => -600 * DAY_MS });
    await longAgo.up(program({}, patient));
    stack.entries = longAgo.entries;
    const old = await credentialsIn(lockserver);
    const before = await lockserver.identity();
    const doctor = () => cli(["doctor", "-n", lockserver.namespace], "", { KUBECONFIG: sandbox.kubeconfig });
    expect((await doctor()).stdout).toMatch(/topo-server-1.*expires/);

    await whileServing(
      lockserver,
      async (clients) => {
        const { preview } = await step(stack, program({}, patient), { topo: "update" }, () => {});
        expect((await reportOf(preview)).text).toMatch("renews the certificates in topo-server-1");
        expect(await lockserver.identity()).toEqual(before);
        expect((await credentialsIn(lockserver)).cert).not.toBe(old.cert);
        expect((await doctor()).stdout).not.toMatch("expires");

        await roll(scene, { tls: { caGeneration: 2, keepOldCa: true } });
        clients.credentials = await credentialsIn(lockserver);
        await roll(scene, { tls: { caGeneration: 2 } });
      },
      old,
    );
    const { ca } = await credentialsIn(lockserver);
    await expect(ctl(lockserver, { ...old, ca }, "--command-timeout=2s", "get", "a")).rejects.toThrow(/deadline/);
    expect(await secretNames(lockserver)).toEqual(["topo-ca-2", "topo-client-tls", "topo-peer-2", "topo-server-2"]);
  },
);

scenario(
  "scaling, a repair and a move work over TLS, and kept data opens without it",
  { tls: {}, replicas: 1 },
  async (scene) => {
    const { lockserver, stack, program } = scene;
    await stack.up(program({}, patient));
    const issued = await credentialsIn(lockserver);
    await ctl(lockserver, issued, "put", "key", "kept");
    const storageClassName = await createFolderClass();
    const moved = { replicas: 3, storageClassName, allowVolumeMigration: true };
    await whileServing(lockserver, () => step(stack, program(moved, patient), { topo: "update" }, () => {}), issued);
    await lockserver.loseVolume(0);
    await step(stack, program(moved, patient), { topo: "update" }, () => {}, { refresh: true });
    expect(await peerSchemes(scene, issued)).toEqual(["https", "https", "https"]);

    await stack.destroy();
    expect(await secretNames(lockserver)).toEqual([]);
    await step(stack, program({ ...moved, tls: false }, patient), { topo: "create" }, () => {});
    expect(await lockserver.etcd.get("key")).toBe("kept");
    expect(await secretNames(lockserver)).toEqual([]);
  },
);

scenario("TLS goes on and off when each run is killed after its first write", {}, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({}, patient));
  await whileServing(lockserver, async (clients) => {
    for (const [tls, scheme] of [
      [{ allowPlainClients: true }, "https"],
      [false, "http"],
    ]) {
      let kills = 0;
      while (await killAfter(stack, program({ tls }, patient), 1)) kills++;
      expect(kills).toBeGreaterThan(15);
      clients.credentials = tls ? await credentialsIn(lockserver) : undefined;
      expect(await peerSchemes(scene, clients.credentials ?? "plain")).toEqual([scheme, scheme, scheme]);
      clients.credentials = undefined;
      expect((await stack.preview(program({ tls }, patient))).changes).toEqual({});
      await expectEmptyPlan(stack);
    }
  });
});

const OWN = { serverSecretName: "server", peerSecretName: "peer", clientSecretName: "client" };

scenario("Secrets of one's own are checked before the first write, and then used", { tls: OWN }, async (scene) => {
  const { lockserver, stack, program } = scene;
  const { namespace } = lockserver;
  const [ca, otherCa] = [await createAuthority(), await createAuthority()];
  const members = lockserver.podNames.map((pod) => `${pod}.topo-peer.${namespace}.svc`);
  const hosts = [`topo-client.${namespace}.svc`, `*.topo-peer.${namespace}.svc`];
  const good = {
    server: await secretData(ca, hosts),
    peer: await secretData(ca, members),
    client: await secretData(ca, []),
  };
  const put = async (name: string, data: object) => {
    await kube.delete("Secret", name, namespace);
    await kube.create("Secret", { metadata: { name, namespace }, data: data as never });
  };
  expect(await failure(stack, "up", program())).toContain(
    `"peer" does not exist. Its certificate needs the names ${members[0]}`,
  );
  for (const [name, data] of Object.entries(good)) await put(name, data);

  const expired = { notBeforeDate: new Date("2020-01-01"), notAfterDate: new Date("2021-01-01") };
  const faults: [string, object, string][] = [
    ["server", { ...good.server, "tls.key": undefined }, "lacks tls.key"],
    ["server", { ...good.server, "tls.key": good.peer["tls.key"] }, "a tls.key that does not match"],
    ["server", { ...good.server, "tls.crt": btoa("text") }, "no certificate in PEM"],
    ["server", await secretData(ca, hosts, { clientAuth: false }), 'lacks the usage "client auth"'],
    ["server", await secretData(ca, members), `lacks ${hosts[0]}`],
    ["peer", await secretData(ca, members.slice(0, 2)), `lacks ${members[2]}`],
    ["peer", await secretData(ca, hosts), `lacks ${members[0]}`],
    ["peer", { ...good.peer, "ca.crt": btoa(otherCa.cert) }, "did not sign its certificate"],
    ["client", await secretData(ca, [], expired), "expired on 2021-01-01"],
    ["client", await secretData(otherCa, []), 'does not trust the certificate in "server"'],
  ];
  for (const [name, data, message] of faults) {
    await put(name, data);
    expect(await failure(stack, "up", program())).toContain(message);
    await put(name, good[name]);
  }
  expect(await lockserver.inventory()).toEqual([]);

  await step(stack, program({}, patient), { topo: "create" }, () => lockserver.expectReady());
  expect(stack.outputs("topo").clientSecretName).toBe("client");
  expect(await ctl(lockserver, await credentialsIn(lockserver, "client"), "put", "a", "b")).toBe("OK");
  await stack.destroy();
  expect(await secretNames(lockserver)).toEqual(["client", "peer", "server"]);
});
