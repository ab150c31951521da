import { STORAGE_CLASS } from "../../provider/classes/storage-class/fields";
import { changesBetween, describeChanges, movesObject } from "../../provider/core/changes";
import { declaredKeys, patchDocument, readDocument, renderDocument } from "../../provider/core/document";
import type { FieldTable } from "../../provider/core/field";
import { normalise } from "../../provider/core/normalise";
import { quantity } from "../../provider/core/shape";
import { UNKNOWN } from "../../provider/util/json";
import { setAt } from "../../provider/util/path";
import { DEFAULT_CLASS, EDITS, PROVISIONER, SPELLINGS, zones } from "../support/storage-class";

const read = (args: any) =>
  normalise(STORAGE_CLASS, { provisioner: PROVISIONER, ...args, metadata: { name: "fast", ...args.metadata } });
const values = (args: any) => read(args).values;
const changes = (before: any, after: any) => changesBetween(STORAGE_CLASS, values(before), values(after));

describe("normalising", () => {
  test.each(Object.entries(SPELLINGS))("two spellings have one canonical form: %s", (_name, [a, b]) => {
    expect(read(a)).toEqual({ values: values(b), faults: [] });
    expect(read(b).faults).toEqual([]);
  });

  test("the canonical form is its own canonical form", () => {
    for (const [, args] of Object.values({ ...EDITS, ...SPELLINGS }))
      expect(values(values(args))).toEqual(values(args));
  });

  test.each([
    [{ metadata: { name: "Fast" } }, "metadata.name", /lowercase/],
    [{ metadata: { name: "a".repeat(254) } }, "metadata.name", /253/],
    [{ metadata: { lables: { a: "b" } } }, "metadata.lables", /Did you mean "labels"/],
    [{ metadata: { labels: { "a b": "c" } } }, 'metadata.labels["a b"]', /the key must/],
    [{ metadata: { labels: { a: "b c" } } }, "metadata.labels.a", /Use an annotation/],
    [{ metadata: { annotations: { a: "x".repeat(256 * 1024) } } }, "metadata.annotations", /256 KiB/],
    [
      { metadata: { annotations: { "pulumi-kube-storage/token": "x" } } },
      'metadata.annotations["pulumi-kube-storage/token"]',
      /reserved/,
    ],
    [{ provisioner: undefined }, "provisioner", /is required/],
    [{ provisioner: "a/b/c" }, "provisioner", /such as/],
    [{ parameters: "type=gp3" }, "parameters", /must be an object/],
    [{ parameters: { tags: { a: "b" } } }, "parameters.tags", /must be a string/],
    [{ parameters: { "": "x" } }, 'parameters[""]', /must not be empty/],
    [{ parameters: Object.fromEntries(Array.from({ length: 513 }, (_, i) => [i, ""])) }, "parameters", /512 entries/],
    [{ reclaimPolicy: "retain" }, "reclaimPolicy", /Did you mean "Retain"/],
    [{ reclaimPolicy: "Recycle" }, "reclaimPolicy", /"Delete" or "Retain"/],
    [{ reclaim_policy: "Retain" }, "reclaim_policy", /Did you mean "reclaimPolicy"/],
    [{ volumeBindingMode: "WaitForConsumer" }, "volumeBindingMode", /Did you mean "WaitForFirstConsumer"/],
    [{ allowVolumeExpansion: "yes" }, "allowVolumeExpansion", /true or false/],
    [{ mountOptions: "noatime" }, "mountOptions", /must be a list/],
    [{ allowedTopologies: [zones("a", "b"), zones("b", "a")] }, "allowedTopologies", /repeats/],
    [{ allowedTopologies: [zones("a", "a")] }, "allowedTopologies[0].matchLabelExpressions[0].values", /repeats/],
    [{ allowedTopologies: [zones()] }, "allowedTopologies[0].matchLabelExpressions[0].values", /required/],
    [
      { isDefault: false, metadata: { annotations: { [DEFAULT_CLASS]: "true" } } },
      `metadata.annotations["${DEFAULT_CLASS}"]`,
      /at odds/,
    ],
    [{ adopt: "yes" }, "adopt", /"force"/],
    [{ cluster: { kubeConfig: "x" } }, "cluster.kubeConfig", /Did you mean "kubeconfig"/],
  ])("bad input %# is refused with its path and the fix", (args, path, message) => {
    expect(read(args).faults).toEqual([{ path, message: expect.stringMatching(message) }]);
  });

  test("a fault never repeats the value, which may be a secret", () => {
    const { faults } = read({
      provisioner: "hunter2!",
      reclaimPolicy: "hunter2",
      metadata: { labels: { a: "hunter2!" } },
    });
    expect(faults).toHaveLength(3);
    expect(JSON.stringify(faults)).not.toContain("hunter2");
  });

  test.each(["metadata", ...STORAGE_CLASS.fields.map((field) => field.path)])("an unknown %s is no fault", (path) => {
    const args = { provisioner: PROVISIONER, isDefault: true, metadata: { name: "fast" } };
    setAt(args, path, UNKNOWN);
    expect(normalise(STORAGE_CLASS, args).faults).toEqual([]);
  });

  test("two unknown items of a set are not taken for a repeat", () => {
    expect(read({ allowedTopologies: [zones(UNKNOWN, UNKNOWN), UNKNOWN, UNKNOWN] }).faults).toEqual([]);
  });
});

