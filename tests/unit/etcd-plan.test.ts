import { changesBetween } from "../../provider/core/changes";
import { definition, Scene, STORAGE, valuesOf } from "../support/etcd-model";

const DELETE = { volumeRetention: "Delete" };

describe("a smaller size", () => {
  test.each([
    [{}, {}],
    [{}, DELETE],
    [DELETE, {}],
  ])("is refused when %j is applied and %j is wanted", (applied, wanted) => {
    const scene = new Scene(applied);
    const goal = scene.goal("replace", { ...wanted, size: "5Gi" });
    expect(scene.says("refusal", goal)).toMatch(/discards all of its data/);
    expect(scene.plan(goal).discarded).toBeUndefined();
  });

  test("discards the StatefulSet and every claim when Delete is applied and still wanted", () => {
    const scene = new Scene(DELETE);
    expect(scene.plan(scene.goal("replace", { ...DELETE, size: "5Gi" }))).toMatchObject({
      replaces: true,
      discarded: ["StatefulSet/topo", ...[0, 1, 2].map((i) => `PersistentVolumeClaim/data-topo-${i}`)],
    });
  });

  test("is never a discard in an operation that the engine planned as an update", () => {
    const scene = new Scene(DELETE);
    expect(scene.says("refusal", scene.goal("update", { ...DELETE, size: "5Gi" }))).toMatch(/--refresh/);
  });
});

describe("after a growth that did not finish", () => {
  function halfGrown() {
    const scene = new Scene(DELETE);
    scene.resize(0, "20Gi", "20Gi");
    scene.resize(1, "20Gi", "10Gi");
    return scene;
  }

  test("going back writes nothing, and says what each claim asks for and has", () => {
    const scene = halfGrown();
    const goal = scene.goal("update", DELETE);
    expect(scene.says("warning", goal)).toMatch(
      /topo-0 asks for 20Gi and has 20Gi.*topo-1 asks for 20Gi and has 10Gi/s,
    );
    expect(scene.next(goal).action).toBe("done");
  });

  test("a size in between lowers the request that is still open, and raises the one that was never made", () => {
    const scene = halfGrown();
    const { dryRuns = [] } = scene.plan(scene.goal("update", { ...DELETE, size: "15Gi" }));
    const patched = dryRuns.flatMap((write: any) => (write.patch?.spec?.resources ? [write.live.metadata.name] : []));
    expect(patched.sort()).toEqual(["data-topo-1", "data-topo-2"]);
  });
});

test.each([
  ["59Gi", /needs 30Gi more for its claims together.* has 29Gi/],
  ["60Gi", /^$/],
])("a quota of %s counts all the claims together", (hard, refusal) => {
  const scene = new Scene();
  const status = { hard: { "requests.storage": hard }, used: { "requests.storage": "30Gi" } };
  const storage = { ...STORAGE.storage, quotas: [{ metadata: { name: "disks" }, status }] };
  expect(scene.says("refusal", scene.goal("update", { size: "20Gi" }), { ...STORAGE, storage })).toMatch(refusal);
});

test("an attributes class is patched on the claims, and one that the program never declared is left alone", () => {
  const scene = new Scene(DELETE);
  scene.live.claims[0].spec.volumeAttributesClassName = "theirs";
  expect(scene.next(scene.goal("update", DELETE)).action).toBe("done");
  const { write } = scene.next(scene.goal("update", { ...DELETE, volume: { volumeAttributesClassName: "gold" } }));
  expect(write).toMatchObject({ verb: "patch", patch: { spec: { volumeAttributesClassName: "gold" } } });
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
  ])("sees a key that was removed inside %s, and the next step sends it", (path, before, after) => {
    const scene = new Scene({ [path]: before });
    const goal = scene.goal("update", { [path]: after });
    const differences = () => changesBetween(goal.table, goal.values, definition.read(goal, scene.live)?.values ?? {});
    expect(differences().map((change) => change.path)).toEqual([path]);
    scene.store(scene.next(goal).write);
    expect(differences()).toEqual([]);
  });
});

test.each([
  ["1h30m", "periodic"],
  ["500", "revision"],
])("a compaction retention of %s selects the mode %s", (retention, mode) => {
  const { live } = new Scene({ extraFlags: { "auto-compaction-retention": retention } });
  expect(live.primary.spec.template.spec.containers[0].args).toContain(`--auto-compaction-mode=${mode}`);
});

describe("a delete", () => {
  const deletedKinds = (scene: Scene, more = {}) => {
    const { live } = scene;
    Object.assign(live, { primary: undefined, companions: [] });
    for (const member of live.members) member.pod = undefined;
    return scene.next(scene.goal("delete", {}, { values: scene.applied.values, ...more })).write?.type.kind;
  };

  test("takes the claims only under an applied Delete", () => {
    expect([deletedKinds(new Scene()), deletedKinds(new Scene(DELETE))]).toEqual([undefined, "PersistentVolumeClaim"]);
  });

  test("keeps them when it may be half of a replace", () => {
    const scene = new Scene(DELETE);
    expect(deletedKinds(scene, { applied: { ...scene.applied, deleteMayBeReplace: true } })).toBeUndefined();
  });

  test("is refused while the resource that is to take over has not", () => {
    const scene = new Scene(DELETE);
    const goal = scene.goal("delete", DELETE, { successor: { urn: "heir", awaitsCreate: true } });
    expect(scene.says("refusal", goal)).toMatch(/heir is to take it over/);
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
])("the impact of %s", (_edit, before, after, replaces, dataLoss) => {
  const { applied } = new Scene(before);
  const wanted = valuesOf(after);
  const changes = changesBetween(definition.table, applied.values, wanted);
  expect(definition.impact({ applied, wanted, changes, replaces }).dataLoss).toBe(dataLoss);
});
