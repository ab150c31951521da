// StatefulSetVolumes and ClaimVolumes on the model.
import type { Request } from "../../provider/kube/transport";
import { ModelWorkload, NAMESPACE, type Settings, type Shape, TO_NEW } from "../model/workload";
import { Driver } from "../support/driver";
import { reportOf } from "../support/gate";
import { expectEmptyPlan } from "../support/lifecycle";
import { KILLED } from "../support/tripwire";

const KINDS = ["StatefulSet", "Deployment"] as const;
const AS_IT_IS = { storage: "4Gi", storageClassName: "old" };
const SMALLER = { storage: "2Gi", allowVolumeMigration: true };

const isEviction = ({ path }: Request) => path.includes("/eviction");
const uidsOf = (objects: any[]) => objects.map(({ metadata }) => metadata.uid);

/** A workload whose resource is in state. */
async function managed(shape: Shape) {
  const workload = new ModelWorkload(shape);
  await succeed(workload, AS_IT_IS);
  return workload;
}

async function succeed(workload: ModelWorkload, settings: Settings, options?: object) {
  const result = await workload.up(settings, options);
  expect(result.errors()).toBe("");
  workload.expectSettled(settings);
  await expectEmptyPlan(workload.stack);
  return result;
}

function editClaim({ server, claims }: ModelWorkload, patch: object) {
  server.update(claims[0], patch);
}

function addPod(workload: ModelWorkload, ownerReferences?: object[]) {
  workload.create("Pod", "other", workload.pods[0].spec, { ownerReferences });
}

describe("a preview refuses", () => {
  type Case = [string, Partial<Shape>, Settings, RegExp, ((workload: ModelWorkload) => void)?];
  test.each<Case>([
    ["another class without the flag", {}, { storageClassName: "new" }, /has the class "old".*allowVolumeMigration/],
    ["a smaller size without the flag", {}, { storage: "2Gi" }, /Declare 4Gi or more, or set allowVolumeMigration/],
    ["a block volume", { claim: { volumeMode: "Block" } }, TO_NEW, /block volume/],
    ["a ReadWriteOncePod shrink under its pod", { accessMode: "ReadWriteOncePod" }, SMALLER, /Stop the workload first/],
    ["a budget that lets no pod stop", { budget: { minAvailable: 1 } }, TO_NEW, /PodDisruptionBudget db never lets/],
    ["a quota without room for the copy", { quota: "6Gi" }, TO_NEW, /needs 4Gi more .* has 2Gi/],
    ["a pod without a controller", {}, TO_NEW, /other has no controller/, (workload) => addPod(workload)],
    [
      "a Job's pod",
      {},
      TO_NEW,
      /other belongs to a Job/,
      (workload) => addPod(workload, [{ kind: "Job", name: "once", uid: "once", controller: true }]),
    ],
    [
      "a pod with two budgets",
      { budget: { maxUnavailable: 1 } },
      TO_NEW,
      /several PodDisruptionBudgets/,
      (workload) =>
        workload.create("PodDisruptionBudget", "twice", workload.server.list("PodDisruptionBudget")[0].spec),
    ],
    [
      "a claim with somebody's finalizer",
      {},
      TO_NEW,
      /finalizer example.com\/hold/,
      (workload) => editClaim(workload, { metadata: { finalizers: ["example.com/hold"] } }),
    ],
    [
      "a claim that goes with its pod",
      {},
      TO_NEW,
      /goes with its pod/,
      (workload) => editClaim(workload, { metadata: { ownerReferences: [{ kind: "Pod", controller: true }] } }),
    ],
    [
      "a class that leaves out the pod's node",
      {},
      TO_NEW,
      /allowedTopologies .* leave out its pod's node/,
      ({ server }) =>
        server.update(server.get("StorageClass", "new"), {
          allowedTopologies: [{ matchLabelExpressions: [{ key: "zone", values: ["far"] }] }],
        }),
    ],
  ])("%s, and so does the update", async (_name, shape, settings, message, prepare = () => {}) => {
    for (const kind of KINDS) {
      const workload = await managed({ kind, ...shape });
      workload.cluster.isPaused = true;
      prepare(workload);
      const { revision } = workload.server;
      expect((await workload.preview(settings)).errors()).toMatch(message);
      expect((await workload.up(settings)).errors()).toMatch(message);
      expect(workload.server.revision).toBe(revision);
    }
  });
});

