import { runProbe } from "../../dev/node/probe";
import { eventually, kube, unique } from "../support/cluster";
import { secret, unknown } from "../support/description";
import { Driver } from "../support/driver";
import { Etcd, metric } from "../support/etcd";
import { expectEmptyPlan, failure, step } from "../support/lifecycle";
import { scenario, uidsOf } from "../support/lockserver";

const GIB = 1024 ** 3;
const QUOTA = "etcd_server_quota_backend_bytes";

/** Reserved for the first member, so that no other test's claim binds it. */
async function createStaticVolume(namespace: string, storageClassName: string) {
  const name = unique("static");
  const claimRef = { namespace, name: "data-topo-0" };
  const size = { capacity: { storage: "12Gi" }, accessModes: ["ReadWriteOnce"] };
  await kube.create("PersistentVolume", {
    metadata: { name },
    spec: { storageClassName, claimRef, ...size, hostPath: { path: `/${name}` } },
  });
  return name;
}

scenario(
  "a Vitess lockserver spec gives claims of the size it asks for",
  {},
  async ({ lockserver, stack, program }) => {
    const resources = { limits: { memory: "256Mi" }, requests: { cpu: "100m", memory: "256Mi" } };
    const spec = {
      createClientService: true,
      createPDB: true,
      createPeerService: true,
      size: "20Gi",
      volume: { accessModes: ["ReadWriteOnce"], dataSource: null },
      image: "quay.io/coreos/etcd:v3.3.13",
      resources,
    };
    const { up } = await step(stack, program(spec), { topo: "create" }, () => lockserver.expectSize("20Gi"));
    expect(up.warnings()).toBe("");
    expect(up.messages.at(-1)?.text).toMatch(/3 of 3 members Ready/);
    const [pod] = await lockserver.pods();
    expect(pod.spec.containers[0]).toMatchObject({ image: spec.image, resources });
    expect(await metric(pod, "etcd_server_has_leader")).toBe(1);
    await lockserver.etcd.put("key", "value");
    expect(await lockserver.etcd.get("key")).toBe("value");
    expect((await lockserver.service("peer")).spec).toMatchObject({
      clusterIP: "None",
      publishNotReadyAddresses: true,
    });
    await eventually(async () => expect((await lockserver.budget()).status.disruptionsAllowed).toBe(1));
  },
);

scenario("five members form one cluster", { replicas: 5 }, async ({ lockserver, stack, program }) => {
  await stack.up(program());
  expect((await lockserver.etcd.members()).map(({ name }) => name).sort()).toEqual(lockserver.podNames);
  expect(stack.outputs("topo").claimNames).toEqual(lockserver.claimNames);
});

scenario("the quota fits the volume, and compaction is on", { replicas: 1, size: "4608Mi" }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program());
  const [pod] = await lockserver.pods();
  expect(await metric(pod, QUOTA)).toBe(2 * GIB);
  expect(pod.spec.containers[0].args).toContain("--auto-compaction-mode=revision");

  expect((await stack.preview(program({ size: "100Gi" }))).warnings()).toMatch(`to ${8 * GIB} to use more of it`);
  const quota = (bytes: number) => program({ extraFlags: { "quota-backend-bytes": String(bytes) } });
  expect((await stack.preview(quota(4 * GIB))).warnings()).toMatch(/can fill up before the quota stops writes/);
  expect(await failure(stack, "preview", quota(5 * GIB))).toMatch(/a quota that the volume cannot hold/);

  await stack.up(program({ extraEnv: [{ name: "ETCD_QUOTA_BACKEND_BYTES", value: String(GIB) }] }));
  expect(await metric((await lockserver.pods())[0], QUOTA)).toBe(GIB);
});

scenario("a full quota fails neither probe", { replicas: 1 }, async ({ lockserver, stack, program }) => {
  await stack.up(program({ image: "quay.io/coreos/etcd:v3.4.16", extraFlags: { "quota-backend-bytes": "100000" } }));
  const [pod] = await lockserver.pods();
  const etcd = new Etcd([`${pod.status.podIP}:2379`]);
  await eventually(() => expect(etcd.ctl("put", "key", "x".repeat(90_000))).rejects.toThrow(/space exceeded/));
  await eventually(async () => expect(await etcd.ctl("alarm", "list")).toMatch(/NOSPACE/));

  const [container] = pod.spec.containers;
  const target = { container, address: pod.status.podIP };
  expect(await runProbe({ httpGet: { path: "/health", port: 2379 }, timeoutSeconds: 5 }, target)).toMatch(/503/);
  expect(await runProbe(container.livenessProbe, target)).toBeUndefined();
  expect(await runProbe(container.readinessProbe, target)).toBeUndefined();
});

