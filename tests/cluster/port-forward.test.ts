// The way to etcd: the provider's client, the real API server, the stand-in node's endpoint and real etcd.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { FaultProxy, statusAnswer, type Verdict } from "../../dev/proxy";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { Connection } from "../../provider/kube/connection";
import { Forbidden, PodUnreachable } from "../../provider/kube/errors";
import { createNamespace, createUser, eventually, kube, sandbox, scratchFile, unique } from "../support/cluster";
import { createFolderClass, Etcd, readyPod } from "../support/etcd";
import { startForwardProxy } from "../support/forward-proxy";

const STATUS = "/v3/maintenance/status";
const PUT = "/v3/kv/put";

let namespace: string;
let proxy: FaultProxy;
let shared: any;
beforeAll(async () => {
  namespace = await createNamespace("tunnel");
  proxy = await FaultProxy.start(sandbox);
  const spec = { clusterIP: "None", selector: { app: "etcd" }, ports: [{ port: 2380 }] };
  await kube.create("Service", { metadata: { name: "peer", namespace }, spec });
  shared = await startMember();
});
afterEach(() => proxy.reset());
afterAll(() => Promise.all([proxy.stop(), kube.delete("Namespace", namespace)]));

const urlOf = (name: string, port = 2380) => `http://${name}.peer.${namespace}.svc:${port}`;
const setPeers = (name: string, peers: string) => kube.patch("ConfigMap", name, { data: { peers } }, namespace);

