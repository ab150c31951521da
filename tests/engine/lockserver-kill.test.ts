import { FaultProxy } from "../../dev/proxy";
import { eventually, sandbox } from "../support/cluster";
import { Stack } from "../support/engine";
import { createFolderClass } from "../support/etcd";
import { expectEmptyPlan } from "../support/lifecycle";
import { Lockserver } from "../support/lockserver";

const GROWTH = [
  "PATCH persistentvolumeclaims",
  "PATCH persistentvolumeclaims",
  "PATCH persistentvolumeclaims",
  "POST controllerrevisions",
  "DELETE statefulsets",
  "POST statefulsets",
  "DELETE controllerrevisions",
];

// One stack has a lockserver for each write of the procedure, so that one kill interrupts each at another point.
let lockservers: Lockserver[];
let proxy: FaultProxy;
let stack: Stack;

const sized = (size: string) => Object.fromEntries(lockservers.map((one, i) => [`after${i}`, one.declare({ size })]));
const each = <T>(action: (one: Lockserver) => Promise<T>) => Promise.all(lockservers.map(action));
const writesTo = ({ namespace }: Lockserver) => proxy.writes.filter(({ path }) => path.includes(`/${namespace}/`));

beforeAll(async () => {
  const storageClassName = await createFolderClass();
  lockservers = await Promise.all(GROWTH.map(() => Lockserver.prepare({ storageClassName })));
  proxy = await FaultProxy.start(sandbox);
  stack = new Stack({ env: { KUBECONFIG: proxy.kubeconfig } });
  await stack.up(sized("10Gi"), { flags: ["--parallel=16"] });
  await each((one) => one.etcd.put("owner", one.namespace));
});

afterAll(async () => {
  await each((one) => one.remove());
  await proxy.stop();
});

async function killWhileGrowing(size: string) {
  proxy.reset();
  proxy.intercept = ({ isWrite, path }) => {
    const index = lockservers.findIndex(({ namespace }) => path.includes(`/${namespace}/`));
    if (!isWrite || index < 0) return "forward";
    const position = writesTo(lockservers[index]).length - 1;
    return position < index ? "forward" : position === index ? "hold-after" : "hold";
  };
  const killed = stack.up(sized(size), { mayFail: true, flags: ["--parallel=16"] });
  await eventually(() => {
    const landed = lockservers.map((one) =>
      writesTo(one)
        .filter(({ status }) => status)
        .map(({ method, path }) => `${method} ${path.split("/namespaces/")[1].split("/")[1]}`),
    );
    expect(landed).toEqual(GROWTH.map((_, index) => GROWTH.slice(0, index + 1)));
  });
  stack.killProvider();
  expect((await killed).ok).toBe(false);
  proxy.reset();
  proxy.hangUp();
}

test.each([
  ["without a refresh", "20Gi", false],
  ["with a refresh", "30Gi", true],
])("after a kill at any write of a growth, the next up finishes it %s", async (_how, size, refresh) => {
  const before = await each((one) => one.identity());
  await killWhileGrowing(size);

  const { changes } = await stack.up(sized(size), { refresh });
  expect(Object.values(changes).filter((change) => change !== "update")).toEqual([]);
  await each((one) => one.expectSize(size));
  expect(await each((one) => one.identity())).toEqual(before);
  expect(await each((one) => one.etcd.get("owner"))).toEqual(lockservers.map((one) => one.namespace));
  await expectEmptyPlan(stack);
});
