import { readFileSync } from "node:fs";
import { FaultProxy, type Interceptor, statusAnswer } from "../../dev/proxy";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { Api } from "../../provider/kube/api";
import { Connection } from "../../provider/kube/connection";
import { PodFailed, PodRefused, QuotaExceeded } from "../../provider/kube/errors";
import { STORAGE_CLASSES } from "../../provider/kube/objects";
import { pauseMs } from "../../provider/kube/retry";
import { createNamespace, createUser, kube, sandbox, scratchFile, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { failure } from "../support/lifecycle";
import { createClass, PROVISIONER, storageClass, uidOf } from "../support/storage-class";

const proxies: FaultProxy[] = [];
afterAll(() => Promise.all(proxies.map((proxy) => proxy.stop())));

async function startProxy(intercept: Interceptor = () => "forward") {
  const proxy = Object.assign(await FaultProxy.start(sandbox), { intercept });
  proxies.push(proxy);
  return proxy;
}

async function apiThrough(proxy: FaultProxy, { env = {}, deadline = Infinity } = {}) {
  return new Api(await Connection.open({ kubeconfig: proxy.kubeconfig }, env), { deadline });
}

const ABSENT = { name: "no-such-class" };

describe("retries, while the cluster has not answered yet", () => {
  test.concurrent.each([
    ["a 500", statusAnswer(500, "InternalError"), /answered 500.*Try again/],
    ["a gateway's 502", { status: 502, body: "<h1>Bad Gateway</h1>" }, /HTTP 502, and not as a Kubernetes API server/],
    ["a dropped connection", "drop" as const, /Cannot reach the cluster/],
  ])("%s is tried five times", async (_fault, verdict, message) => {
    const proxy = await startProxy(() => verdict);
    await expect((await apiThrough(proxy)).get(STORAGE_CLASSES, ABSENT)).rejects.toThrow(message);
    expect(proxy.requests).toHaveLength(5);
  });

  test("pauses double, give or take a quarter, and stretch to a Retry-After of up to 30 s", () => {
    for (const [attempt, middle] of [
      [1, 200],
      [2, 400],
      [3, 800],
      [4, 1600],
    ])
      expect(Math.abs(pauseMs(attempt) - middle)).toBeLessThanOrEqual(middle / 4);
    expect([pauseMs(1, 2), pauseMs(1, 3600)]).toEqual([2000, 30_000]);
  });

  test.concurrent("a Retry-After beyond the operation's deadline is not waited for", async () => {
    const proxy = await startProxy(() => statusAnswer(429, "TooManyRequests", { "retry-after": "3600" }));
    const api = await apiThrough(proxy, { deadline: Date.now() + 20_000 });
    await expect(api.get(STORAGE_CLASSES, ABSENT)).rejects.toThrow(/answered 429/);
    expect(proxy.requests).toHaveLength(1);
  });

  test.concurrent("a request that is never answered is tried twice", async () => {
    const proxy = await startProxy(() => "hold");
    const api = await apiThrough(proxy, { env: { KUBE_STORAGE_REQUEST_TIMEOUT: "2" } });
    await expect(api.get(STORAGE_CLASSES, ABSENT)).rejects.toThrow("no answer within 2 s");
    expect(proxy.requests).toHaveLength(2);
  });

  test.concurrent("customTimeouts cuts a hang short", async () => {
    const proxy = await startProxy(({ isWrite }) => (isWrite ? "hold" : "forward"));
    const stack = new Driver({ env: { KUBECONFIG: proxy.kubeconfig } });
    const program = { [unique("class")]: storageClass({}, { customTimeouts: { create: "1s" } }) };
    expect(await failure(stack, "up", program)).toMatch("no answer within 3 s");
    expect(proxy.writes).toHaveLength(1);
  });

  test.concurrent("the server's refusal is not tried again", async () => {
    const proxy = await startProxy();
    const invalid = { metadata: { name: unique("class") }, provisioner: PROVISIONER, reclaimPolicy: "Shred" };
    await expect((await apiThrough(proxy)).create(STORAGE_CLASSES, invalid)).rejects.toThrow(/answered 422/);
    expect(proxy.requests).toHaveLength(1);
  });
});

describe("a 401", () => {
  /** The plugin gives each of the tokens in turn, and then the last one for ever. */
  async function pluginLogin(tokens: string[]) {
    const proxy = await startProxy();
    const answers = scratchFile(tokens.map((token) => JSON.stringify({ status: { token } })).join("\n"));
    const calls = scratchFile("");
    const script = 'echo run >> "$1"; head -n "$(wc -l < "$1")" "$0" | tail -n 1';
    const exec = { command: "/bin/sh", args: ["-c", script, answers, calls] };
    const kubeconfig = kubeconfigFor({ ...sandbox, server: proxy.server }, { exec });
    const api = new Api(await Connection.open({ kubeconfig: scratchFile(kubeconfig) }, {}));
    return { api, proxy, runs: () => readFileSync(calls, "utf8").split("\n").length - 1 };
  }

  test("renews exec credentials once for all the requests that met it", async () => {
    const { api, proxy, runs } = await pluginLogin(["expired", sandbox.token]);
    await Promise.all([1, 2, 3].map(() => api.get(STORAGE_CLASSES, ABSENT)));
    expect(runs()).toBe(2);
    expect(proxy.requests.map(({ status }) => status).sort()).toEqual([401, 401, 401, 404, 404, 404]);
  });

  test("after the renewal is an error that shows no token", async () => {
    const { api, proxy, runs } = await pluginLogin(["expired", "also-expired"]);
    const error: any = await api.get(STORAGE_CLASSES, ABSENT).catch((thrown) => thrown);
    expect(error.message).toMatch(/refused the credentials \(401\)\. Log in again/);
    expect(error.message).not.toMatch("expired");
    expect([runs(), proxy.requests.length]).toEqual([2, 2]);
  });
});

test("a 403 names the missing permission", async () => {
  const name = unique("class");
  const { kubeconfig } = await createUser([
    { apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: ["get", "list", "create"] },
    { apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: ["list"] },
  ]);
  const stack = new Driver({ env: { KUBECONFIG: kubeconfig } });
  await stack.up({ [name]: storageClass() });
  const lacks = (verb: string) => `"${verb}" on "storageclasses" (API group storage.k8s.io) across the cluster`;
  expect(await failure(stack, "up", { [name]: storageClass({ allowVolumeExpansion: true }) })).toMatch(lacks("patch"));
  expect(await failure(stack, "up", {})).toMatch(lacks("delete"));
  const dataVolumeClaimTemplate = { resources: { requests: { storage: "10Gi" } } };
  const etcd = { type: "EtcdLockserver", args: { metadata: { namespace: "default" }, dataVolumeClaimTemplate } };
  expect(await failure(stack, "up", { etcd })).toMatch(
    '"get" on "statefulsets" (API group apps) in the namespace "default"',
  );
  await kube.delete("StorageClass", name);
});

describe("a long list", () => {
  const type = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps" };
  const names = Array.from({ length: 501 }, (_, index) => `item-${1000 + index}`);
  let namespace: string;
  const listThrough = async (proxy: FaultProxy) =>
    (await (await apiThrough(proxy)).list(type, { namespace, labelSelector: "a=b" })).map(
      ({ metadata }) => metadata.name,
    );
  const pagesOf = (proxy: FaultProxy) => proxy.requests.map(({ query }) => [query.get("limit"), query.has("continue")]);

  beforeAll(async () => {
    namespace = await createNamespace("paged");
    await kube.create("ConfigMap", { metadata: { name: "unlabelled", namespace } });
    for (let from = 0; from < names.length; from += 50) {
      const batch = names.slice(from, from + 50);
      await Promise.all(
        batch.map((name) => kube.create("ConfigMap", { metadata: { name, namespace, labels: { a: "b" } } })),
      );
    }
  });

  test("comes in pages, and a fault between two pages loses nothing", async () => {
    const proxy: FaultProxy = await startProxy(() => (proxy.requests.length === 2 ? "drop" : "forward"));
    expect(await listThrough(proxy)).toEqual(names);
    expect(pagesOf(proxy)).toEqual([
      ["500", false],
      ["500", true],
      ["500", true],
    ]);
  });

  test("starts again when its continue token expires, and repeats nothing", async () => {
    const proxy = await startProxy(({ query }) => (query.has("continue") ? statusAnswer(410, "Expired") : "forward"));
    expect(await listThrough(proxy)).toEqual(names);
    expect(pagesOf(proxy)).toEqual([
      ["500", false],
      ["500", true],
      [null, false],
    ]);
  });
});

test("one connection serves a whole update", async () => {
  const proxy = await startProxy();
  const stack = new Driver({ env: { KUBECONFIG: proxy.kubeconfig } });
  await stack.up(Object.fromEntries([1, 2, 3].map(() => [unique("class"), storageClass()])));
  expect([proxy.writes.length, proxy.connections]).toEqual([3, 1]);
  await stack.destroy();
});

test("a stranger who takes the name in the middle of a replace keeps it", async () => {
  const name = unique("class");
  const stack = new Driver();
  await stack.up({ [name]: storageClass() });
  let theirs: string | undefined;
  const proxy = await startProxy(async ({ method, isWrite }) => {
    if (method === "POST" && isWrite) theirs ??= (await createClass(kube, name)).metadata?.uid;
    return "forward";
  });
  const program = { [name]: storageClass({ reclaimPolicy: "Retain" }) };
  const errors = await failure(stack, "up", program, { env: { KUBECONFIG: proxy.kubeconfig } });
  expect(errors).toMatch("already exists and this stack does not manage it");
  await stack.destroy();
  expect(theirs).toBeDefined();
  expect(await uidOf(kube, name)).toBe(theirs);
  await kube.delete("StorageClass", name);
});

test("a quota's refusal is known as one although its words are hidden", async () => {
  const body = { kind: "Status", reason: "Forbidden", message: 'pods "a" is forbidden: exceeded quota: small' };
  const proxy = await startProxy(({ path }) => (path.includes("storageclasses") ? { status: 403, body } : "forward"));
  const api = new Api(await Connection.open({ kubeconfig: proxy.kubeconfig }, {}), { hidden: ["exceeded"] });
  const error = await api.create(STORAGE_CLASSES, { metadata: { name: "a" } }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(QuotaExceeded);
  expect(error.message).not.toContain("exceeded");
});

test.each([
  [400, '{"code":3,"message":"etcdserver: user name is empty"}', PodRefused, "etcdserver: user name is empty"],
  [400, "CommonName of client will be ignored\n", PodRefused, "CommonName of client will be ignored"],
  [403, '{"code":7,"error":"etcdserver: permission denied"}', PodRefused, "etcdserver: permission denied"],
  [400, '{"code":9,"message":"etcdserver: not in sync"}', PodFailed, "etcdserver: not in sync"],
  [503, "", PodFailed, "HTTP 503"],
])("a pod's answer %d %j is told from one that may pass", async (status, text, type, words) => {
  const api = new Api({ postToPod: async () => ({ status, text }) } as any);
  const request = { port: 2379, path: "/", body: {}, timeoutMs: 1 };
  const error = await api.postToPod({ metadata: { name: "topo-0" } }, request).catch((thrown) => thrown);
  expect([error.constructor, error.message]).toEqual([type, `topo-0 answered: ${words}`]);
});
