// The merge gate, on real previews.
import { UNKNOWN } from "../../provider/util/json";
import { edited, itemsOf, modelOf, nameIn, previewWith, real, report, stepOf } from "../support/previews";

const gate = (input: object) => report(input, "--fail-on", "data-loss");
const only = (preview: string, name: string) =>
  previewWith(real(preview).steps.filter((step) => nameIn(step) === name));

test.each<[string, string, string | undefined]>([
  ["a smaller volume", "shrunk", "deletion"],
  ["a size that may be smaller", "undecided", "deletion"],
  ["another member index", "reindexed", "deletion"],
  ["a rename under Delete", "renamed", "deletion"],
  ["a delete under Delete", "dropped", "deletion"],
  ["a delete under a secret retention", "secret-retention", "deletion"],
  ["a delete of an etcd without volumes", "diskless", "deletion"],
  ["a change from Retain to Delete", "consenting", "consent"],
  ["a larger volume", "grown", undefined],
  ["a rename under Retain", "renamed-kept", undefined],
  ["a forced replace", "forced", undefined],
  ["a delete under Retain", "kept", undefined],
])("data loss is judged for %s", async (_what, name, kind) => {
  const [item] = await itemsOf(real("etcd-edits"), name);
  expect(item).toMatchObject(kind ? { dataLoss: true, destructive: true } : { dataLoss: false });
  expect(item.dataLossKind).toBe(kind);
  expect((await gate(only("etcd-edits", name))).code).toBe(kind ? 3 : 0);
});

test("consent is read from the outputs, which a failed update leaves beside the old inputs", async () => {
  const step = stepOf("etcd-edits", "dropped");
  step.oldState.outputs.volumeRetention = "Retain";
  expect(await gate(previewWith([step]))).toMatchObject({ code: 0, stdout: expect.stringMatching(/volumes are kept/) });
});

test("a change from one secret retention to another may be the consent", async () => {
  const masked = { volumeRetention: "[secret]" };
  const step = edited(stepOf("etcd-edits", "consenting"), { before: masked, after: masked });
  expect((await modelOf(previewWith([step]))).labels).toContain("data-loss:consent");
});

test("an adoption under Delete is a consent, even while its cluster is unknown", async () => {
  const { urn, newState } = stepOf("etcd-edits", "grown");
  const after = { adopt: true, cluster: UNKNOWN, __context: { ...newState.inputs.__context, adopts: UNKNOWN } };
  const { labels } = await modelOf(previewWith([edited({ op: "create", urn, newState }, { after })]));
  expect(labels).toContain("data-loss:consent");
});