test("the preview gives the order in which the pods then stop", async () => {
  const workload = await managed({ kind: "StatefulSet", replicas: 3, volumes: ["data", "log"] });
  const { output } = await workload.preview(TO_NEW);
  expect(output).toMatch('1. data-db-2 to 4Gi of "new" and log-db-2 to 4Gi of "new": db-2 stops for the last pass.');
  const stopped = [];
  await workload.upWhile(TO_NEW, (write) => isEviction(write) && stopped.push(/db-\d/.exec(write.path)[0]));
  expect([stopped, output.match(/db-\d(?= stops)/g)]).toEqual(Array(2).fill(["db-2", "db-1", "db-0"]));
  workload.expectSettled(TO_NEW);
});

describe.each(KINDS)("the volumes of a %s", (kind) => {
  test("grow and get labels and annotations in place, and a key with a dash removes one", async () => {
    const workload = await managed({ kind, replicas: 2 });
    const before = uidsOf([...workload.pods, ...workload.claims]);
    const notes = () =>
      new Set(
        [...workload.claims, ...(workload.owner.spec.volumeClaimTemplates ?? [])].map(
          ({ metadata }) => metadata.annotations?.note,
        ),
      );
    await succeed(workload, { storage: "6Gi", labels: { tier: "gold" }, annotations: { note: "kept" } });
    expect(notes()).toEqual(new Set(["kept"]));
    await succeed(workload, { storage: "6Gi" });
    workload.expectSettled({ labels: { tier: "gold" } });
    await succeed(workload, { labels: { "tier-": "" }, annotations: { "note-": "" } });
    expect([notes(), uidsOf([...workload.pods, ...workload.claims])]).toEqual([new Set([undefined]), before]);
  });

  test("stay as large as others have made them, also in a move", async () => {
    const workload = await managed({ kind });
    editClaim(workload, { spec: { resources: { requests: { storage: "9Gi" } } } });
    workload.cluster.settle();
    await succeed(workload, { ...AS_IT_IS, allowVolumeMigration: true }, { refresh: true });
    expect(workload.disks).toEqual(["old 9Gi"]);
    await succeed(workload, { ...AS_IT_IS, ...TO_NEW });
    expect(workload.disks).toEqual(["new 9Gi"]);
  });

  test("keep their pod running if the data does not fit", async () => {
    const workload = await managed({ kind });
    const before = uidsOf(workload.pods);
    workload.writers.bytes = 3 * 2 ** 30;
    expect((await workload.up(SMALLER)).errors()).toMatch("stays on its old volume. Declare a larger size.");
    workload.expectSettled(AS_IT_IS);
    expect(uidsOf(workload.pods)).toEqual(before);
  });

  test.each([false, true])("shrink after a create that failed, with refresh: %s", async (refresh) => {
    const workload = new ModelWorkload({ kind });
    workload.writers.copyFailsAt = "finishing";
    expect((await workload.up(SMALLER)).errors()).toMatch("Input/output error");
    workload.writers.copyFailsAt = undefined;
    await succeed(workload, SMALLER, { refresh });
    expect(workload.disks).toEqual(["old 2Gi"]);
  });

  test("go back to their old volume when a killed move is undone without a refresh", async () => {
    const workload = await managed({ kind });
    const { volumeName } = workload.claims[0].spec;
    expect((await workload.upWhile(TO_NEW, isEviction)).errors()).toBe(KILLED);
    expect(workload.outages).not.toEqual([]);
    expect((await succeed(workload, AS_IT_IS)).warnings()).toMatch("an earlier update stopped while it moved");
    expect(workload.claims[0].spec.volumeName).toBe(volumeName);
  });

  test("get a third volume when a finished move is undone, and the update says how to free the others", async () => {
    const workload = await managed({ kind });
    await succeed(workload, TO_NEW);
    const { output } = await succeed(workload, { ...TO_NEW, storageClassName: "old" });
    expect([workload.writers.served.size, output.match(/kubectl patch pv/g).length]).toEqual([3, 2]);
  });

  test("are reported as moving with a stop and without data loss", async () => {
    const workload = await managed({ kind });
    for (const settings of [TO_NEW, SMALLER]) {
      const { losesData, text } = await reportOf(await workload.preview(settings));
      expect([losesData, text]).toEqual([false, expect.stringMatching("pods stop briefly. The old volume is kept.")]);
    }
    expect((await reportOf(await workload.preview({ storage: "6Gi" }))).text).not.toMatch("pods stop");
  });

  test.each([
    ["class", TO_NEW, "new 4Gi"],
    ["size", SMALLER, "old 2Gi"],
  ])("all get the new %s, although a refresh has found it on some", async (_name, settings, disk) => {
    const workload = await managed({ kind, replicas: 2, volumes: kind === "Deployment" ? ["a", "b"] : ["data"] });
    // Without its pods, a Deployment's claims move one after the other.
    if (kind === "Deployment") workload.server.update(workload.owner, { spec: { replicas: 0 } });
    workload.cluster.settle();
    const result = await workload.upWhile(settings, () => {
      if (workload.claims.some(({ spec }) => `${spec.storageClassName} ${spec.resources.requests.storage}` === disk))
        workload.writers.copyFailsAt = "copying";
    });
    expect([result.errors(), workload.disks.sort()]).toEqual([
      expect.stringMatching("cannot move"),
      [disk, "old 4Gi"].sort(),
    ]);
    workload.writers.copyFailsAt = undefined;
    await workload.stack.refresh();
    await succeed(workload, settings, { refresh: true });
    expect(workload.disks).toEqual([disk, disk]);
  });
});

