// The argument `defrag`, on the model. The script has its tests in tests/cluster/defrag-script.test.ts.
import { changesBetween } from "../../provider/core/changes";
import { normalise } from "../../provider/core/normalise";
import { definitionOf } from "../../provider/resources";
import { fire } from "../model/jobs";
import { argsOf, ModelLockserver } from "../model/lockserver";
import { unknown } from "../support/description";
import { expectEmptyPlan } from "../support/lifecycle";

const { table, impact } = definitionOf("EtcdLockserver");
const PLAIN = { tls: false };
const WEEKLY = { ...PLAIN, defrag: { schedule: "30 3 * * 0" } };

const cronJobOf = (topo: ModelLockserver) => topo.get("CronJob", "topo-defrag");
const podOf = (topo: ModelLockserver) => cronJobOf(topo).spec.jobTemplate.spec.template;
const containerOf = (topo: ModelLockserver) => podOf(topo).spec.containers[0];
const namesOf = ({ server }: ModelLockserver, kind: string) => server.list(kind).map(({ metadata }) => metadata.name);
const endpoints = (size: number, scheme = "http") =>
  `--endpoints=${Array.from({ length: size }, (_, i) => `${scheme}://topo-${i}.topo-peer.default.svc:2379`)}`;

async function apply(topo: ModelLockserver, settings: object) {
  expect((await topo.up(settings)).errors()).toBe("");
  const written = topo.writes.map(({ method, target }) => `${method} ${target}`);
  await expectEmptyPlan(topo.stack);
  return written;
}

/** A Job with a status gets no pod from the model, and stays as it is. */
function startRun(topo: ModelLockserver, end?: "Complete" | "Failed") {
  const name = fire(topo.server, cronJobOf(topo));
  topo.edit("Job", name, { status: end ? { conditions: [{ type: end, status: "True" }] } : { active: 1 } });
  return name;
}

test.each([
  [{ defrag: {} }, "defrag.schedule", "is required"],
  [{ defrag: "30 3 * * 0" }, "defrag", "must be an object with schedule"],
  [{ ...WEEKLY, metadata: { name: "a".repeat(46) } }, "defrag", "at most 45 characters"],
])("%j is refused", (settings, path, message) => {
  expect(normalise(table, argsOf(settings)).faults).toEqual([{ path, message: expect.stringContaining(message) }]);
});

test.each([
  [PLAIN, WEEKLY, /^Creates .* one member at a time/],
  [WEEKLY, { ...PLAIN, defrag: { schedule: "0 4 * * *" } }, /^Changes /],
  [{ ...PLAIN, replicas: 1 }, { ...WEEKLY, replicas: 1 }, /etcd does not answer during a run/],
  [WEEKLY, PLAIN, /^Deletes /],
])("the report words the edit from %j to %j", (before, after, sentence) => {
  const [values, wanted] = [before, after].map((settings) => normalise(table, argsOf(settings)).values);
  const applied = { values, uid: "uid", token: "ours", declared: {} };
  const said = impact({ applied, wanted, changes: changesBetween(table, values, wanted), replaces: false });
  expect([said.dataLoss, said.consequences.defrag]).toEqual([undefined, expect.stringMatching(sentence)]);
});

test("adding, changing and removing the schedule writes nothing but the CronJob", async () => {
  const topo = await ModelLockserver.create(PLAIN);
  expect((await topo.preview({ ...PLAIN, defrag: { schedule: unknown("0 4 * * *") } })).errors()).toBe("");
  expect(await apply(topo, WEEKLY)).toEqual(["POST cronjobs/topo-defrag"]);
  expect(podOf(topo).spec.initContainers[0].image).toBe("busybox:1.37-musl");
  const defrag = { schedule: "0 4 * * *", shellImage: "example.com/busybox:1" };
  expect(await apply(topo, { ...PLAIN, defrag })).toEqual(["PATCH cronjobs/topo-defrag"]);
  expect([cronJobOf(topo).spec.schedule, podOf(topo).spec.initContainers[0].image]).toEqual(Object.values(defrag));
  expect(await apply(topo, PLAIN)).toEqual(["DELETE cronjobs/topo-defrag"]);
});

test("the CronJob follows the members, their volumes, their image and their TLS", async () => {
  const topo = await ModelLockserver.create(WEEKLY);
  expect(containerOf(topo).args).toEqual([String(9.5 * 2 ** 30), "/usr/local/bin/etcdctl", endpoints(3)]);
  const image = "gcr.io/etcd-development/etcd:v3.6.15";
  await apply(topo, { ...WEEKLY, replicas: 5, size: "20Gi", image });
  expect(containerOf(topo)).toMatchObject({ image, args: [String(19.5 * 2 ** 30), expect.anything(), endpoints(5)] });
  for (const caGeneration of [1, 2]) {
    await apply(topo, { ...WEEKLY, replicas: 1, size: "20Gi", image, tls: { caGeneration } });
    expect(containerOf(topo).args).toContain(endpoints(1, "https"));
    const secrets = podOf(topo).spec.volumes.flatMap(({ secret }) => secret?.secretName ?? []);
    expect(secrets).toEqual([`topo-server-${caGeneration}`, `topo-peer-${caGeneration}`]);
  }
});