describe("a reviewer can tell the kinds of data loss apart", () => {
  test.each([
    ["deletion", only("etcd-edits", "dropped"), "lose data", "Delete, losing data", "Its volumes are deleted"],
    [
      "consent",
      only("etcd-edits", "consenting"),
      "allow data loss later",
      "Update, allowing data loss later",
      "deletes nothing yet",
    ],
    ["lost", real("lost"), "follow a loss of data", "Update, data already lost", "The update fails until"],
    ["lost", real("lost-confirmed"), "follow a loss of data", "Replace, data already lost", "accepts an empty etcd"],
  ])("%s (%#)", async (kind, preview, verdict, label, reason) => {
    const { code, stdout } = await gate(preview);
    expect(code).toBe(3);
    for (const text of [`### Changes that ${verdict} for`, `- **${label}:** EtcdLockserver`, reason]) {
      expect(stdout).toContain(text);
    }
    const { labels, resources } = await modelOf(preview);
    expect(labels.filter((one) => one.startsWith("data-loss"))).toEqual(["data-loss", `data-loss:${kind}`]);
    expect(resources).toMatchObject([{ dataLoss: true, dataLossKind: kind }]);
  });

  test("when they come together, with the deletions first", async () => {
    const { stdout } = await gate(real("etcd-edits"));
    expect(stdout).toMatch(/### Changes that lose data and allow data loss later for/);
    expect(stdout.indexOf("allowing data loss later:")).toBeGreaterThan(stdout.lastIndexOf("losing data:"));
  });
});

describe.each(["pending-steps", "pending-refresh"])("a delete that an earlier update left pending, in %s", (name) => {
  const outcomes = async (resource: string) =>
    (await itemsOf(real(name), resource)).map((item) => [item.action, item.name, item.dataLoss]);

  test("trips the gate beside a resource that does not change, and says why", async () => {
    expect(await outcomes("same")).toEqual([["delete", "pending/same-1", true]]);
    expect(await gate(only(name, "same"))).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/same-1`\n.*left its delete pending\.\n.*Its volumes are deleted/),
    });
  });

  test("is listed beside an update, and beside another replace", async () => {
    expect(await outcomes("updated")).toEqual([
      ["delete", "pending/updated-1", true],
      ["update", "pending/updated-2", false],
    ]);
    expect(await outcomes("replaced")).toEqual([
      ["delete", "pending/replaced-1", true],
      ["replace", "pending/replaced-3", true],
    ]);
  });

  test("counts for another provider's claim too", async () => {
    expect(await outcomes("claim")).toEqual([["delete", "claim", true]]);
  });

  test("deletes nothing when its successor has the object", async () => {
    expect(await outcomes("forced")).toEqual([["forget", "pending/forced", false]]);
  });

  test("counts when the successor of that name is in another cluster", async () => {
    const preview = only(name, "forced");
    for (const { oldState } of preview.steps.filter((step) => step.oldState?.delete)) {
      Object.assign(oldState.outputs.__state, { uid: "other", systemUid: "other" });
    }
    expect((await gate(preview)).code).toBe(3);
  });
});

describe("a pending delete", () => {
  test("counts when the preview does not show its successor", async () => {
    expect((await gate(previewWith([stepOf("pending-steps", "forced", "delete-replaced")]))).code).toBe(3);
  });

  test("is neither printed nor counted without a flag, so the gate does not pass", async () => {
    const preview = real("pending-unlisted");
    expect([preview.steps.map(({ op }) => op), Object.keys(preview.changeSummary)]).toEqual([["same"], ["same"]]);
    expect(await gate(preview)).toMatchObject({ code: 1, stderr: expect.stringContaining("kube-storage preview") });
  });
});

describe("another provider's change", () => {
  const preview = real("other-providers");

  test.each([
    ["a delete of a claim", "claim", /PersistentVolumeClaim can delete the data/],
    ["a replace of a claim that deletes first", "first", /PersistentVolumeClaim can delete the data/],
    ["a delete of a Namespace", "topo", /It holds EtcdLockserver topo\/etcd and PersistentVolumeClaim topo\/uploads,/],
    ["a replace of a Namespace", "moved", /deletes every claim in it.*cannot show all it holds/],
    ["a delete of a CRD", "crd", /every object of its kind/],
    ["a delete of an operator's etcd", "operated", /EtcdCluster can delete the data/],
    ["a delete of a StatefulSet that deletes its claims", "sts-deletes", /persistentVolumeClaimRetentionPolicy/],
    ["a delete of a Helm release with a claim", "chart-claims", /deletes PersistentVolumeClaim web\/db,/],
    ["a delete of a cluster", "eks", /Deleting a cluster/],
  ])("is data loss when it is %s", async (_what, name, reason) => {
    expect(await itemsOf(preview, name)).toMatchObject([
      { dataLossKind: "deletion", notes: [expect.stringMatching(reason)] },
    ]);
    expect((await gate(only("other-providers", name))).code).toBe(3);
  });

  test("is data loss when it deletes a Helm release that does not list its objects", async () => {
    const step = edited(stepOf("other-providers", "chart-class"), { before: { resourceNames: undefined } });
    expect((await gate(previewWith([step]))).code).toBe(3);
  });

  const updating = (name: string, before: object, after: object) => {
    const step = stepOf("other-providers", name);
    return previewWith([edited({ ...step, op: "update", newState: step.oldState }, { before, after })]);
  };

  test.each([
    [2, "Delete", 3],
    [UNKNOWN, "Delete", 3],
    [4, "Delete", 0],
    [2, "Retain", 0],
  ])("is judged when it scales a StatefulSet from 3 to %s, with whenScaled: %s", async (replicas, whenScaled, code) => {
    const spec = (replicas: unknown) => ({ spec: { replicas, persistentVolumeClaimRetentionPolicy: { whenScaled } } });
    expect((await gate(updating("sts-retains", spec(3), spec(replicas)))).code).toBe(code);
  });

  test.each(["retained", "sts-retains", "settings", "chart-class", "bucket"])(
    "is no data loss for %s",
    async (name) => {
      expect(await itemsOf(preview, name)).toMatchObject([{ dataLoss: false }]);
    },
  );
});