describe("a move that is killed after any write", () => {
  const sequels: Record<string, Settings | undefined> = {
    rerun: TO_NEW,
    undo: { ...TO_NEW, ...AS_IT_IS },
    destroy: undefined,
  };
  const cases = KINDS.flatMap((kind) => Object.keys(sequels).map((sequel) => [kind, sequel] as const));
  test.each(cases)("leaves a %s running on all of its data after a %s", async (kind, sequel) => {
    for (let last = 1, isKilled = true; isKilled; last++) {
      const workload = await managed({ kind });
      let writes = 0;
      const killed = await workload.upWhile(TO_NEW, () => ++writes === last);
      isKilled = writes === last;
      expect([killed.errors(), last > 10 || isKilled]).toEqual([isKilled ? KILLED : "", true]);
      // An update that has to put the StatefulSet back plans no move, so the way back takes a second one.
      if (!workload.owner && sequel === "undo") expect((await workload.up(sequels.undo)).errors()).toMatch("run again");
      expect((await workload.upWhile(sequels[sequel], () => false, { refresh: last % 2 === 0 })).errors()).toBe("");
      workload.expectSettled(sequel === "rerun" ? TO_NEW : {});
    }
  });
});

test("a selector chooses the claims, and deleting the resource changes nothing", async () => {
  const workload = new ModelWorkload({ kind: "Deployment", volumes: ["data", "log"] });
  editClaim(workload, { metadata: { labels: { tier: "hot" } } });
  const selector = { matchLabels: { app: "db" }, matchExpressions: [{ key: "tier", operator: "In", values: ["hot"] }] };
  expect((await workload.up({ ...TO_NEW, claims: { selector } })).errors()).toBe("");
  expect(workload.disks.sort()).toEqual(["new 4Gi", "old 4Gi"]);
  const { revision } = workload.server;
  await workload.stack.destroy();
  expect(workload.server.revision).toBe(revision);
});