scenario("without waitForReady, a create ends before any member runs", { waitForReady: false }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({ nodeSelector: { disk: "absent" } }));
  await eventually(async () => expect(await lockserver.pods()).toHaveLength(3));
  await eventually(async () =>
    expect((await kube.get("StatefulSet", "topo", lockserver.namespace)).status?.updateRevision).toBeDefined(),
  );
  await expectEmptyPlan(stack);
});

scenario("unknown values plan a create, and secrets stay out of messages", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program, className } = scene;
  const late = { size: unknown("10Gi"), storageClassName: unknown(className), image: unknown("etcd:v3.6.14") };
  await step(stack, program({ ...late, replicas: unknown(1) }), { topo: "create" }, () =>
    lockserver.expectSize("10Gi"),
  );

  const crashing = program(
    { ...late, extraFlags: { "snapshot-count": secret("hunter2-hunter2") } },
    { customTimeouts: { update: "5s" } },
  );
  const { ok, output } = await stack.up(crashing, { mayFail: true });
  expect(ok).toBe(false);
  expect(output).not.toContain("hunter2");
});

scenario("a missing class is refused before anything is created, with a list", {}, async (scene) => {
  const { lockserver, stack, program, className } = scene;
  // One free volume is not enough for three members.
  await createStaticVolume(lockserver.namespace, "no-such-class");
  for (const [storageClassName, problem] of [
    [undefined, "names no StorageClass and the cluster has no default"],
    ["no-such-class", 'asks for the StorageClass "no-such-class", which does not exist'],
  ]) {
    expect((await stack.preview(program({ storageClassName }))).warnings()).toContain(problem);
    const error = await failure(stack, "up");
    expect(error).toContain(problem);
    expect(error).toContain(className);
  }
  expect([await lockserver.inventory(), stack.entries]).toEqual([[], []]);
});

for (const [how, storageClassName] of [
  ["with no class", ""],
  ["under a class name that does not exist", unique("manual")],
]) {
  scenario(`static volumes work ${how}, and cannot grow`, { replicas: 1, storageClassName }, async (scene) => {
    const { lockserver, stack, program } = scene;
    const name = await createStaticVolume(lockserver.namespace, storageClassName);
    await step(stack, program(), { topo: "create" }, async () => {
      expect((await lockserver.claims())[0].spec).toMatchObject({ volumeName: name, storageClassName });
    });
    expect(await failure(stack, "up", program({ size: "20Gi" }))).toMatch(/cannot grow its volumes/);
  });
}

scenario("a pod that the server refuses leaves nothing behind", {}, async ({ lockserver, stack, program }) => {
  const invalid = program({ tolerations: [{ key: "a", operator: "Exists", value: "b" }] });
  expect(await failure(stack, "preview", invalid)).toMatch(/tolerations/);
  expect(await failure(stack, "up", invalid)).toMatch(/tolerations/);
  expect(await lockserver.inventory()).toEqual([]);
});

scenario("another stack's lockserver is taken only by force, with its data", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  await stack.up(program({ volumeRetention: "Delete" }));
  const before = await lockserver.identity();
  const other = new Driver();
  expect(await failure(other, "preview", program({ adopt: true }))).toMatch(/is managed by the stack/);
  expect((await other.preview(program({ adopt: "force", replicas: 3 }))).warnings()).toMatch("replicas (1 to 3)");
  await step(other, program({ adopt: "force" }), { topo: "create" }, async () => {
    expect((await stack.destroy()).warnings()).toMatch(/has taken it over/);
    expect(await lockserver.identity()).toEqual(before);
  });
});

scenario("a Service that somebody else made is neither taken nor deleted", { replicas: 1 }, async (scene) => {
  const { lockserver, stack, program } = scene;
  const metadata = { name: "topo-client", namespace: lockserver.namespace };
  const service = await kube.create("Service", { metadata, spec: { ports: [{ port: 80 }] } });
  expect(await failure(stack, "preview", program())).toMatch(/topo-client.*already exists/);
  await stack.up(program({ createClientService: false }));
  await stack.destroy();
  expect(uidsOf([await lockserver.service("client")])).toEqual(uidsOf([service]));
});
