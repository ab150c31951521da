// The report of real previews. Malformed, hostile and oversized input is made by editing their steps.
import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { edited, itemsOf, modelOf, nameIn, previewWith, real, report, stepOf } from "../support/previews";

const update = stepOf("class-edits", "patched");
const replace = stepOf("class-edits", "swapped");
const growth = stepOf("etcd-edits", "grown");
const etcdDelete = stepOf("etcd-edits", "dropped");
const theirUpdate = stepOf("other-providers", "update");

describe("a preview that cannot be trusted never reads as no changes", () => {
  const parameters = Object.fromEntries(Array.from({ length: 45_000 }, (_, i) => [`key${i}`, "value"]));
  const { oldState } = replace;
  const wideUpdate = (name: string) => ({
    op: "update",
    urn: `urn:pulumi:prod::shop::pulumi-nodejs:dynamic/kube-storage:StorageClass::${name}`,
    oldState,
    newState: { inputs: { ...oldState.inputs, parameters } },
  });
  const whole = JSON.stringify(previewWith([]));
  test.each<[string, object | string, RegExp, string[]?]>([
    ["empty", "", /is empty/],
    ["cut off", whole.slice(0, -1), /cut off/],
    ["without a summary", previewWith([], { changeSummary: undefined }), /no summary/],
    ["possibly corrupt", previewWith([], { maybeCorrupt: true }), /corrupt/],
    [
      "with an error",
      previewWith([], { diagnostics: [{ severity: "error", message: "error: boom\n" }] }),
      /\n {2}boom\n/,
    ],
    [
      "refused by the provider's diff",
      real("refused"),
      /- `topo`\n {2}```text\n {2}EtcdLockserver "lost\/topo" cannot be changed in place.*\n {2}```\n$/,
    ],
    [
      "with state of a later release",
      previewWith([edited(update, { before: { __state: { format: 99 } } })]),
      /Upgrade pulumi-kube-storage/,
    ],
    ["from a Pulumi that failed", whole, /exited with code 5/, ["--pulumi-exit-code", "5"]],
    ["an event stream", '{"sequence":0}\n{"sequence":1}\n', /PULUMI_ENABLE_STREAMING_JSON_PREVIEW/],
    ["from --output json", { result: "succeeded", duration: 1, summary: {} }, /--output json/],
    ["mixed with other output", `${whole}\nerror: x`, /not one JSON object/],
    ["Pulumi's plain output", "Previewing update (prod)", /pulumi preview --json/],
    ["UTF-16 that has no byte order mark", [...whole, ""].join("\0"), /Save it as UTF-8/],
    ["other JSON", {}, /not a preview/],
    ["malformed", { steps: [{ op: 1 }] }, /steps.0.op has the wrong type/],
    ["nested too deep", "[".repeat(1e6), /limit of 100 levels/],
    ["too many values", { config: Array(41).fill(Array(50_000).fill(1)) }, /limit of 2,000,000 values/],
    ["too many steps", { steps: Array(50_001).fill({}) }, /limit of 50,000 entries in one list/],
    ["too many changes", { steps: [..."abc"].map(wideUpdate) }, /limit of 100,000 changed fields/],
    ["malformed in a list", { steps: [{ op: "", urn: "", diffReasons: ["a", 1] }] }, /steps.0.diffReasons.1 has the/],
    ["a missing file", whole, /does not exist/, ["no-such.json"]],
  ])("%s", async (_what, input, cause, args = []) => {
    const { code, stdout } = await report(input, "--id", "prod", "--detailed-exitcode", ...args);
    expect(stdout).toMatch(/^<!-- kube-storage-report prod -->\n### Preview failed/);
    expect(stdout).toMatch(cause);
    expect(code).toBe(1);
  });

  test("a delete that only the summary counts still trips the gate", async () => {
    const result = await report(previewWith([], { changeSummary: { delete: 1 } }), "--fail-on", "delete");
    expect(result).toMatchObject({ code: 3, stdout: expect.stringContaining("counts 1 delete step that") });
  });
});

test.each<[string[], object[], number]>([
  [[], [replace], 0],
  [["--detailed-exitcode"], [], 0],
  [["--detailed-exitcode"], [stepOf("other-providers", "read")], 0],
  [["--detailed-exitcode"], [update], 2],
  [["--detailed-exitcode", "--fail-on", "replace"], [replace], 3],
  [["--fail-on", "delete,data-loss"], [replace], 0],
  [["--fail-on", "delete", "--fail-on", "replace"], [replace], 3],
  [["--fail-on", "delete"], [stepOf("other-providers", "bucket")], 3],
  [["--fail-on", "data-loss"], [etcdDelete], 3],
])("the exit code with %j follows the changes (%#)", async (args, steps, code) => {
  expect((await report(previewWith(steps), ...args)).code).toBe(code);
});

test("a change of an EtcdCluster's size says how many failures it then tolerates", async () => {
  expect(await itemsOf(real("etcd-edits"), "fewer")).toMatchObject([
    { notes: ["With 2 members, it tolerates no failure."] },
  ]);
});

describe("another provider's delete of a class that is being adopted", () => {
  const adopt = stepOf("other-providers", "gp2");
  test.each([
    ["the class itself", "their-class"],
    ["a Helm release", "chart-class"],
  ])("is flagged when it deletes %s", async (_what, name) => {
    const { stdout } = await report(previewWith([adopt, stepOf("other-providers", name)]));
    expect(stdout).toMatch(
      new RegExp(`#### Destructive changes\n\n.*\`${name}\`\n.*deletes StorageClass gp2, which the same update adopts`),
    );
  });

  test.each(["same", "refresh"])(
    "is flagged when an earlier update did the adopting, as a %s step shows",
    async (op) => {
      const steps = [{ ...stepOf("other-providers", "managed"), op }, stepOf("other-providers", "their-managed")];
      expect((await report(previewWith(steps))).stdout).toContain(
        "deletes StorageClass managed, which this stack manages",
      );
    },
  );

  test("is harmless with retainOnDelete", async () => {
    const model = await modelOf(previewWith([adopt, stepOf("other-providers", "their-retained")]));
    expect(model).toMatchObject({ labels: ["changes"], counts: { adopt: 1, forget: 1, delete: 0 } });
  });
});

describe("a resource whose object another one adopts", () => {
  const [leaving, adopting] = ["before", "after"].map((name) => stepOf("class-edits", name));
  test.each([
    ["in the same cluster is forgotten", undefined, undefined, "forget"],
    ["in another cluster is deleted", { context: "a" }, { context: "b" }, "delete"],
    ["behind masked kubeconfigs counts as deleted", "[secret]", "[secret]", "delete"],
  ])("%s", async (_what, from, to, action) => {
    const steps = [edited(adopting, { after: { cluster: to } }), edited(leaving, { before: { cluster: from } })];
    const [item] = await itemsOf(previewWith(steps), "before");
    expect([item.action, item.notes.at(-1)]).toEqual([action, expect.stringMatching(/resource "after" .*takes/)]);
  });
});

test("deleting the default class says so, and names its successor", async () => {
  const [alone] = await itemsOf(previewWith([stepOf("default-class", "standard")]), "standard");
  expect(alone.notes.at(-1)).toMatch(/default class\. Unless the cluster has another/);
  const [moved] = await itemsOf(real("default-class"), "standard");
  expect(moved.notes.at(-1)).toContain('makes "gp3" the default');
});

test("every kind of step of other providers is listed once, without its values", async () => {
  const names = ["create", "update", "import", "swapped", "first"];
  const steps = [
    ...real("other-providers").steps.filter((step) => names.includes(nameIn(step))),
    { ...edited(theirUpdate, { name: "invented" }), op: "invented" },
    edited(stepOf("other-providers", "swapped", "delete-replaced"), { name: "leftover" }),
  ];
  const model = await modelOf(previewWith(steps));
  expect(model.resources.map(({ name, action }) => `${action} ${name}`)).toEqual([
    "replace first",
    "delete leftover",
    "replace swapped",
    "update update",
    "create create",
    "adopt import",
    "other invented",
  ]);
  expect(JSON.stringify(steps)).toMatch(/-value/);
  expect(JSON.stringify(model)).not.toMatch(/-value/);
  expect(await report(previewWith(steps.toReversed()))).toEqual(await report(previewWith(steps)));
});

describe("drift", () => {
  const expands = { path: "allowVolumeExpansion", before: false, after: true };
  const drifted = { name: "drifted", deleted: false, fields: [expands, { path: "mountOptions" }] };
  const matching = { name: "matching", fields: [expands] };
  const rest = [{ name: "quiet" }, { name: "vanished", deleted: true }];

  test.each([
    ["refresh", [drifted, ...rest]],
    ["run-program", [drifted, ...rest]],
    ["refresh-sames", [drifted, matching, ...rest]],
    ["run-program-sames", [drifted, matching, ...rest]],
  ])("in the preview %s is what another client changed, and nothing else", async (name, drift) => {
    const model = await modelOf(real(name));
    expect(model.drift).toMatchObject(drift);
    expect(model.resources.map((item) => `${item.action} ${item.name}`)).toEqual([
      "update drifted",
      "update quiet",
      "create vanished",
      "unprotect guarded",
    ]);
  });

  test("that a refresh prints as an update or a delete is no change of the program", async () => {
    expect(await modelOf(real("refresh-only"))).toMatchObject({
      labels: ["no-changes"],
      resources: [],
      drift: [drifted, matching, ...rest],
    });
    const steps = [...real("refresh-only").steps, ...previewWith([stepOf("refresh", "vanished", "create")]).steps];
    expect(await modelOf({ steps, changeSummary: { create: 1 } })).toMatchObject({
      labels: ["changes"],
      resources: [{ action: "create" }],
      drift: [drifted, matching, ...rest],
    });
  });

  test("is never the provider's bookkeeping, nor a field that only state has", async () => {
    const [refresh, same] = ["refresh", "same"].map((op) =>
      stepOf("pending-refresh", "updated", op === "same" ? "update" : op),
    );
    const { __context, __state } = same.oldState.outputs;
    const before = {
      volumeRetention: "Retain",
      __context: { ...__context, secrets: ["image"] },
      __state: { ...__state, admitted: "digest" },
    };
    const steps = [{ ...refresh, oldState: same.oldState }, edited(same, { before })];
    expect((await modelOf(previewWith(steps))).drift).toEqual([]);
  });

  test("is not the program's arguments, which are the new state of a refresh under --run-program", async () => {
    const refresh = stepOf("run-program", "untouched", "refresh");
    expect([refresh.oldState.inputs.reclaimPolicy, refresh.newState.inputs.reclaimPolicy]).toEqual([
      "Delete",
      undefined,
    ]);
    const ignored = edited(refresh, { after: { reclaimPolicy: "Retain" } });
    expect((await modelOf(previewWith([ignored]))).drift).toEqual([]);
  });

  test("is not the difference between a resource and its pending delete", async () => {
    expect((await modelOf(real("pending-refresh"))).drift).toEqual([]);
  });
});

test("no name, value or message can change the Markdown's structure, link or mention anyone", async () => {
  const markdown = new MarkdownIt({ html: true, linkify: true });
  markdown.linkify.set({ fuzzyLink: false });
  const rendered = async (text: string) => {
    const diagnostics = ["error", "warning"].map((severity) => ({ severity, message: `${text}x` }));
    const steps = [
      edited(replace, { name: text, after: { parameters: { [text]: text }, incomplete: text } }),
      edited(growth, { before: { incomplete: text } }),
      { ...theirUpdate, urn: `urn:pulumi:test::shop::a:b:${text}::${text}`, diffReasons: [`x${text}`] },
    ];
    const { stdout } = await report(previewWith(steps, { diagnostics }), `--id=${text}`, `--commit=${text}`);
    expect(stdout.match(/<!--/g)).toHaveLength(1);
    expect(stdout).toMatch(/^<!-- kube-storage-report [\w%./-]+ -->\n/);
    return markdown.render(stdout.slice(stdout.indexOf("\n")));
  };
  const tagsOf = (html: string) => html.match(/<[^>]*>/g);
  const plain = tagsOf(await rendered("plain"));
  const pieces =
    "`|``|```|~~~|\n|\n\n|\r|    |\\|*|**|_|# |- |1. |> |---|<b>|</details>|<!--|-->|[a](b)|![a](b)|@team|#12|&#64;x|https://example.com|a@example.com|$x$|:+1:|\u2028|x";
  const hostile = fc.array(fc.constantFrom("|", ...pieces.split("|")), { minLength: 1, maxLength: 6 });
  const property = fc.asyncProperty(hostile, async (parts) => {
    const html = await rendered(parts.join(""));
    expect(tagsOf(html)).toEqual(plain);
    expect(html.replace(/<code[^>]*>[^<]*<\/code>/g, "")).not.toMatch(/@\w|#\d/);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

describe("over the size limit", () => {
  const many = (amount: number, step: any, after?: object) =>
    Array.from({ length: amount }, (_, i) => edited(step, { name: `${step.op}-${i}`, after }));
  const bulky = { mountOptions: ["é".repeat(200)] };

  test("detail goes first, while every name and each destructive cause stay", async () => {
    const { stdout } = await report(previewWith([...many(600, update, bulky), replace]));
    expect(Buffer.byteLength(stdout)).toBeLessThanOrEqual(60_000);
    expect(stdout.match(/\*\*Update\*\*/g)).toHaveLength(600);
    expect(stdout).toMatch(
      /Existing volumes keep their old reclaim policy\.\n\n<details>[\s\S]*<\/details>\n\n_Shortened/,
    );
  });

  test.each([4000, 60_000])("%d bytes still hold the counts, the errors and the data loss", async (limit) => {
    const diagnostics = Array.from({ length: 2000 }, (_, i) => ({
      severity: i % 2 ? "error" : "warning",
      message: `${i} `.repeat(60),
    }));
    const loss = edited(etcdDelete, { name: "zzz" });
    const steps = [...many(2500, stepOf("class-edits", "dropped")), ...many(2500, update, bulky), loss];
    const { stdout } = await report(previewWith(steps, { diagnostics }), `--max-bytes=${limit}`);
    expect(Buffer.byteLength(stdout)).toBeLessThanOrEqual(limit);
    expect(stdout).toMatch(
      /2501 to delete, 2500 to update[\s\S]*```text[\s\S]*losing data:\*\* EtcdLockserver `edits\/zzz`/,
    );
    expect(stdout).toContain("- … 2500 not shown");
  });
});

test("long values are shown from where they differ", async () => {
  const ending = (last: string) => ({ mountOptions: ["x".repeat(5000), last] });
  const { stdout } = await report(
    previewWith([edited(update, { before: ending("ro"), after: ending("rw") })]),
    "--format=text",
  );
  expect(stdout).toMatch(/mountOptions: …x{1,40}","ro"\] → …x{1,40}","rw"\]/);
});
