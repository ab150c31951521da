import { EXPANSION } from "../../dev/csi/orders";
import { PROVISIONER } from "../../dev/node/volumes";
import { ModelLockserver, programOf } from "../model/lockserver";
import { itemsOf } from "../support/previews";

const DELETE = { volumeRetention: "Delete" };
const CLAIM = "PersistentVolumeClaim";
const CLAIMS = ["data-topo-0", "data-topo-1", "data-topo-2"];

function resize(topo: ModelLockserver, claim: string, request: string, capacity: string) {
  topo.edit(CLAIM, claim, {
    metadata: request === capacity ? {} : { annotations: { [EXPANSION]: "stall" } },
    spec: { resources: { requests: { storage: request } } },
    status: { capacity: { storage: capacity } },
  });
}

describe("a smaller size", () => {
  test.each([
    [{}, {}],
    [{}, DELETE],
    [DELETE, {}],
  ])("is refused when %j is applied and %j is wanted", async (applied, wanted) => {
    const topo = await ModelLockserver.create(applied);
    for (const command of ["preview", "up"] as const) {
      expect((await topo[command]({ ...wanted, size: "5Gi" })).errors()).toMatch(/which deletes all of its data/);
      expect(topo.writes).toEqual([]);
    }
  });

  test("discards the StatefulSet and every claim when Delete is applied and still wanted", async () => {
    const topo = await ModelLockserver.create(DELETE);
    const uids = () => ["StatefulSet", CLAIM].flatMap((kind) => topo.server.list(kind)).map((one) => one.metadata.uid);
    const before = uids();
    expect(await topo.up({ ...DELETE, size: "5Gi" })).toMatchObject({ ok: true, changes: { topo: "replace" } });
    expect([before.length, uids().length, uids().filter((uid) => before.includes(uid))]).toEqual([4, 4, []]);
  });

  test("is never a discard in an operation that the engine planned as an update", async () => {
    const topo = await ModelLockserver.create(DELETE);
    const setSizes = (size: string) => {
      for (const claim of CLAIMS) resize(topo, claim, size, size);
    };
    setSizes("5Gi");
    const result = await topo.up({ ...DELETE, size: "5Gi" }, { afterPlan: () => setSizes("10Gi") });
    expect([result.changes, topo.writes]).toEqual([{ topo: "update" }, []]);
    expect(result.errors()).toMatch(/--refresh/);
  });
});

describe("after a growth that did not finish", () => {
  async function halfGrown() {
    const topo = await ModelLockserver.create(DELETE);
    resize(topo, CLAIMS[0], "20Gi", "20Gi");
    resize(topo, CLAIMS[1], "20Gi", "10Gi");
    return topo;
  }

  test("going back writes nothing, and says what each claim asks for and has", async () => {
    const topo = await halfGrown();
    const result = await topo.update(DELETE);
    expect(result.warnings()).toMatch(/topo-0 asks for 20Gi and has 20Gi.*topo-1 asks for 20Gi and has 10Gi/s);
    expect([result.errors(), topo.writes]).toEqual(["", []]);
  });

  test("a size in between lowers the request that is still open, and raises the one that was never made", async () => {
    const topo = await halfGrown();
    expect((await topo.preview({ ...DELETE, size: "15Gi" })).errors()).toBe("");
    const patched = topo.dryRuns.filter(({ body }) => body?.spec?.resources).map(({ target }) => target);
    expect(patched.sort()).toEqual(["persistentvolumeclaims/data-topo-1", "persistentvolumeclaims/data-topo-2"]);
  });
});

test.each([
  ["59Gi", /needs 30Gi more for its claims together.* has 29Gi/],
  ["60Gi", /^$/],
])("a quota of %s counts all the claims together", async (hard, refusal) => {
  const topo = await ModelLockserver.create();
  const metadata = { name: "disks", namespace: "default" };
  topo.server.create("ResourceQuota", { metadata, spec: { hard: { "requests.storage": hard } } });
  topo.cluster.settle();
  expect((await topo.preview({ size: "20Gi" })).errors()).toMatch(refusal);
});

