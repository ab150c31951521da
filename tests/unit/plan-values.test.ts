import fc from "fast-check";
import { isInlineKubeconfig } from "../../provider/core/cluster-choice";
import { isIgnored, keepIgnored } from "../../provider/core/ignore";
import { covers, equal, member, mergePatch, UNKNOWN } from "../../provider/util/json";
import { childPath, parsePath } from "../../provider/util/path";
import { bytesOf, formatQuantity, parseQuantity } from "../../provider/util/quantity";
import { redact } from "../../provider/util/redact";
import { listed, suggestion } from "../../provider/util/wording";

const seeded = { seed: 1, numRuns: 300 };

describe("quantities", () => {
  test.each([
    ["1Gi", "1024Mi"],
    ["1.5Gi", "1536Mi"],
    ["1Gi", 1073741824],
    ["1G", "1e9"],
    ["100m", 0.1],
    ["+.5Ki", "512"],
    ["1E", "1E18"],
  ])("%s equals %s", (a, b) => {
    expect(parseQuantity(a)).toBeDefined();
    expect(parseQuantity(a)).toBe(parseQuantity(b));
  });

  test("sizes that differ by one byte differ, also beyond 2^53", () => {
    expect(bytesOf("1Gi") - bytesOf("1G")).toBe(73741824n);
    expect(bytesOf("9007199254740993") - bytesOf("8Pi")).toBe(1n);
  });

  test.each(["", "Gi", "20GB", "20gi", "1 Gi", "-1Gi", "1.2.3", "1e999", ".", null, true])(
    "%j is no quantity",
    (value) => {
      expect(parseQuantity(value)).toBeUndefined();
    },
  );

  test("the canonical spelling keeps the exact value", () => {
    const units = fc.constantFrom("", "m", "k", "M", "G", "Ki", "Mi", "Gi", "Ti", "e3");
    fc.assert(
      fc.property(fc.nat(100_000), fc.nat(999), units, (whole, fraction, unit) => {
        const quantity = parseQuantity(`${whole}.${fraction}${unit}`) as bigint;
        expect(parseQuantity(formatQuantity(quantity))).toBe(quantity);
      }),
      seeded,
    );
    expect(["20480Mi", "1000M", "0.25"].map((text) => formatQuantity(parseQuantity(text) as bigint))).toEqual([
      "20Gi",
      "1G",
      "250m",
    ]);
  });
});

describe("JSON", () => {
  /** RFC 7386. */
  function applyPatch(target: any, patch: any) {
    if (patch === null || typeof patch !== "object" || Array.isArray(patch)) return patch;
    const result = target && typeof target === "object" && !Array.isArray(target) ? { ...target } : {};
    for (const [key, value] of Object.entries(patch)) {
      if (value === null) delete result[key];
      else result[key] = applyPatch(result[key], value);
    }
    return result;
  }

  test("a merge patch turns any object into any other", () => {
    const key = fc.constantFrom("a", "b", "c");
    const leaf = fc.oneof(fc.boolean(), fc.constantFrom("", "x"), fc.array(fc.nat(2), { maxLength: 2 }));
    const tree = fc.dictionary(key, fc.oneof(leaf, fc.dictionary(key, leaf)));
    fc.assert(
      fc.property(tree, tree, (live, wanted) => {
        expect(applyPatch(live, mergePatch(live, wanted))).toEqual(wanted);
        expect(mergePatch(wanted, wanted)).toEqual({});
      }),
      seeded,
    );
  });

  test("key order means nothing, list order does, and inherited keys do not exist", () => {
    expect(equal({ a: 1, b: [1, 2] }, { b: [1, 2], a: 1, c: undefined })).toBe(true);
    expect(equal([1, 2], [2, 1])).toBe(false);
    expect(member({}, "constructor")).toBeUndefined();
  });

  test("a live value covers the asked one despite added defaults and dropped zeros, but not other values", () => {
    expect(covers([{ key: "a", operator: "Equal" }], [{ key: "a", value: "" }])).toBe(true);
    expect(covers([{ key: "b" }], [{ key: "a" }])).toBe(false);
    expect(covers([{ key: "a" }, { key: "b" }], [{ key: "a" }])).toBe(false);
  });
});

describe("ignoreChanges paths", () => {
  test("a path in a message can be pasted into ignoreChanges", () => {
    for (const key of ["plain", "example.com/a", 'a"b', "a\\b", "a[0]", "0", 3]) {
      expect(parsePath(childPath("metadata.labels", key))).toEqual(["metadata", "labels", key]);
    }
  });

  test.each([
    ["a", { a: 1, b: 1 }, { a: 2, b: 2 }, { a: 2, b: 1 }],
    ["a", { a: 1, b: 1 }, {}, { b: 1 }],
    ['m["x.y"]', { m: { z: 1 } }, { m: { "x.y": 2, z: 2 } }, { m: { "x.y": 2, z: 1 } }],
    ["m.*", { m: { x: 1 } }, { m: { y: 2 } }, { m: { y: 2 } }],
    ["l[*].x", { l: [{ x: 1, y: 1 }] }, { l: [{ x: 2, y: 2 }] }, { l: [{ x: 2, y: 1 }] }],
    ["m.x", { m: UNKNOWN }, { m: { x: 2 } }, { m: UNKNOWN }],
  ])("ignoring %s in %j keeps what %j has there", (path, wanted, current, result) => {
    expect(keepIgnored(wanted, current, [path])).toEqual(result);
  });

  test("a path covers what is below it, and not what is beside or above it", () => {
    const ignored = (...path: string[]) => isIgnored(path, ["metadata.labels"]);
    expect([ignored("metadata", "labels", "a"), ignored("metadata", "name"), ignored("metadata")]).toEqual([
      true,
      false,
      false,
    ]);
  });
});

describe("messages", () => {
  test("values are hidden, also when the server quotes them, and parts of other words are not", () => {
    expect(redact('Invalid value: "pass\\"word", fast and steadfast', ['pass"word', "fast"])).toBe(
      'Invalid value: "[hidden]", [hidden] and steadfast',
    );
  });

  test("a near miss gets a suggestion and a far one does not", () => {
    const fields = ["reclaimPolicy", "provisioner"];
    expect(suggestion("reclaim_policy", fields)).toContain('"reclaimPolicy"');
    expect(suggestion("provisoner", fields)).toContain('"provisioner"');
    expect(suggestion("size", fields)).toBe("");
  });

  test("lists read as sentences", () => {
    expect([listed(["a"]), listed(["a", "b", "c"], "or")]).toEqual(["a", "a, b or c"]);
  });
});

test("kubeconfig text and objects are told from paths", () => {
  expect([{}, "apiVersion: v1\nkind: Config", '{"kind":"Config"}'].map(isInlineKubeconfig)).toEqual([true, true, true]);
  expect(["~/.kube/config", "C:\\kube\\config", "a:b", undefined].filter(isInlineKubeconfig)).toEqual([]);
});