test("the NetworkPolicy admits its pods, and no Service selects them", async () => {
  const closed = { createNetworkPolicy: true, allowedClients: [{ podSelector: { matchLabels: { app: "a" } } }] };
  const topo = await ModelLockserver.create({ ...WEEKLY, ...closed });
  const { labels } = podOf(topo).metadata;
  const selects = (selector: object) => Object.entries(selector).every(([key, value]) => labels[key] === value);
  const openPorts = () =>
    topo
      .get("NetworkPolicy", "topo")
      .spec.ingress.filter(({ from }) => from.some(({ podSelector }) => selects(podSelector.matchLabels)))
      .map(({ ports }) => ports[0].port);
  expect(openPorts()).toEqual([2379]);
  expect(topo.server.list("Service").filter(({ spec }) => selects(spec.selector))).toEqual([]);
  await apply(topo, { ...PLAIN, ...closed });
  expect(openPorts()).toEqual([]);
});

test.each<[string, object | undefined]>([
  ["is missing", undefined],
  ["was edited", { suspend: true }],
  ["was edited", { schedule: "* * * * *" }],
  ["was edited", { concurrencyPolicy: "Allow" }],
])("a CronJob that %s (%j) is drift, which an update mends", async (words, spec) => {
  const topo = await ModelLockserver.create(WEEKLY);
  const before = cronJobOf(topo).spec;
  if (spec) topo.edit("CronJob", "topo-defrag", { spec });
  else topo.server.delete("CronJob", "topo-defrag", "default");
  await topo.stack.refresh();
  expect(topo.stack.outputs("topo").incomplete).toBe(`the CronJob topo-defrag ${words}`);
  await apply(topo, WEEKLY);
  expect(cronJobOf(topo).spec).toEqual(before);
});

test("an update ends a run before it stops a member, and also one that starts meanwhile", async () => {
  const topo = await ModelLockserver.create(WEEKLY);
  const [finished, running] = [startRun(topo, "Complete"), startRun(topo)];
  await expectEmptyPlan(topo.stack);
  expect(namesOf(topo, "Job")).toEqual([finished, running]);

  let late: string;
  topo.cluster.others.push(() => {
    if (topo.writes.some(({ method, target }) => method === "DELETE" && target.startsWith("pods/")))
      late ??= startRun(topo);
  });
  const deleted = (await apply(topo, { ...WEEKLY, annotations: { a: "b" } })).filter((one) => /^DELETE/.test(one));
  const pod = expect.stringMatching("pods/");
  expect(deleted).toEqual([`DELETE jobs/${running}`, pod, `DELETE jobs/${late}`, pod, pod]);
  expect(namesOf(topo, "Job")).toEqual([finished]);
});

test("a refresh tells of a failed run until a later one has started, and plans nothing", async () => {
  const topo = await ModelLockserver.create(WEEKLY);
  const said = async () => (await topo.stack.refresh()).messages.map(({ text }) => text).join();
  const failed = startRun(topo, "Failed");
  expect(await said()).toMatch(`kubectl logs job/${failed} -n default`);
  await expectEmptyPlan(topo.stack);
  startRun(topo, "Complete");
  expect(await said()).not.toMatch("defragmentation");
});

test("somebody else's CronJob of that name is left alone, and is taken only with adopt", async () => {
  const topo = await ModelLockserver.create(PLAIN);
  const jobTemplate = { spec: { template: { spec: { containers: [{ name: "own", image: "own" }] } } } };
  const metadata = { name: "topo-defrag", namespace: "default" };
  topo.server.create("CronJob", { metadata, spec: { schedule: "0 0 * * *", jobTemplate } });
  const theirs = cronJobOf(topo);
  await apply(topo, { ...PLAIN, annotations: { a: "b" } });
  expect((await topo.up(WEEKLY)).errors()).toMatch(/CronJob.*topo-defrag.*Set adopt: true/);
  expect(cronJobOf(topo)).toEqual(theirs);
  await apply(topo, { ...WEEKLY, adopt: true });
  expect(podOf(topo).spec.containers.map(({ name }) => name)).toEqual(["defrag"]);
});

test("a discard makes the CronJob anew, a rename takes it along, and a destroy leaves nothing", async () => {
  const settings = { ...WEEKLY, volumeRetention: "Delete" };
  const topo = await ModelLockserver.create(settings);
  const { uid } = cronJobOf(topo).metadata;
  await apply(topo, { ...settings, size: "5Gi" });
  expect(cronJobOf(topo).metadata.uid).not.toBe(uid);
  startRun(topo);
  await apply(topo, { ...settings, metadata: { name: "other" } });
  topo.cluster.settle();
  expect([namesOf(topo, "CronJob"), namesOf(topo, "Job")]).toEqual([["other-defrag"], []]);
  await topo.stack.destroy();
  expect(namesOf(topo, "CronJob")).toEqual([]);
});

test("a CronJob that state never heard of, as after a kill, is drift and is removed", async () => {
  const topo = await ModelLockserver.create(PLAIN);
  const earlier = JSON.stringify(topo.stack.entries);
  await apply(topo, WEEKLY);
  topo.stack.entries = JSON.parse(earlier);
  await topo.stack.refresh();
  expect(topo.stack.outputs("topo").incomplete).toBe("the CronJob topo-defrag still exists");
  await apply(topo, PLAIN);
  expect(namesOf(topo, "CronJob")).toEqual([]);
});
