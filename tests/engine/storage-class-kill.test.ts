import { FaultProxy } from "../../dev/proxy";
import { eventually, kube, sandbox, unique } from "../support/cluster";
import { Stack } from "../support/engine";
import { expectLive, storageClass } from "../support/storage-class";

let proxy: FaultProxy;
beforeAll(async () => {
  proxy = await FaultProxy.start(sandbox);
});
afterAll(() => proxy.stop());

test("after a kill between the delete and the create of a swap, the next up brings the class back whole", async () => {
  const name = unique("class");
  const stack = new Stack({ env: { KUBECONFIG: proxy.kubeconfig } });
  const theirs = { metadata: { labels: { theirs: "kept" } } };
  await stack.up({ [name]: storageClass() });
  await kube.patch("StorageClass", name, theirs);

  proxy.intercept = ({ isWrite, method, body }) =>
    isWrite && method === "POST" && JSON.parse(body).metadata.name === name ? "hold" : "forward";
  const killed = stack.up({ [name]: storageClass({ reclaimPolicy: "Retain" }) }, { mayFail: true });
  await eventually(async () => expect(await kube.find("StorageClass", name)).toBeUndefined());
  stack.killProvider();
  expect((await killed).ok).toBe(false);
  proxy.reset();

  expect((await stack.up()).changes).toEqual({ [name]: "replace" });
  await expectLive(kube, name, { reclaimPolicy: "Retain", ...theirs });
  const marked = (await kube.list("StorageClass")).filter((one) => JSON.stringify(one).includes(stack.project));
  expect(marked.map(({ metadata }) => metadata?.name)).toEqual([name]);
  expect((await stack.preview(undefined, { refresh: true })).changes).toEqual({});
});
