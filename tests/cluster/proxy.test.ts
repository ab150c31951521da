import { Kube } from "../../dev/kube";
import { FaultProxy, statusAnswer, type Verdict } from "../../dev/proxy";
import { eventually, kube, sandbox, unique } from "../support/cluster";

let proxy: FaultProxy;
let client: Kube;
beforeAll(async () => {
  proxy = await FaultProxy.start(sandbox);
  client = new Kube(proxy.kubeconfig);
});
afterAll(() => proxy.stop());
beforeEach(() => proxy.reset());

const create = (name: string) => client.create("ConfigMap", { metadata: { name, namespace: "default" } });
const exists = async (name: string) => Boolean(await kube.find("ConfigMap", name, "default"));

test("requests pass through on one connection, and reads and dry runs are not counted as writes", async () => {
  const name = unique("proxied");
  await client.request("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", { metadata: { name } });
  await create(name);
  await client.get("ConfigMap", name, "default");
  expect(proxy.requests.map(({ status }) => status)).toEqual([201, 201, 200]);
  expect([proxy.writes.length, proxy.connections]).toEqual([1, 1]);
});

test.each<[string, Verdict, boolean]>([
  ["dropped before the server acted", "drop", false],
  ["dropped after the server acted", "drop-after", true],
  ["answered with an error", statusAnswer(503, "ServiceUnavailable"), false],
])("a write that is %s fails for the client", async (_how, verdict, lands) => {
  const name = unique("proxied");
  proxy.intercept = () => verdict;
  await expect(create(name)).rejects.toThrow();
  expect(await exists(name)).toBe(lands);
});

test("a write that is held after the server acted gets no answer until the proxy hangs up", async () => {
  const name = unique("proxied");
  proxy.intercept = () => "hold-after";
  const outcome = create(name).catch((error) => error.code);
  await eventually(async () => expect(await exists(name)).toBe(true));
  proxy.hangUp();
  expect(await outcome).toBe("ECONNRESET");
});
