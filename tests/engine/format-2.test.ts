// fixtures/format-2 holds programs, and the state, cluster objects and volumes that release 1.0.0 wrote for them. Every
// later release has to open them whole, so never write them anew: a new format gets a folder of its own.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { Kube } from "../../dev/kube";
import { startEtcdOperator } from "../../dev/operators/etcd-io";
import { startVitessOperator } from "../../dev/operators/vitess";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { stubFor } from "../../provider/pulumi/program/stub";
import { eventually } from "../support/cluster";
import { definitionOf, installDefinition, installDefinitions } from "../support/definitions";
import { ETCDCTL, Etcd, isReady } from "../support/etcd";
import { disksOf, Fixture, oursIn } from "../support/format-2";
import { modelOf } from "../support/previews";
import { ctl } from "../support/tls";

// The volumes and the certificates name their namespaces, and the shared cluster must not get the snapshot class's CRD.
let sandbox: Sandbox;
let kube: Kube;

beforeAll(async () => {
  sandbox = await startSandbox({
    node: true,
    async prepare({ kubeconfig }) {
      kube = new Kube(kubeconfig);
      await installDefinitions(kube);
      await installDefinition(kube, definitionOf("VolumeSnapshotClass"));
    },
  });
});

afterAll(async () => {
  kube.close();
  await sandbox.stop();
});

const members = (namespace: string): Promise<any[]> => kube.list("Pod", namespace, "!job-name");
const isSame = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);
const byName = (objects: any[], read: (object: any) => unknown) =>
  Object.fromEntries(objects.map((object) => [object.metadata.name, read(object)]));

/** A client without TLS. */
async function plainClient(pod: string, namespace: string) {
  return new Etcd([`${(await kube.get("Pod", pod, namespace)).status.podIP}:2379`]);
}

async function secureCtl(...args: string[]) {
  const { data } = await kube.get("Secret", "secure-client-tls", "settled");
  const [ca, cert, key] = ["ca.crt", "tls.crt", "tls.key"].map((name) => atob(data[name]));
  const pods = async () => [await kube.get("Pod", "secure-0", "settled")];
  return eventually(() => ctl({ address: "secure-client.settled.svc:2379", pods } as any, { ca, cert, key }, ...args));
}

async function folderOf(claim: string, namespace: string) {
  return join(disksOf(sandbox), (await kube.get("PersistentVolumeClaim", claim, namespace)).spec.volumeName);
}

async function snapshotsIn(claim: string, namespace: string) {
  const folder = await folderOf(claim, namespace);
  const files = readdirSync(folder).filter((file) => file.endsWith(".db"));
  return Object.fromEntries(files.map((file) => [file, readFileSync(join(folder, file), "base64")]));
}

/** The reclaim policy of each disk, by its claim. */
async function policiesIn(namespace: string) {
  const volumes = (await kube.list("PersistentVolume")).filter(({ spec }) => spec.claimRef?.namespace === namespace);
  return Object.fromEntries(volumes.map(({ spec }) => [spec.claimRef.name, spec.persistentVolumeReclaimPolicy]));
}

/** All that stays the same while nothing is restarted, replaced or issued anew. */
async function identity(namespace: string) {
  const uid = ({ metadata }: any) => [metadata.uid, metadata.deletionTimestamp];
  return {
    pods: byName(await members(namespace), (pod) => [uid(pod), pod.status.containerStatuses[0].restartCount]),
    sets: byName(await kube.list("StatefulSet", namespace), (set) => [uid(set), set.spec.template]),
    claims: byName(await kube.list("PersistentVolumeClaim", namespace), uid),
    secrets: byName(await kube.list("Secret", namespace), ({ data }) => data),
    snapshots: [await snapshotsIn("plain-backup", namespace), await snapshotsIn("secure-backup", namespace)],
  };
}

/** Runs the Job that the CronJob's controller would start in that minute. */
async function runSchedule(name: string, namespace: string, minute: number) {
  const { metadata, spec }: any = await kube.get("CronJob", name, namespace);
  const template = spec.jobTemplate.metadata;
  const scheduled = new Date(minute * 60_000).toISOString().replace(".000", "");
  const own = {
    name: `${name}-${minute}`,
    namespace,
    annotations: { ...template.annotations, "batch.kubernetes.io/cronjob-scheduled-timestamp": scheduled },
    ownerReferences: [{ apiVersion: "batch/v1", kind: "CronJob", name, uid: metadata.uid, controller: true }],
  };
  await kube.create("Job", { metadata: { ...template, ...own }, spec: spec.jobTemplate.spec });
  await eventually(async () => expect((await kube.get("Job", own.name, namespace)).status.succeeded).toBe(1));
}

test("the stub's text is the one in state, for all seven resources", () => {
  const stubs = oursIn(new Fixture("settled").read("state")).map(({ type, outputs }) => [
    type.split(":").at(-1),
    outputs.__provider,
  ]);
  expect(new Set(stubs.map(([type]) => type)).size).toBe(7);
  for (const [type, stub] of stubs) expect(stubFor(type)).toBe(stub);
});

