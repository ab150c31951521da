// `snapshot`, `upload`, and the commands over TLS. Real etcdctl judges the files.
import { execFile, spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { generate } from "selfsigned";
import { FaultProxy } from "../../dev/proxy";
import { createAuthority } from "../../dev/sandbox/certificates";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { LOCKSERVER } from "../../provider/etcd/lockserver/fields";
import { cli } from "../support/cli";
import { createNamespace, eventually, kube, sandbox, scratchFile, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { createFolderClass, ETCDCTL, Etcd, readyPod } from "../support/etcd";
import { scenario } from "../support/lockserver";
import { EtcdIo, startOperators, Vitess } from "../support/operators";
import { holderOf, inOneNamespace } from "../support/roles";

const MIB = 2 ** 20;
const admin = { KUBECONFIG: sandbox.kubeconfig };
const newFolder = () => mkdtempSync(join(sandbox.dir, "snapshots-"));
const etcdctl = async (...args: string[]) => (await promisify(execFile)(ETCDCTL, args, { env: {} })).stdout;
const SAVED = {
  code: 0,
  stdout: expect.stringMatching(/^Saved /),
  stderr: expect.stringMatching(/^(Received .*\n)*$/),
};
const failure = (message: RegExp) => ({ code: 1, stdout: "", stderr: expect.stringMatching(message) });

/** A restore checks the file's hash. */
async function revisionIn(file: string) {
  await etcdctl("snapshot", "restore", file, `--data-dir=${join(newFolder(), "etcd")}`);
  return JSON.parse(await etcdctl("snapshot", "status", file, "-w", "json")).revision;
}

const write = async (etcd: Etcd, value: string) =>
  JSON.parse(await eventually(() => etcd.ctl("put", unique("key"), value, "-w", "json"))).header.revision;

/** A way to the API server on which a connection is cut, or stalls, once it has carried a mebibyte. */
async function withFaultyRoute(fault: "cut" | "stall", use: (env: object, struck: Promise<unknown>) => Promise<void>) {
  const sockets: Socket[] = [];
  let faults = 0;
  const server = createServer((near) => {
    const far = connect(Number(new URL(sandbox.server).port), "127.0.0.1");
    sockets.push(near, far);
    let carried = 0;
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on("error", () => {}).on("close", () => to.destroy());
      from.on("data", (data) => {
        carried += data.length;
        if (carried < MIB) return void to.write(data);
        server.emit("fault", ++faults);
        fault === "cut" ? from.destroy() : from.pause();
      });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cluster = { server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, ca: sandbox.ca };
  try {
    await use({ KUBECONFIG: scratchFile(kubeconfigFor(cluster, { token: sandbox.token })) }, once(server, "fault"));
    expect(faults).toBeGreaterThan(0);
  } finally {
    for (const socket of sockets) socket.destroy();
    server.close();
  }
}

/** Runs the built command, and interrupts it in the middle of its transfer. */
function interrupt(args: string[], isUnderWay: () => void) {
  return withFaultyRoute("stall", async (env, struck) => {
    const child = spawn(process.execPath, [join(__dirname, "../../dist/cli/entry/main.js"), ...args], {
      env: { ...env },
    });
    const ended = once(child, "exit");
    await Promise.race([struck, ended]);
    await eventually(isUnderWay).finally(() => child.kill("SIGINT"));
    expect(await ended).toEqual([null, "SIGINT"]);
  });
}

scenario("a snapshot is whole or absent, with a quorum and without", {}, async ({ lockserver, stack, program }) => {
  const { namespace, etcd } = lockserver;
  await stack.up(program());
  let revision = 0;
  for (let i = 0; i < 20; i++) revision = await write(etcd, randomBytes(50_000).toString("hex"));
  const folder = newFolder();
  const file = join(folder, "topo.db");
  const once = ["snapshot", `${namespace}/topo`, "--output", file];
  const args = [...once, "--overwrite"];
  const saved = await cli(once, "", await holderOf(["etcd-admin"], namespace));
  expect(saved).toEqual({
    code: 0,
    stdout: expect.stringContaining(file),
    stderr: expect.stringMatching(/^Received /),
  });
  expect(await revisionIn(file)).toBe(revision);
  expect(statSync(file).mode & 0o777).toBe(0o600);

  const good = readFileSync(file);
  const expectUntouched = () =>
    expect([readdirSync(folder), readFileSync(file).equals(good)]).toEqual([["topo.db"], true]);
  const expectFailure = async (env: object, message: RegExp, more: string[] = []) => {
    expect(await cli([...args, ...more], "", { ...env })).toEqual(failure(message));
    expectUntouched();
  };
  await write(etcd, "not in the file");
  expect(await cli(once, "", admin)).toEqual(failure(/exists, and stays as it is.*--overwrite/));
  expectUntouched();
  await withFaultyRoute("cut", (env) => expectFailure(env, /was not saved.*connection closed/));
  await withFaultyRoute("stall", (env) => expectFailure({ ...env, KUBE_STORAGE_REQUEST_TIMEOUT: "5" }, /within 5 s/));
  await interrupt(args, () => expect(readdirSync(folder)).toHaveLength(2));
  expectUntouched();
  await expectFailure(admin, /not a regular file/, ["--output", folder]);
  await expectFailure(admin, /Could not write.*ENOENT/, ["--output", join(folder, "absent/topo.db")]);
  await expectFailure(admin, /No EtcdCluster named.*--kind EtcdLockserver/, ["--kind", "EtcdCluster"]);
  await expectFailure(await holderOf(["preview"]), /pods\/portforward/);

  const proxy = await FaultProxy.start(sandbox);
  try {
    const env = { KUBECONFIG: proxy.kubeconfig };
    const line = (data: Buffer) => `${JSON.stringify({ result: { blob: data.toString("base64") } })}\n`;
    const answerWith = (body: string) => {
      proxy.intercept = ({ path }) => (path.endsWith("/snapshot") ? { status: 200, body } : "forward");
    };
    answerWith(line(Buffer.from(good).fill(~good[MIB], MIB, MIB + 1)));
    await expectFailure(env, /does not match its hash/);
    answerWith(line(good.subarray(0, MIB)));
    await expectFailure(env, /does not match its hash/);
    answerWith(`${line(good.subarray(0, MIB))}{"error":{"message":"server stopped"}}`);
    await expectFailure(env, /topo-\d answered: server stopped/);

    // topo-0 says that it lags, and no member can commit.
    revision = await write(etcd, "last");
    const pods = await lockserver.pods();
    for (const { status } of pods) await new Etcd([`${status.podIP}:2379`]).get("key");
    const url = `http://${pods[0].status.podIP}:2379/v3/maintenance/status`;
    const status: any = await (await fetch(url, { method: "POST", body: "{}" })).json();
    proxy.intercept = ({ path }) => {
      if (path.endsWith("/alarm") || path.includes("/topo-1/")) return "drop";
      const body = { ...status, header: { ...status.header, revision: "9" } };
      return /topo-0.*status$/.test(path) ? { status: 200, body } : "forward";
    };
    expect(await cli(args, "", env)).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^warning: .*no quorum.*topo-2/),
    });
    expect(await revisionIn(file)).toBe(revision);
  } finally {
    await proxy.stop();
  }

  await etcd.ctl("user", "add", "root:secret");
  await etcd.ctl("user", "grant-role", "root", "root");
  await etcd.ctl("auth", "enable");
  expect(await cli(args, "", admin)).toEqual(failure(/refuses our requests.*user name.*--password-secret/));
});

test.concurrent("the operators' etcds give snapshots too, and --kind chooses between namesakes", async () => {
  const site = await startOperators();
  const [vitess, etcdIo] = [new Vitess(site, "topo"), new EtcdIo(site, "topo")];
  try {
    const image = "quay.io/coreos/etcd:v3.3.13";
    await new Driver().up({ vitess: vitess.declare({ image }), etcdIo: etcdIo.declare() });
    const file = join(newFolder(), "topo.db");
    const args = ["snapshot", `${site.namespace}/topo`, "-o", file, "--overwrite"];
    expect(await cli(args, "", admin)).toEqual(failure(/Several.*--kind VitessLockserver or --kind EtcdCluster/));
    await write(await vitess.etcd(), "so that the revisions differ");
    for (const [kind, store] of Object.entries({ VitessLockserver: vitess, EtcdCluster: etcdIo })) {
      const revision = await write(await store.etcd(), kind);
      expect(await cli([...args, "--kind", kind], "", admin)).toEqual(SAVED);
      expect(await revisionIn(file)).toBe(revision);
    }
  } finally {
    await site.stop();
  }
});

test.concurrent("an upload arrives whole or not at all, overwrites nothing, and leaves no pod", async () => {
  const namespace = await createNamespace("upload", { "pod-security.kubernetes.io/enforce": "restricted" });
  // It is larger than what the sockets on the way can hold.
  const database = randomBytes(24 * MIB);
  const snapshot = Buffer.concat([database, createHash("sha256").update(database).digest()]);
  const input = join(newFolder(), "local.db");
  const env = await holderOf(["etcd-admin"], namespace);
  const args = ["upload", `${namespace}/saved`, "--input", input, "--storage-class", await createFolderClass()];

  writeFileSync(input, snapshot.subarray(0, -1));
  expect(await cli(args, "", env)).toEqual(failure(/local.db: does not match the hash/));
  expect(await kube.list("PersistentVolumeClaim", namespace)).toEqual([]);
  writeFileSync(`${input}.gz`, gzipSync(snapshot, { level: 0 }).subarray(0, -1));
  expect(await cli([...args, "--input", `${input}.gz`], "", env)).toEqual(failure(/local.db.gz: is not a whole gzip/));
  writeFileSync(input, snapshot);
  expect(await cli(args, "", env)).toMatchObject({
    code: 0,
    stdout: 'restoreFrom: { claimName: "saved", file: "local.db" }\n',
  });

  const { spec } = await kube.get("PersistentVolumeClaim", "saved", namespace);
  const folder = join(sandbox.dir, "node/disk/volumes", spec.volumeName);
  const expectOnlyTheFirst = () =>
    eventually(async () => {
      expect([readdirSync(folder), await kube.list("Pod", namespace)]).toEqual([["local.db"], []]);
      expect(readFileSync(join(folder, "local.db")).equals(snapshot)).toBe(true);
    });
  await expectOnlyTheFirst();

  const other = database.subarray(1);
  writeFileSync(input, Buffer.concat([other, createHash("sha256").update(other).digest()]));
  expect(await cli(args, "", env)).toEqual(failure(/already has "local.db"/));
  const second = [...args, "--name", "second.db"];
  expect(await cli([...second, "--image", "busybox:missing"], "", env)).toEqual(failure(/did not start.*--image/));
  await withFaultyRoute("cut", async (env) => {
    expect(await cli(second, "", { ...env })).toEqual(failure(/through the API server's attach/));
  });
  await expectOnlyTheFirst();
  await interrupt(second, () => expect(readdirSync(folder)).toHaveLength(2));
  await expectOnlyTheFirst();
  await kube.delete("Namespace", namespace);
});

test.concurrent("snapshot, defrag and doctor reach a member that wants a client certificate", async () => {
  const namespace = await createNamespace("tls");
  const metadata = (name: string, labels = {}) => ({ name, namespace, labels });
  const ca = await createAuthority();
  const host = `topo-0.peer.${namespace}.svc`;
  const day = (days: number) => new Date(Date.now() + days * 86_400_000);
  const { cert, private: key } = await generate([{ name: "commonName", value: "topo" }], {
    keyType: "ec",
    algorithm: "sha256",
    ca,
    notBeforeDate: day(-9),
    notAfterDate: day(1),
    extensions: [
      {
        name: "subjectAltName",
        altNames: [
          { type: 2, value: host },
          { type: 2, value: "localhost" },
        ],
      },
    ],
  });
  await kube.create("Secret", {
    metadata: metadata("server"),
    stringData: { "ca.crt": ca.cert, "tls.crt": cert, "tls.key": key },
  });
  const { labels } = LOCKSERVER.layout({ metadata: metadata("topo") });
  const ours = { "app.kubernetes.io/managed-by": "pulumi-kube-storage" };
  await kube.create("Service", { metadata: metadata("peer"), spec: { clusterIP: "None", selector: labels } });
  const container = {
    name: "etcd",
    image: "etcd:v3.6.4",
    command: ["etcd"],
    args: [
      "--listen-client-urls=https://0.0.0.0:2379",
      `--advertise-client-urls=https://${host}:2379`,
      "--listen-peer-urls=http://0.0.0.0:2380",
      `--initial-advertise-peer-urls=http://${host}:2380`,
      `--initial-cluster=default=http://${host}:2380`,
      "--listen-metrics-urls=http://0.0.0.0:2381",
      "--cert-file=/etc/tls/tls.crt",
      "--key-file=/etc/tls/tls.key",
      "--trusted-ca-file=/etc/tls/ca.crt",
      "--client-cert-auth",
    ],
    terminationMessagePolicy: "FallbackToLogsOnError",
    readinessProbe: { httpGet: { path: "/health", port: 2381 } },
    volumeMounts: [{ name: "tls-server", mountPath: "/etc/tls" }],
  };
  const template = {
    metadata: { labels, annotations: { "pulumi-kube-storage/client-trust": ca.cert } },
    spec: { containers: [container], volumes: [{ name: "tls-server", secret: { secretName: "server" } }] },
  };
  const spec = { serviceName: "peer", selector: { matchLabels: labels }, template };
  await kube.create("StatefulSet", { metadata: metadata("topo", ours), spec });
  const jobTemplate = {
    spec: { template: { spec: { restartPolicy: "Never", containers: [{ name: "save", image: "a" }] } } },
  };
  await kube.create("CronJob", {
    metadata: metadata("topo-backup", { ...ours, "app.kubernetes.io/name": "etcd-snapshot" }),
    spec: { schedule: "@yearly", suspend: true, jobTemplate },
  });
  await readyPod("topo-0", namespace);

  const env = await holderOf([inOneNamespace("preview"), "etcd-admin"], namespace);
  const file = join(newFolder(), "topo.db");
  const save = ["snapshot", `${namespace}/topo`, "-o", file, "--overwrite"];
  expect(await cli(["defrag", `${namespace}/topo`], "", env)).toMatchObject({ code: 0, stderr: "" });
  expect((await cli(save, "", env)).code).toBe(0);
  await revisionIn(file);

  const doctor = async (env: NodeJS.ProcessEnv) => {
    const { stdout, stderr } = await cli(["doctor", "-n", namespace, "--json"], "", env);
    return { codes: JSON.parse(stdout).findings.map(({ code }) => code), stderr };
  };
  const seen = await doctor(env);
  expect(seen.codes).toEqual(["etcd-certificate-expiring", "etcd-snapshot-overdue", "etcd-snapshot-none"]);
  expect(seen.stderr).not.toMatch(/secrets|jobs|portforward/);
  const reader = await holderOf([inOneNamespace("preview")], namespace);
  expect(await doctor(reader)).toEqual({
    codes: ["etcd-snapshot-overdue", "etcd-snapshot-none"],
    stderr: expect.stringMatching(/get secrets.*\n$/),
  });
  expect(await cli(save, "", reader)).toEqual(failure(/"get" on "secrets"/));

  const defragLabels = { ...ours, "app.kubernetes.io/name": "etcd-defrag" };
  const defrag = await kube.create("CronJob", {
    metadata: metadata("topo-defrag", defragLabels),
    spec: { schedule: "@yearly", suspend: true, jobTemplate },
  });
  const owner = { apiVersion: "batch/v1", kind: "CronJob", name: "topo-defrag", uid: defrag.metadata.uid };
  await kube.create("Job", {
    metadata: { ...metadata("topo-defrag-1", defragLabels), ownerReferences: [owner] },
    spec: { ...jobTemplate.spec, parallelism: 0, activeDeadlineSeconds: 1 },
  });
  await eventually(async () => expect((await doctor(reader)).codes).toContain("etcd-defrag-failed"));

  await kube.patch("Secret", "server", { stringData: { "tls.key": ca.key } }, namespace);
  expect(await cli(save, "", env)).toEqual(failure(/^error: No voter of .* answers.*\n$/));
  await kube.delete("Secret", "server", namespace);
  expect(await cli(save, "", env)).toEqual(failure(/No voter/));
  expect((await doctor(env)).codes).toContain("etcd-secret-missing");
  await kube.delete("Namespace", namespace);
});
