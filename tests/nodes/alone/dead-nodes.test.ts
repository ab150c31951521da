// A node that is cut off or dead, and what needs a quiet machine. The tests share two lockservers, and run in order.
import { createNamespace, kube } from "../../support/cluster";
import { Database } from "../../support/database";
import { Driver } from "../../support/driver";
import { isReady } from "../../support/etcd";
import { run } from "../../support/foreign-set";
import { failure } from "../../support/lifecycle";
import { uidsOf } from "../../support/lockserver";
import { act, commandsIn, createLoopClass, Site, soon } from "../../support/nodes";
import { relayed } from "../../support/platform";

const VICTIM = "node-b";

let rolled: Site;
let repaired: Site;
let database: Database;
let moveFailure: Promise<string>;
let moveAgain: () => Promise<void>;

const memberOnVictim = async ({ lockserver }: Site) =>
  (await lockserver.pods()).find(({ spec }) => spec.nodeName === VICTIM).metadata.name;
const survivorsOf = async ({ lockserver }: Site) =>
  (await lockserver.pods()).filter(({ spec }) => spec.nodeName !== VICTIM);
const finding = (name: string, problem: RegExp) =>
  expect.objectContaining({
    code: "etcd-member-down",
    severity: "error",
    object: expect.objectContaining({ name }),
    problem: expect.stringMatching(problem),
  });

/** Kills the node once a move has stopped the database's pod, just before the last pass. */
async function killDuringMove() {
  const storageClassName = await createLoopClass();
  const program = database.program({ storageClassName });
  let killing: Promise<unknown>;
  const stack = relayed(new Driver(), {
    async relay({ path }, send) {
      if (path.includes("/attach")) killing ??= act("kill", VICTIM);
      await killing;
      return send();
    },
  });
  moveFailure = failure(stack, "up", program);
  moveAgain = async () => {
    await stack.up(program);
    await database.expectOn(storageClassName, "1Gi");
  };
  await soon(() => expect(killing).toBeDefined());
  await killing;
}

beforeAll(async () => {
  // Most of this node is taken, which the scheduler holds against it.
  const { status }: any = await kube.get("Node", VICTIM);
  const requests = {
    cpu: String(0.8 * Number(status.allocatable.cpu)),
    memory: `${Math.floor(0.8 * Number.parseInt(status.allocatable.memory, 10))}Ki`,
  };
  const containers = [{ name: "ballast", image: "registry.k8s.io/pause:3.10", resources: { requests } }];
  const metadata = { name: "ballast", namespace: await createNamespace("ballast") };
  await kube.create("Pod", { metadata, spec: { nodeName: VICTIM, containers } });
  const onVictim = { kind: "StatefulSet", nodeSelector: { "kubernetes.io/hostname": VICTIM } } as const;
  [rolled, repaired, database] = await Promise.all([Site.create(), Site.create(), Database.install(onVictim)]);
  await kube.delete("Namespace", metadata.namespace);
});

afterAll(async () => {
  await act("start", VICTIM);
  await Promise.all([rolled, repaired, database].map((site) => site?.remove()));
});

test("the members are spread over the zones although one node is nearly full", async () => {
  for (const { lockserver } of [rolled, repaired])
    expect((await lockserver.pods()).map(({ spec }) => spec.nodeName).sort()).toEqual(["node-a", "node-b", "node-c"]);
});

test("a member that is cut off from the others leaves the Service, and doctor names it", async () => {
  const member = await memberOnVictim(rolled);
  await act("cut", VICTIM);
  try {
    await soon(async () => expect(await rolled.inService()).not.toContain(member));
    await soon(async () =>
      expect(await rolled.findings()).toContainEqual(finding(member, /does not reach the leader/)),
    );
    await rolled.client.put("key", "value");
  } finally {
    await act("reconnect", VICTIM);
  }
  await Promise.all([rolled.expectSettled(), repaired.expectSettled()]);
});

test("a dead node stops a roll before any healthy member, and the error's commands repair its member", async () => {
  const [member, lost] = await Promise.all([memberOnVictim(rolled), memberOnVictim(repaired)]);
  const before = uidsOf(await survivorsOf(rolled));
  await repaired.client.put("key", "value");
  const stopWriting = rolled.client.startWriting({ intervalMs: 200, timeoutMs: 3000 });
  await killDuringMove();

  const roll = async () => {
    const update = failure(rolled.stack, "up", rolled.program({ annotations: { generation: "2" } }));
    expect(isReady(await kube.get("Pod", member, rolled.namespace))).toBe(true);
    expect(await update).toMatch(
      new RegExp(`the node ${VICTIM} of the pod ${member} does not answer.*--force.*out-of-service.*Neither is safe`),
    );
    expect(uidsOf((await survivorsOf(rolled)).filter(isReady))).toEqual(before);
    expect(await rolled.findings()).toContainEqual(finding(member, /its node node-b does not answer/));
    await rolled.client.put("key", "without the node");
  };
  const repair = async () => {
    const { namespace, stack } = repaired;
    await kube.delete("PersistentVolumeClaim", `data-${lost}`, namespace);
    await kube.delete("Pod", lost, namespace);
    const [[kubectl, ...args]] = commandsIn(await failure(stack, "up", undefined, { refresh: true }));
    await soon(async () => expect((await kube.get("Node", VICTIM)).spec.taints).toBeDefined());
    await run(kubectl, ...args);
    await soon(async () =>
      expect(
        (await kube.find("PersistentVolumeClaim", `data-${lost}`, namespace))?.metadata.deletionTimestamp,
      ).toBeUndefined(),
    );
    await repaired.up({}, { refresh: true });
    await repaired.expectSettled();
    expect([(await survivorsOf(repaired)).length, await repaired.client.get("key")]).toEqual([3, "value"]);
  };
  const outcomes = await Promise.allSettled([roll(), repair(), moveFailure]);
  await act("start", VICTIM);
  expect((await stopWriting()).lost).toEqual([]);
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
});

test("a move whose node died has put the claim back on its old volume, and succeeds once the node is back", async () => {
  expect(await moveFailure).toMatch(/cannot move data-db-0: its pod is no longer Ready. The claim stays on its old/);
  await database.expectOn("standard", "1Gi");
  await moveAgain();
  await database.remove();
});

test("with the node back, a roll, a move and scaling send no client to a member that stops or learns", async () => {
  const quiet = { isQuiet: true };
  await soon(async () => expect(await rolled.inService()).toHaveLength(3));
  const roll = async () => {
    await rolled.whileWriting(() => rolled.up(), quiet);
    await rolled.expectSettled();
  };
  const changeMembers = async () => {
    const storageClassName = await createLoopClass();
    await repaired.whileWriting(() => repaired.up({ storageClassName, allowVolumeMigration: true }), quiet);
    for (const replicas of [5, 3]) await repaired.whileWriting(() => repaired.up({ replicas }), quiet);
    await repaired.expectSettled();
  };
  await Promise.all([roll(), changeMembers()]);
});