/** A member that reads its initial cluster from the ConfigMap of its own name, and keeps its data over a restart. */
async function createMember({ name = unique("etcd"), version = "3.4.16", peers = "", state = "new", spec = {} } = {}) {
  await kube.create("ConfigMap", { metadata: { name, namespace }, data: { peers: peers || `${name}=${urlOf(name)}` } });
  const container = {
    name: "etcd",
    image: `quay.io/coreos/etcd:v${version}`,
    command: [
      "etcd",
      `--name=${name}`,
      "--data-dir=/data/etcd",
      "--listen-client-urls=http://0.0.0.0:2379",
      "--listen-peer-urls=http://0.0.0.0:2380",
      `--advertise-client-urls=${urlOf(name, 2379)}`,
      `--initial-advertise-peer-urls=${urlOf(name)}`,
      "--initial-cluster=$(PEERS)",
      `--initial-cluster-state=${state}`,
    ],
    env: [{ name: "PEERS", valueFrom: { configMapKeyRef: { name, key: "peers" } } }],
    volumeMounts: [{ name: "data", mountPath: "/data" }],
    readinessProbe: { httpGet: { path: "/health", port: 2379 } },
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
  const volumes = [{ name: "data", emptyDir: {} }];
  return kube.create("Pod", {
    metadata: { name, namespace, labels: { app: "etcd" } },
    spec: { hostname: name, subdomain: "peer", containers: [container], volumes, ...spec },
  });
}

const startMember = async (options = {}) => readyPod((await createMember(options)).metadata.name, namespace);
const etcdctl = (pod) => new Etcd([`${pod.status.podIP}:2379`]);
const entry = (key: string) => ({ key: btoa(key), value: btoa("written") });

async function connect(kubeconfig = sandbox.kubeconfig) {
  const connection = await Connection.open({ kubeconfig }, {});
  return async ({ metadata }, path: string, body = {}, { timeoutMs = 30_000, port = 2379 } = {}) => {
    const { status, text } = await connection.postToPod({ pod: metadata, port, path, body, timeoutMs });
    return { status, ...JSON.parse(text) };
  };
}

const upgrades = () => proxy.requests.filter(({ path }) => path.endsWith("/portforward"));

async function expectUnreachable(request: Promise<unknown>, cause: RegExp) {
  await expect(request).rejects.toThrow(PodUnreachable);
  await expect(request).rejects.toThrow(cause);
}

test.each([
  ["3.3", "/v3beta"],
  ["3.4", "/v3"],
])("etcd %s gives its status, and lists and adds members by name", async (version, api) => {
  const post = await connect();
  const first = await startMember({ version });
  const [one, two] = [first.metadata.name, unique("etcd")];
  const status = await post(first, `${api}/maintenance/status`);
  expect(status).toMatchObject({ status: 200, version: expect.stringContaining(`${version}.`) });
  expect((await post(first, `${api}/cluster/member/list`)).members).toEqual([
    { ID: status.leader, name: one, peerURLs: [urlOf(one)], clientURLs: [urlOf(one, 2379)] },
  ]);

  // The joiner starts sealed, and gets in only once a restart has read the ConfigMap again.
  await createMember({ name: two, version, peers: "sealed=http://localhost:2380", state: "existing" });
  await eventually(async () => {
    const [container] = (await kube.get("Pod", two, namespace)).status.containerStatuses;
    expect(container.lastState.terminated.message).toContain("couldn't find local name");
  });
  const added = await post(first, `${api}/cluster/member/add`, { peerURLs: [urlOf(two)] });
  expect(added.member.peerURLs).toEqual([urlOf(two)]);
  await setPeers(two, `${one}=${urlOf(one)},${two}=${urlOf(two)}`);
  const second = await readyPod(two, namespace);
  const peerUrl = urlOf(two);
  const id = BigInt(added.member.ID).toString(16);
  await eventually(async () => expect(await etcdctl(first).members()).toContainEqual({ id, name: two, peerUrl }));
  const { members } = await post(second, `${api}/cluster/member/list`);
  expect(members.flatMap(({ peerURLs }) => peerURLs).sort()).toEqual([urlOf(one), urlOf(two)].sort());
  await Promise.all([one, two].map((name) => kube.delete("Pod", name, namespace)));
});

test("etcd's own refusal is an answer", async () => {
  const post = await connect();
  const answer = await post(shared, "/v3/cluster/member/remove", { ID: "1" });
  expect(answer.status).toBeGreaterThanOrEqual(400);
  expect(answer.error).toMatch(/^etcdserver: /);
});

test("a user without the right is told which, and that right is enough", async () => {
  const refused = (await connect((await createUser()).kubeconfig))(shared, STATUS);
  await expect(refused).rejects.toThrow(Forbidden);
  await expect(refused).rejects.toThrow(new RegExp(`"get" and "create" on "pods/portforward".*"${namespace}"`));

  const user = await createUser([{ apiGroups: [""], resources: ["pods/portforward"], verbs: ["get", "create"] }]);
  expect((await (await connect(user.kubeconfig))(shared, STATUS)).status).toBe(200);
});

test.each([
  ["directly", () => sandbox.kubeconfig],
  ["through the proxy", () => proxy.kubeconfig],
])("a pod that is missing, not scheduled or not listening is unreachable %s", async (_how, kubeconfig) => {
  const post = await connect(kubeconfig());
  await expectUnreachable(post({ metadata: { namespace, name: "absent", uid: "1" } }, STATUS), /absent.*not found/);
  const pending = await createMember({ spec: { nodeSelector: { no: "node" } } });
  await expectUnreachable(post(pending, STATUS), /does not have a host assigned/);
  await expectUnreachable(post(shared, STATUS, {}, { port: 2399 }), /port 2399.*ECONNREFUSED/);
});

test("a sealed member that restarts is reached again, and its pod waits for a claim that is missing or going", async () => {
  const post = await connect();
  const claimName = unique("claim");
  const first = await createMember({ spec: { volumes: [{ name: "data", persistentVolumeClaim: { claimName } }] } });
  const { name, labels } = first.metadata;
  const waitsFor = (pod: string, reason: string) =>
    eventually(async () =>
      expect((await kube.get("Pod", pod, namespace)).status.conditions[0].message).toMatch(reason),
    );
  await waitsFor(name, "not found");
  const resources = { requests: { storage: "1Gi" } };
  const spec = { storageClassName: await createFolderClass(), accessModes: ["ReadWriteOnce"], resources };
  await kube.create("PersistentVolumeClaim", { metadata: { name: claimName, namespace }, spec });
  await readyPod(name, namespace);
  const { leader } = await post(first, STATUS);

  await setPeers(name, "sealed=http://localhost:2380");
  await kube.delete("Pod", name, namespace);
  await eventually(async () => expect(await kube.find("Pod", name, namespace)).toBeUndefined());
  await expectUnreachable(post(first, STATUS), /./);
  await kube.create("Pod", { metadata: { name, namespace, labels }, spec: first.spec });
  const second = await readyPod(name, namespace);
  expect((await post(second, "/v3/cluster/member/list")).members).toMatchObject([
    { ID: leader, peerURLs: [urlOf(name)] },
  ]);

  await kube.delete("PersistentVolumeClaim", claimName, namespace);
  const late = await createMember({ spec: { volumes: first.spec.volumes } });
  await waitsFor(late.metadata.name, "is being deleted");
});

test.each(["http", "socks5"] as const)("a tunnel goes through the kubeconfig's %s proxy", async (scheme) => {
  const forward = await startForwardProxy({ scheme });
  try {
    const config: any = kubeconfigFor(sandbox, { token: sandbox.token });
    config.clusters[0].cluster["proxy-url"] = forward.url;
    expect((await (await connect(scratchFile(config)))(shared, STATUS)).status).toBe(200);
    expect(forward.asked).toEqual([new URL(sandbox.server).host]);
  } finally {
    await forward.stop();
  }
});

test("many requests share one tunnel and each gets its own answer", async () => {
  const post = await connect(proxy.kubeconfig);
  const keys = Array.from({ length: 40 }, () => unique("key"));
  await Promise.all(keys.map((key) => post(shared, PUT, entry(key))));
  const answers = await Promise.all(keys.map((key) => post(shared, "/v3/kv/range", { key: btoa(key) })));
  expect(answers.map(({ kvs }) => atob(kvs[0].key))).toEqual(keys);
  const large = { key: btoa("large"), value: btoa("x".repeat(500_000)) };
  await post(shared, PUT, large);
  expect((await post(shared, "/v3/kv/range", { key: large.key })).kvs[0].value).toBe(large.value);
  expect(upgrades()).toMatchObject([{ status: 101, isWrite: false }]);
});

test("an idle tunnel closes, and keeps no process alive", async () => {
  await (await connect(proxy.kubeconfig))(shared, STATUS);
  expect(proxy.tunnels).toBeGreaterThan(0);
  await eventually(() => expect(proxy.tunnels).toBe(0));

  const request = { pod: shared.metadata, port: 2379, path: STATUS, body: {}, timeoutMs: 30_000 };
  const script = `require("./dist/kube/connection").Connection.open({ kubeconfig: process.argv[1] }, {})
    .then((connection) => connection.postToPod(${JSON.stringify(request)}))
    .then(({ status }) => setImmediate(() => console.log(status, process.getActiveResourcesInfo().join())));`;
  const options = { cwd: join(__dirname, "../..") };
  const { stdout } = await promisify(execFile)(process.execPath, ["-e", script, sandbox.kubeconfig], options);
  expect(stdout).toMatch(/^200/);
  expect(stdout).not.toMatch(/TCP|TLS|Timeout/);
});

test("the proxy records what changes etcd as writes", async () => {
  const post = await connect(proxy.kubeconfig);
  await post(shared, STATUS);
  await post(shared, "/v3/cluster/member/list");
  await post(shared, "/v3/maintenance/alarm", { action: "GET" });
  await post(shared, "/v3/maintenance/alarm", { action: "DEACTIVATE", alarm: "NOSPACE" });
  const path = `/api/v1/namespaces/${namespace}/pods/${shared.metadata.name}/portforward/v3/maintenance/alarm`;
  expect(proxy.requests).toHaveLength(5);
  expect(proxy.writes).toMatchObject([{ path, status: 200, body: expect.stringContaining("DEACTIVATE") }]);
});

test.each<[Verdict, string]>([
  ["drop", ""],
  ["drop-after", "written"],
  ["hold", ""],
  ["hold-after", "written"],
])("a request that meets %s is not sent again, and the next gets a new tunnel", async (verdict, value) => {
  const post = await connect(proxy.kubeconfig);
  const key = unique("key");
  proxy.intercept = ({ isWrite }) => (isWrite ? verdict : "forward");
  const failed = expectUnreachable(post(shared, PUT, entry(key)), /closed before the answer/);
  await eventually(() => expect(proxy.writes[0].status).toBe(value ? 200 : undefined));
  if (String(verdict).startsWith("hold")) proxy.hangUp();
  await failed;
  expect(await etcdctl(shared).get(key)).toBe(value);
  expect((await post(shared, STATUS)).status).toBe(200);
  expect([proxy.writes.length, upgrades().length]).toEqual([1, 2]);
});

test("a request that times out while it waits for its turn is never sent", async () => {
  const post = await connect(proxy.kubeconfig);
  const { promise, release } = gate();
  proxy.intercept = ({ path }) => (path.endsWith(STATUS) ? promise : "forward");
  const first = post(shared, STATUS);
  await expectUnreachable(post(shared, PUT, entry("late"), { timeoutMs: 200 }), /no answer within 0.2 s/);
  release("forward");
  await first;
  await post(shared, STATUS);
  expect(proxy.writes).toEqual([]);
});

function gate() {
  let release: (verdict: Verdict) => void;
  const promise = new Promise<Verdict>((resolve) => {
    release = resolve;
  });
  return { promise, release };
}

test.each<[string, Verdict, RegExp, number]>([
  ["is dropped", "drop", /closed before the answer/, 1],
  ["is dropped late", "drop-after", /closed before the answer/, 1],
  ["meets a 503", statusAnswer(503, "ServiceUnavailable"), /answered 503: injected fault/, 1],
  ["meets a gateway's 403", { status: 403, body: "<html>" }, /proxy on the way answered HTTP 403/, 1],
  ["meets a 401 twice", statusAnswer(401, "Unauthorized"), /refused the credentials/, 2],
])("an upgrade that %s fails with its cause", async (_what, verdict, cause, attempts) => {
  proxy.intercept = () => verdict;
  await expectUnreachable((await connect(proxy.kubeconfig))(shared, STATUS), cause);
  expect(proxy.requests).toHaveLength(attempts);
});

test("an upgrade that hangs times out, and one 401 is met with a new login", async () => {
  const post = await connect(proxy.kubeconfig);
  proxy.intercept = () => "hold";
  await expectUnreachable(post(shared, STATUS, {}, { timeoutMs: 3000 }), /no answer within 3 s/);
  await eventually(() => expect(upgrades()).toHaveLength(1));
  proxy.intercept = () => (upgrades().length === 2 ? statusAnswer(401, "Unauthorized") : "forward");
  expect((await post(shared, STATUS)).status).toBe(200);
  expect(upgrades()).toHaveLength(3);
});