// `plain` has no `tls`, a secret flag, and three scheduled snapshots, all from before its key "later". `secure` has
// TLS and "Delete", and was restored from the last of them. `volumes` has grown the StatefulSet `db`.
test.concurrent("its stack opens with its data, restarts only the lockservers, and still prunes and restores its snapshots", async () => {
  const namespace = "settled";
  const fixture = new Fixture(namespace);
  const stack = await fixture.restore(sandbox, kube);
  const operators = await Promise.all([
    startVitessOperator(kube, namespace),
    startEtcdOperator(kube, namespace, { etcdctl: ETCDCTL, asReleased: true }),
  ]);
  try {
    const program = fixture.read("program");
    await eventually(async () => expect((await members(namespace)).filter(isReady)).toHaveLength(7));
    const before = await identity(namespace);

    const preview = await stack.preview(program);
    expect(preview.changes).toEqual({ plain: "update", secure: "update", vitess: "update", store: "update" });
    expect(preview.output).toMatch("last written by an earlier release");
    expect(preview.warnings("secure")).toMatch("Its only member restarts");
    expect(await modelOf(JSON.parse(preview.stdout))).toMatchObject({ labels: ["changes"] });
    const { changes, output } = await stack.up();
    expect(changes).toEqual(preview.changes);
    expect((await stack.preview(program, { refresh: true })).changes).toEqual({});
    const after = await identity(namespace);
    const changed = (part: string) =>
      Object.keys(before[part]).filter((name) => !isSame(before[part][name], after[part][name]));
    expect([changed("pods"), changed("sets")]).toEqual([
      ["plain-0", "secure-0"],
      ["plain", "secure"],
    ]);
    expect(changed("secrets")).toEqual(["secure-peer-1"]);
    expect([after.claims, after.snapshots]).toEqual([before.claims, before.snapshots]);
    const policies = await policiesIn(namespace);
    expect(
      Object.keys(policies)
        .filter((claim) => policies[claim] === "Delete")
        .sort(),
    ).toEqual(["data-db-0", "data-secure-0"]);
    expect(stack.stateText() + output).not.toContain("73519246");

    const plain = await plainClient("plain-0", namespace);
    expect(await plain.get("later")).toBe("in no snapshot");
    for (const pod of ["plain-0", "vitess-2", "store-0"])
      expect(await (await plainClient(pod, namespace)).get("key")).toBe("precious");
    expect(await secureCtl("get", "--print-value-only", "key")).toBe("precious");

    const [oldest, older, newest, latest] = Object.keys(before.snapshots[0]).sort();
    expect([oldest, latest]).toEqual(["plain-backup-29978310.db", "plain-latest.db"]);
    const minute = Math.max(Math.floor(Date.now() / 60_000), 29978313);
    await runSchedule("plain-backup", namespace, minute);
    const saved = `plain-backup-${minute}.db`;
    expect(Object.keys(await snapshotsIn("plain-backup", namespace)).sort()).toEqual([older, newest, saved, latest]);
    expect(readlinkSync(join(await folderOf("plain-backup", namespace), latest))).toBe(saved);

    await secureCtl("put", "key", "overwritten");
    program.secure.args.restoreFrom.file = older;
    expect((await stack.up(program)).changes).toEqual({ secure: "replace" });
    expect(await secureCtl("get", "--print-value-only", "key")).toBe("precious");
  } finally {
    await Promise.all(operators.map((operator) => operator.stop()));
  }
});

// The provider was killed while it moved three members under "Retain". `topo-2` has moved, `topo-1` has left etcd and
// still has its old claim, and `topo-0` is yet to move.
test.concurrent("its interrupted move finishes, and keeps the data, the old disks and the snapshot from before it", async () => {
  const namespace = "moving";
  const fixture = new Fixture(namespace);
  const stack = await fixture.restore(sandbox, kube);
  await eventually(async () => expect((await members(namespace)).filter(isReady)).toHaveLength(2));
  const claims = async () => byName(await kube.list("PersistentVolumeClaim", namespace), (claim) => claim);
  const [before, snapshots] = [await claims(), await snapshotsIn("topo-backup", namespace)];
  expect(Object.keys(snapshots)).toEqual(["topo-before-move.db"]);

  expect((await stack.up(fixture.read("program"))).changes).toEqual({ topo: "update" });
  const after = await claims();
  const classes = [0, 1, 2].map((ordinal) => after[`data-topo-${ordinal}`].spec.storageClassName);
  expect(classes).toEqual(Array(3).fill("format-two-new"));
  expect(after["data-topo-2"].metadata.uid).toBe(before["data-topo-2"].metadata.uid);
  for (const { spec } of Object.values<any>(before))
    expect((await kube.get("PersistentVolume", spec.volumeName)).spec.persistentVolumeReclaimPolicy).toBe("Retain");
  const etcd = await plainClient("topo-1", namespace);
  expect((await etcd.members()).map(({ name }) => name).sort()).toEqual(["topo-0", "topo-1", "topo-2"]);
  expect(await etcd.get("key")).toBe("precious");
  expect(await snapshotsIn("topo-backup", namespace)).toMatchObject(snapshots);
  expect((await stack.preview(undefined, { refresh: true })).changes).toEqual({});
});
