// The cluster, or the login to it, fails for a while. Pauses are skipped, so an outage takes no real time.
import { readFileSync } from "node:fs";
import { FaultProxy, statusAnswer, type Verdict } from "../../dev/proxy";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { Api } from "../../provider/kube/api";
import { Connection } from "../../provider/kube/connection";
import { STORAGE_CLASSES } from "../../provider/kube/objects";
import { kube, sandbox, scratchFile, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { relayed } from "../support/platform";
import { PROVISIONER, storageClass } from "../support/storage-class";

const ABSENT = { name: "no-such-class" };
const MINUTE = 60_000;

let proxy: FaultProxy;
let now: number;
const clock = {
  now: () => now,
  async sleep(milliseconds: number) {
    now += milliseconds;
  },
};

beforeEach(async () => {
  now = 0;
  proxy = await FaultProxy.start(sandbox);
});
afterEach(() => proxy.stop());

const apiFor = async (kubeconfig = proxy.kubeconfig, deadline: number | undefined = 10 * MINUTE) =>
  new Api(await Connection.open({ kubeconfig }, {}), { clock, deadline });

async function reached(api: Api) {
  await api.get(STORAGE_CLASSES, ABSENT);
  proxy.reset();
  return api;
}

describe("a cluster that has answered", () => {
  test.each<[string, Verdict]>([
    ["drops connections", "drop"],
    ["is behind a gateway that answers 502", { status: 502, body: "<h1>Bad Gateway</h1>" }],
    ["answers 503", statusAnswer(503, "ServiceUnavailable")],
    ["answers 429", statusAnswer(429, "TooManyRequests")],
    ["answers a read with 500", statusAnswer(500, "InternalError")],
  ])("and then %s for five minutes is waited for", async (_what, verdict) => {
    const api = await reached(await apiFor());
    proxy.intercept = () => (now < 5 * MINUTE ? verdict : "forward");
    expect(await api.get(STORAGE_CLASSES, ABSENT)).toBeUndefined();
    expect(proxy.requests.length).toBeGreaterThan(5);
  });

  test.each([401, 403])("may answer %d while it starts again", async (status) => {
    const api = await reached(await apiFor());
    const verdicts: Verdict[] = ["drop", ...Array(3).fill(statusAnswer(status, "Forbidden"))];
    proxy.intercept = () => verdicts.shift() ?? "forward";
    expect(await api.get(STORAGE_CLASSES, ABSENT)).toBeUndefined();
    expect(verdicts).toEqual([]);
  });

  test("and then refuses for good after an outage is believed", async () => {
    const api = await reached(await apiFor());
    proxy.intercept = () => (proxy.requests.length === 1 ? "drop" : statusAnswer(403, "Forbidden"));
    await expect(api.get(STORAGE_CLASSES, ABSENT)).rejects.toThrow("lack the permission");
    expect(now).toBeLessThan(MINUTE);
  });

  test.each([
    ["the operation's deadline", 10 * MINUTE, 10],
    ["two minutes in a command", Infinity, 2],
  ])("and never comes back is given up at %s", async (_when, deadline, minutes) => {
    const api = await reached(await apiFor(proxy.kubeconfig, deadline));
    proxy.intercept = () => "drop";
    await expect(api.get(STORAGE_CLASSES, ABSENT)).rejects.toThrow("Cannot reach the cluster");
    expect(Math.round(now / MINUTE)).toBe(minutes);
  });

  test("and fails a write with 500, as a broken webhook makes it, is tried five times", async () => {
    const api = await reached(await apiFor());
    proxy.intercept = () => statusAnswer(500, "InternalError");
    const object = { metadata: { name: unique("class") }, provisioner: PROVISIONER };
    await expect(api.create(STORAGE_CLASSES, object)).rejects.toThrow("answered 500");
    expect(proxy.requests).toHaveLength(5);
  });
});

test("a replace goes on after the API server was away for 10 s between its delete and its create", async () => {
  const name = unique("class");
  const stack = new Driver({ env: { KUBECONFIG: proxy.kubeconfig } });
  await stack.up({ [name]: storageClass() });
  let [back, dropped] = [0, 0];
  proxy.intercept = ({ method, isWrite }) => {
    if (now < back) return ++dropped && "drop";
    if (method === "DELETE" && isWrite && back === 0) back = now + 10_000;
    return "forward";
  };
  const skipping = relayed(stack, { aheadMs: clock.now, sleep: clock.sleep });
  await skipping.up({ [name]: storageClass({ reclaimPolicy: "Retain" }) });
  expect(dropped).toBeGreaterThanOrEqual(5);
  expect(await kube.get("StorageClass", name)).toMatchObject({ reclaimPolicy: "Retain" });
  await skipping.destroy();
});

describe("a credential plugin", () => {
  /** It fails on the runs with these numbers. Its tokens have expired already, so each request needs a new one. */
  async function failingOn(...runs: number[]) {
    const answer = { status: { token: sandbox.token, expirationTimestamp: "2000-01-01T00:00:00Z" } };
    const calls = scratchFile("");
    const script = `echo run >> "$1"; case $(($(wc -l < "$1"))) in ${runs.join("|")}) exit 1;; esac; cat "$0"`;
    const exec = { command: "/bin/sh", args: ["-c", script, scratchFile(JSON.stringify(answer)), calls] };
    const api = await apiFor(scratchFile(kubeconfigFor(sandbox, { exec })));
    return { get: () => api.get(STORAGE_CLASSES, ABSENT), runs: () => readFileSync(calls, "utf8").length / 4 };
  }

  test("that fails during a renewal is run again, and the request goes on", async () => {
    const { get, runs } = await failingOn(2, 3);
    await get();
    expect(await get()).toBeUndefined();
    expect(runs()).toBe(4);
  });

  test("that has never worked fails each request at once, and is run only once", async () => {
    const { get, runs } = await failingOn(1);
    await expect(get()).rejects.toThrow("credential plugin failed");
    await expect(get()).rejects.toThrow("credential plugin failed");
    expect([runs(), now]).toEqual([1, 0]);
  });
});