describe("changes", () => {
  test.each(Object.entries(EDITS))("%s is one change, in either direction", (_name, [a, b, action]) => {
    const effects = [changes(a, b), changes(b, a)].map((found) => found.map((change) => change.effect));
    expect(effects).toEqual(Array(2).fill([action === "update" ? "patch" : "replace"]));
  });

  test("descriptions give fixed values, and only the keys of free-form ones", () => {
    const found = changes(
      { parameters: { old: "a" } },
      { parameters: { key: "hunter2" }, reclaimPolicy: "Retain", provisioner: UNKNOWN },
    );
    expect(describeChanges(found)).toBe(
      'provisioner (not known yet), parameters.key (added), parameters.old (removed), reclaimPolicy ("Delete" to "Retain")',
    );
  });

  test("adopt is never a change, and the cluster is one for the state alone", () => {
    expect(changes({}, { adopt: true, cluster: { context: "other" } })).toMatchObject([
      { path: "cluster", effect: "record" },
    ]);
  });

  test("only another name moves the object", () => {
    expect(movesObject(changes({}, { metadata: { name: "slow" } }))).toBe(true);
    expect(movesObject(changes({}, { reclaimPolicy: "Retain", metadata: { labels: { a: "b" } } }))).toBe(false);
  });

  test("a size grows in place, and discards data when it shrinks", () => {
    const table: FieldTable = {
      type: "EtcdLockserver",
      fields: [{ path: "size", shape: quantity(), effect: "grow", consequence: "" }],
    };
    const effect = (size: string) => changesBetween(table, { size: "1Gi" }, { size })[0].effect;
    expect(["2Gi", "1G", UNKNOWN].map(effect)).toEqual(["grow", "discard", "grow"]);
  });
});

describe("documents", () => {
  const declared = values({ metadata: { labels: { kept: "1", dropped: "1" } } });
  const keys = declaredKeys(STORAGE_CLASS, declared);
  const live = {
    ...renderDocument(STORAGE_CLASS, declared),
    metadata: { name: "fast", uid: "1", labels: { kept: "1", dropped: "1", foreign: "1" } },
  };

  test("keys that others keep in a shared map are not observed", () => {
    expect(readDocument(STORAGE_CLASS, live, declared, keys)).toEqual(declared);
    expect(patchDocument(STORAGE_CLASS, live, declared, keys)).toEqual({});
  });

  test("a patch removes what is no longer declared with explicit nulls", () => {
    const edited = { ...live, mountOptions: ["sync"], allowVolumeExpansion: true };
    expect(patchDocument(STORAGE_CLASS, edited, values({ metadata: { labels: { kept: "1" } } }), keys)).toEqual({
      metadata: { labels: { dropped: null } },
      mountOptions: null,
      allowVolumeExpansion: null,
    });
  });

  test("what only steers the provider is never sent", () => {
    const steered = values({ adopt: true, cluster: { kubeconfig: "token: hunter2" } });
    expect(renderDocument(STORAGE_CLASS, steered)).toEqual(renderDocument(STORAGE_CLASS, values({})));
  });
});