test("an attributes class is patched on the claims, and one that the program never declared is left alone", async () => {
  const topo = await ModelLockserver.create(DELETE);
  topo.server.create("VolumeAttributesClass", { metadata: { name: "gold" }, driverName: PROVISIONER });
  topo.edit(CLAIM, CLAIMS[0], { spec: { volumeAttributesClassName: "theirs" } });
  topo.cluster.settle();
  expect([(await topo.update(DELETE)).errors(), topo.writes]).toEqual(["", []]);
  const spec = { volumeAttributesClassName: "gold" };
  expect((await topo.up({ ...DELETE, volume: spec })).errors()).toBe("");
  expect(topo.writes.filter(({ target }) => target.startsWith("persistentvolumeclaims/"))).toMatchObject(
    CLAIMS.map(() => ({ method: "PATCH", body: { spec } })),
  );
});

describe("the read-back", () => {
  const toleration = { key: "a", operator: "Exists", effect: "NoExecute" };
  const reference = { name: "settings", key: "a" };
  test.each([
    ["tolerations", [{ ...toleration, tolerationSeconds: 0 }], [toleration]],
    ["affinity", { nodeAffinity: {}, podAffinity: {} }, { nodeAffinity: {} }],
    ["extraEnv", [{ name: "A", value: "b" }], [{ name: "A" }]],
    [
      "extraEnv",
      [{ name: "A", valueFrom: { secretKeyRef: { ...reference, optional: true } } }],
      [{ name: "A", valueFrom: { secretKeyRef: reference } }],
    ],
  ])("sees a key that was removed inside %s, and the next update sends it", async (path, more, less) => {
    const { stack } = await ModelLockserver.create({ [path]: less });
    // The cluster gets the key, and the state stays without it.
    const entries = structuredClone(stack.entries);
    await stack.up(programOf({ [path]: more }));
    stack.entries = entries;
    expect((await stack.refresh()).drift).toEqual({ topo: [path] });
    expect((await stack.up(programOf({ [path]: less }))).changes).toEqual({ topo: "update" });
    expect((await stack.refresh()).drift).toEqual({});
  });
});

test.each([
  ["1h30m", "periodic"],
  ["500", "revision"],
])("a compaction retention of %s selects the mode %s", async (retention, mode) => {
  const topo = await ModelLockserver.create({ extraFlags: { "auto-compaction-retention": retention } });
  expect(topo.etcdContainer.args).toContain(`--auto-compaction-mode=${mode}`);
});

describe("a delete", () => {
  async function claimsLeft(settings: object, options?: object) {
    const { stack, cluster, server } = await ModelLockserver.create(settings, options);
    await stack.destroy();
    cluster.settle();
    return server.list(CLAIM).map(({ metadata }) => metadata.name);
  }

  test("takes the claims only under an applied Delete", async () => {
    expect([await claimsLeft({}), await claimsLeft(DELETE)]).toEqual([CLAIMS, []]);
  });

  test("keeps them when it may be half of a replace", async () => {
    expect(await claimsLeft(DELETE, { replaceWith: ["other"] })).toEqual(CLAIMS);
  });

  test("is refused while the resource that is to take over has not", async () => {
    const { stack, server } = await ModelLockserver.create(DELETE);
    // Under this range no claim can be written, so the adoption fails before it has marked any.
    const limits = [{ type: CLAIM, max: { storage: "1Gi" } }];
    server.create("LimitRange", { metadata: { name: "small", namespace: "default" }, spec: { limits } });
    const heir = programOf({ ...DELETE, adopt: true }).topo;
    const result = await stack.up({ heir }, { mayFail: true, flags: ["--continue-on-error"] });
    expect(result.errors("topo")).toMatch(/heir is to take it over/);
  });
});

test.each<[string, any, any, boolean, string | undefined]>([
  ["a growth", DELETE, { ...DELETE, size: "20Gi" }, false, undefined],
  ["a forced replace", DELETE, DELETE, true, undefined],
  ["a smaller size", DELETE, { ...DELETE, size: "5Gi" }, true, "deletion"],
  ["a rename under Delete", DELETE, { ...DELETE, metadata: { name: "other" } }, true, "deletion"],
  ["a rename under Retain", {}, { metadata: { name: "other" } }, true, undefined],
  ["giving consent", {}, DELETE, false, "consent"],
  ["withdrawing it", DELETE, {}, false, undefined],
])("the impact of %s", async (_edit, before, after, replaces, dataLoss) => {
  const topo = await ModelLockserver.create(before);
  const { changes, stdout } = await topo.preview(after, { replace: before === after ? ["topo"] : [] });
  expect(changes).toEqual({ topo: replaces ? "replace" : "update" });
  expect((await itemsOf(JSON.parse(stdout), "topo")).map((item) => [item.dataLoss, item.dataLossKind])).toEqual([
    [!!dataLoss, dataLoss],
  ]);
});