test.each([{}, { selector: {} }, { names: ["data"], selector: { matchLabels: { app: "db" } } }])(
  "the claims %j are refused",
  async (claims) => {
    const result = await new ModelWorkload({ kind: "Deployment" }).preview({ ...TO_NEW, claims });
    expect(result.errors()).toMatch("either names or a selector");
  },
);

test("a second resource does not take over a claim that is being moved", async () => {
  const workload = await managed({ kind: "Deployment" });
  expect((await workload.upWhile(TO_NEW, ({ path }) => path.includes("/pods"))).errors()).toBe(KILLED);
  const other = new Driver({ platform: workload.stack.platform });
  const { revision } = workload.server;
  const result = await other.up(workload.program({ ...TO_NEW, storageClassName: "third" }), { mayFail: true });
  expect([result.errors(), workload.server.revision]).toEqual([
    expect.stringMatching("has begun to move it"),
    revision,
  ]);
  await succeed(workload, TO_NEW);
});

describe("an owner that creates the claim again before the move does", () => {
  test("never makes an old volume pass for a new one", async () => {
    const outcomes = new Set<boolean>();
    for (const replicas of [1, 2, 3, 4]) {
      const workload = await managed({ kind: "Deployment", replicas, latencyMs: 100 });
      workload.restores = TO_NEW;
      const { ok } = await workload.up(TO_NEW);
      expect(workload.disks).toEqual([ok ? "new 4Gi" : "old 4Gi"]);
      outcomes.add(ok);
      workload.restores = undefined;
      await succeed(workload, TO_NEW, { refresh: true });
    }
    expect(outcomes).toContain(false);
  });

  test("has its pods stopped only once by an update that resumes the move", async () => {
    const workload = await managed({ kind: "Deployment", latencyMs: 100 });
    workload.restores = AS_IT_IS;
    expect((await workload.upWhile(SMALLER, isEviction)).errors()).toBe(KILLED);
    let stops = 0;
    const result = await workload.upWhile(SMALLER, (write) => isEviction(write) && stops++);
    expect([result.errors(), stops]).toEqual([expect.stringMatching("give that the new settings first"), 1]);
    workload.expectSettled(AS_IT_IS);
  });
});

test("under an operator, a first size below that of claims which others have grown is no shrink", async () => {
  const workload = new ModelWorkload({ kind: "StatefulSet" });
  const { uid } = workload.server.get("Namespace", NAMESPACE).metadata;
  workload.server.update(workload.owner, {
    metadata: { ownerReferences: [{ kind: "Db", name: "db", uid, controller: true }] },
  });
  editClaim(workload, { spec: { resources: { requests: { storage: "9Gi" } } } });
  workload.cluster.settle();
  expect([(await workload.up({ storage: "5Gi" })).errors(), workload.disks]).toEqual(["", ["old 9Gi"]]);
});

test("a size that the owner has lowered in the template first still shrinks the claims after a refresh", async () => {
  const workload = await managed({ kind: "StatefulSet" });
  const [template] = workload.owner.spec.volumeClaimTemplates;
  const smaller = { ...template, spec: { ...template.spec, resources: { requests: { storage: "2Gi" } } } };
  workload.server.update(workload.owner, { spec: { volumeClaimTemplates: [smaller] } });
  await succeed(workload, SMALLER, { refresh: true });
  expect(workload.disks).toEqual(["old 2Gi"]);
});

test("taking the flag away after a kill brings the workload back, and then names the flag", async () => {
  const workload = await managed({ kind: "Deployment" });
  expect((await workload.upWhile(TO_NEW, isEviction)).errors()).toBe(KILLED);
  expect((await workload.up({ storageClassName: "new" })).errors()).toMatch("set allowVolumeMigration: true");
  workload.expectSettled(AS_IT_IS);
});
