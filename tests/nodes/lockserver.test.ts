// Every operation on three or more members, under a client that writes through the Service.
import { statfsSync } from "node:fs";
import { kube } from "../support/cluster";
import { Etcd } from "../support/etcd";
import { command, createLoopClass, metricsOf, type Site, siteScenario, soon } from "../support/nodes";
import "./defrag";

const GIB = 2 ** 30;
const ALL = ["topo-0", "topo-1", "topo-2"];

const restartsOf = async ({ lockserver }: Site, ...ordinals: number[]) =>
  (await lockserver.identity()).restarts.filter((_, ordinal) => ordinals.includes(ordinal));

async function giveLeadershipToFirst({ lockserver }: Site) {
  const { id } = (await lockserver.etcd.members()).find(({ name }) => name === "topo-0");
  await soon(async () => {
    const pods = await lockserver.pods();
    const leads = await Promise.all(pods.map(async (pod) => /^etcd_server_is_leader 1/m.test(await metricsOf(pod))));
    if (!leads[0]) await new Etcd([`${pods[leads.indexOf(true)].status.podIP}:2379`]).ctl("move-leader", id);
  });
}

siteScenario(
  "a roll stops a member only while the others reach each other, whatever DNS has cached",
  {},
  async (site) => {
    expect(new Set((await site.lockserver.pods()).map(({ spec }) => spec.nodeName)).size).toBe(3);
    await giveLeadershipToFirst(site);
    const stopped = await site.whileWriting(() => site.up({ annotations: { generation: "2" } }));
    expect(stopped.sort()).toEqual(ALL);
    await site.expectSettled();
    expect(await site.findings()).toEqual([]);

    const before = await site.lockserver.identity();
    await site.whileWriting(() => site.up({ size: "2Gi" }));
    const { blocks, bsize } = statfsSync(site.volume(1));
    expect(blocks * bsize).toBeGreaterThan(1.9 * GIB);

    await site.whileWriting(async () => {
      expect((await command("defrag", `${site.namespace}/topo`)).stdout.match(/^Defragmented/gm)).toHaveLength(3);
    });
    expect(await site.lockserver.identity()).toEqual(before);
    await site.expectSettled();
  },
);

siteScenario("under TLS, members join, move and are repaired, and each starts once", { tls: {} }, async (site) => {
  await site.client.put("key", "value");
  await site.whileWriting(() => site.up({ replicas: 5 }));
  expect(await restartsOf(site, 3, 4)).toEqual([0, 0]);
  await site.expectSettled(5);
  expect(await site.whileWriting(() => site.up({ replicas: 3 }))).toEqual(["topo-4", "topo-3"]);

  const storageClassName = await createLoopClass();
  await site.whileWriting(() => site.up({ storageClassName, allowVolumeMigration: true }));
  const claims = (await site.lockserver.claims()).slice(0, 3);
  expect(claims.map(({ spec }) => spec.storageClassName)).toEqual(ALL.map(() => storageClassName));
  expect(await restartsOf(site, 0, 1, 2)).toEqual([0, 0, 0]);

  await site.whileWriting(async () => {
    await site.lockserver.loseVolume(1);
    await site.up({}, { refresh: true });
  });
  await site.expectSettled();
  expect(await site.client.get("key")).toBe("value");
});

siteScenario("TLS is turned on while clients switch", {}, async (site) => {
  await site.whileWriting(() => site.up({ tls: { allowPlainClients: true } }));
  await site.useTls();
  await site.whileWriting(() => site.up({ tls: {} }));
  await expect(site.lockserver.etcd.ctl("get", "key")).rejects.toThrow();
  await site.expectSettled();
});

siteScenario("TLS is turned off while clients switch", { tls: { allowPlainClients: true } }, async (site) => {
  site.client.credentials = undefined;
  await site.whileWriting(() => site.up({ tls: false }));
  expect((await site.lockserver.etcd.members()).map(({ peerUrl }) => peerUrl.split(":")[0])).toEqual(
    ALL.map(() => "http"),
  );
  await site.expectSettled();
});

siteScenario("the CA changes while clients switch", { tls: {} }, async (site) => {
  const { ca } = site.client.credentials;
  await site.whileWriting(async () => {
    await site.up({ tls: { caGeneration: 2, keepOldCa: true } });
    await site.useTls();
    await site.up({ tls: { caGeneration: 2 } });
  });
  await site.useTls();
  expect(site.client.credentials.ca).not.toContain(ca);
  await site.expectSettled();
});

siteScenario("the members of an earlier release restart once, and their clients go on", {}, async (site) => {
  const { namespace, stack, lockserver } = site;
  const label = { "pulumi-kube-storage/serving": null };
  const { startupProbe: _, lifecycle: __, ...etcd } = (await lockserver.statefulSet()).spec.template.spec.containers[0];
  etcd.readinessProbe.httpGet.path = "/health?exclude=NOSPACE";
  const spec = { containers: [etcd], initContainers: null, volumes: null, topologySpreadConstraints: null };
  await kube.patch("Service", "topo-client", { spec: { selector: label } }, namespace);
  await kube.patch("PodDisruptionBudget", "topo", { spec: { selector: { matchLabels: label } } }, namespace);
  await kube.patch("StatefulSet", "topo", { spec: { template: { metadata: { labels: label }, spec } } }, namespace);
  await soon(async () => expect((await lockserver.statefulSet()).status.updatedReplicas ?? 0).toBe(0));
  for (const name of ALL) await kube.delete("Pod", name, namespace);
  await soon(async () => {
    expect((await lockserver.pods()).map((pod) => pod.spec.initContainers)).toEqual(ALL.map(() => undefined));
    expect(await site.inService()).toEqual(ALL);
  });
  const state = await stack.export();
  state.deployment.resources.at(-1).outputs.__state.format = 3;
  await stack.import(state);
  await site.client.put("key", "value");

  const preview = await stack.preview();
  expect([preview.changes, preview.warnings()]).toEqual([{ topo: "update" }, expect.stringMatching("restart once")]);
  expect((await site.whileWriting(() => site.up())).sort()).toEqual(ALL);
  await site.expectSettled();
});
