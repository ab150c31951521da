// Previews written by hand, for what the sandbox's engine cannot print. The engine tests cover real ones.
import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { UNKNOWN } from "../../provider/util/json";
import { cli } from "../support/cli";

const OURS = "pulumi-nodejs:dynamic/kube-storage:";
const KUBERNETES_CLASS = "kubernetes:storage.k8s.io/v1:StorageClass";
const urn = (type: string, name: string) => `urn:pulumi:prod::shop::my:app:Parent$${type}::${name}`;
const root = { op: "same", urn: "urn:pulumi:prod::shop::pulumi:pulumi:Stack::shop-prod" };

function step(op: string, type: string, name: string, before?: object, after?: object, more = {}) {
  const state = (inputs?: object) =>
    inputs && { custom: true, inputs: { metadata: { name }, __provider: "code", ...inputs } };
  const token = type.includes(":") ? type : OURS + type;
  return { op, urn: urn(token, name), oldState: state(before), newState: state(after), detailedDiff: null, ...more };
}
const preview = (steps: object[], more = {}) => ({ steps: [root, ...steps], changeSummary: { same: 1 }, ...more });
const run = (input: object | string, ...args: string[]) =>
  cli(["report", ...args], typeof input === "string" ? input : JSON.stringify(input));
const model = async (input: object) => JSON.parse((await run(input, "--format=json")).stdout);
const only = async (one: object) => (await model(preview([one]))).resources[0];
const sized = (storage: string, volumeRetention = "Delete") => ({
  volumeRetention,
  dataVolumeClaimTemplate: { resources: { requests: { storage } } },
});
const update = step("update", "StorageClass", "a", {}, { allowVolumeExpansion: true });
const replace = step("replace", "StorageClass", "b", {}, { reclaimPolicy: "Retain" });

describe("a preview that cannot be trusted never reads as no changes", () => {
  const whole = JSON.stringify(preview([]));
  test.each<[string, object | string, RegExp, string[]?]>([
    ["empty", "", /is empty/],
    ["cut off", whole.slice(0, -1), /cut off/],
    ["without a summary", { steps: [root], duration: 1 }, /no summary/],
    ["possibly corrupt", preview([], { maybeCorrupt: true }), /corrupt/],
    ["with an error", preview([], { diagnostics: [{ severity: "error", message: "error: boom\n" }] }), /\n {2}boom\n/],
    ["from a Pulumi that failed", whole, /exited with code 5/, ["--pulumi-exit-code", "5"]],
    ["an event stream", '{"sequence":0}\n{"sequence":1}\n', /PULUMI_ENABLE_STREAMING_JSON_PREVIEW/],
    ["from --output json", { result: "succeeded", duration: 1, summary: {} }, /--output json/],
    ["mixed with other output", `${whole}\nerror: x`, /not one JSON object/],
    ["Pulumi's plain output", "Previewing update (prod)", /pulumi preview --json/],
    ["other JSON", {}, /not a preview/],
    ["malformed", { steps: [{ op: 1 }] }, /steps.0.op has the wrong type/],
    ["nested too deep", "[".repeat(1e6), /limit of 100 levels/],
    ["a missing file", whole, /does not exist/, ["no-such.json"]],
  ])("%s", async (_what, input, cause, args = []) => {
    const { code, stdout } = await run(input, "--id", "prod", "--detailed-exitcode", ...args);
    expect(stdout).toMatch(/^<!-- kube-storage-report prod -->\n### Preview failed/);
    expect(stdout).toMatch(cause);
    expect(code).toBe(1);
  });

  test("a delete that only the summary counts still trips the gate", async () => {
    const result = await run(preview([], { changeSummary: { delete: 1 } }), "--fail-on", "delete");
    expect(result).toMatchObject({ code: 3, stdout: expect.stringContaining("counts 1 delete step that") });
  });
});

test.each<[string[], object[], number]>([
  [[], [replace], 0],
  [["--detailed-exitcode"], [], 0],
  [["--detailed-exitcode"], [step("read", "aws:ec2:Vpc", "v", {}, {})], 0],
  [["--detailed-exitcode"], [update], 2],
  [["--detailed-exitcode", "--fail-on", "replace"], [replace], 3],
  [["--fail-on", "delete,data-loss"], [replace], 0],
  [["--fail-on", "delete", "--fail-on", "replace"], [replace], 3],
  [["--fail-on", "delete"], [step("delete", "aws:s3:Bucket", "b", {})], 3],
  [["--fail-on", "data-loss"], [step("delete", "EtcdLockserver", "e", sized("1Gi"))], 3],
])("the exit code with %j follows the changes (%#)", async (args, steps, code) => {
  expect((await run(preview(steps), ...args)).code).toBe(code);
});

const renamed = (old: object) => step("replace", "VitessLockserver", "e", old, { ...old, metadata: { name: "f" } });
test.each<[string, object, boolean]>([
  ["a smaller volume", step("replace", "VitessLockserver", "e", sized("2Gi"), sized("1Gi")), true],
  ["a size that may be smaller", step("update", "EtcdLockserver", "e", sized("2Gi"), sized(UNKNOWN)), true],
  [
    "another member index",
    step("replace", "VitessLockserver", "e", sized("1Gi"), { ...sized("1Gi"), localMemberIndex: 2 }),
    true,
  ],
  ["a rename under Delete", renamed(sized("1Gi")), true],
  ["a delete under a secret retention", step("delete", "EtcdLockserver", "e", sized("1Gi", "[secret]")), true],
  ["a delete of an etcd without volumes", step("delete", "EtcdCluster", "e", { claimNames: [] }), true],
  ["a delete of anybody's claim", step("delete", "kubernetes:core/v1:PersistentVolumeClaim", "c", {}), true],
  ["a larger volume", step("update", "EtcdLockserver", "e", sized("1Gi"), sized("2Gi")), false],
  ["a rename under Retain", renamed(sized("1Gi", "Retain")), false],
  ["a forced replace", step("replace", "EtcdLockserver", "e", sized("1Gi"), sized("1Gi")), false],
  [
    "a delete under Retain",
    step("delete", "EtcdCluster", "e", { size: 1, storageSpec: { volumeSizeRequest: "1Gi" } }),
    false,
  ],
])("data loss is judged for %s", async (_what, one, dataLoss) => {
  expect(await only(one)).toMatchObject({ dataLoss, ...(dataLoss && { destructive: true }) });
});

test("a change of an EtcdCluster's size says how many failures it then tolerates", async () => {
  const { notes } = await only(step("update", "EtcdCluster", "e", { size: 3 }, { size: 2 }));
  expect(notes).toEqual(["With 2 members, it tolerates no failure."]);
});

describe("another provider's delete of a class that is being adopted", () => {
  const adopt = step("create", "StorageClass", "gp2", undefined, { __context: { adopts: true } });
  const theirs = (type: string, oldState: object) => ({ op: "delete", urn: urn(type, "old"), oldState });
  const resourceNames = { "StorageClass.storage.k8s.io/storage.k8s.io/v1": ["gp2"] };
  test.each([
    ["the class itself", theirs(KUBERNETES_CLASS, { id: "gp2" })],
    ["a Helm release", theirs("kubernetes:helm.sh/v3:Release", { id: "ns/r", outputs: { resourceNames } })],
  ])("is flagged when it deletes %s", async (_what, one) => {
    const { stdout } = await run(preview([adopt, one]));
    expect(stdout).toMatch(
      /#### Destructive changes\n\n.*`old`\n.*deletes StorageClass gp2, which the same update adopts/,
    );
  });

  test("is flagged when an earlier update did the adopting", async () => {
    const steps = [step("refresh", "StorageClass", "gp2", {}, {}), theirs(KUBERNETES_CLASS, { id: "gp2" })];
    expect((await run(preview(steps))).stdout).toContain("deletes StorageClass gp2, which this stack manages");
  });

  test("is harmless with retainOnDelete", async () => {
    const report = await model(preview([adopt, theirs(KUBERNETES_CLASS, { id: "gp2", retainOnDelete: true })]));
    expect(report).toMatchObject({ labels: ["changes"], counts: { adopt: 1, forget: 1, delete: 0 } });
  });
});

test("deleting the default class says so, and names its successor", async () => {
  const deleted = step("delete", "StorageClass", "gp2", { isDefault: true });
  expect((await only(deleted)).notes.at(-1)).toMatch(/default class\. Unless the cluster has another/);
  const moved = await model(preview([deleted, step("create", "StorageClass", "gp3", undefined, { isDefault: true })]));
  expect(moved.resources[0].notes.at(-1)).toContain('makes "gp3" the default');
});

test("every kind of step of other providers is listed once, without its values", async () => {
  const theirs = (op: string, name = op) =>
    step(op, "aws:rds:Instance", name, { size: "old-value" }, { size: "new-value" }, { diffReasons: ["size"] });
  const steps = [
    ...["create", "update", "import", "invented"].map((op) => theirs(op)),
    ...["create-replacement", "replace", "delete-replaced"].map((op) => theirs(op, "swapped")),
    theirs("delete-replaced", "leftover"),
  ];
  const report = await model(preview(steps));
  expect(report.resources.map(({ name, action }) => `${action} ${name}`)).toEqual([
    "delete leftover",
    "replace swapped",
    "update update",
    "create create",
    "adopt import",
    "other invented",
  ]);
  expect(JSON.stringify(report)).not.toMatch(/-value/);
  expect(await run(preview(steps.toReversed()))).toEqual(await run(preview(steps)));
});

test("the refresh steps of newer engines are drift, and not an update or a delete", async () => {
  const detailedDiff = { allowVolumeExpansion: { kind: "update" } };
  const steps = [
    { ...root, op: "refresh" },
    { ...update, detailedDiff },
    step("delete", "StorageClass", "gone", {}),
    step("delete", "StorageClass", "recreated", {}),
    root,
    step("create", "StorageClass", "recreated", undefined, {}),
  ];
  expect(await model({ steps, changeSummary: { create: 1 } })).toMatchObject({
    labels: ["changes"],
    resources: [{ action: "create" }],
    drift: [
      { name: "a", fields: [{ path: "allowVolumeExpansion", before: false, after: true }] },
      { name: "gone", deleted: true },
      { name: "recreated", deleted: true },
    ],
  });
});

test.each(["markdown", "text", "json"])("secrets and credentials stay out of the %s", async (format) => {
  const wrapped = { "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", value: "hunter2" };
  const before = { parameters: { becomes: "hunter2" }, cluster: { kubeconfig: "hunter2" } };
  const after = { parameters: { becomes: "[secret]", wrapped, adminPassword: "hunter2" } };
  const steps = [
    step("replace", "StorageClass", "a", before, after),
    step("update", "EtcdLockserver", "e", {}, { extraEnv: [{ name: "ROOT_PASSWORD", value: "hunter2" }] }),
  ];
  const noise = { config: { key: "hunter2" }, diagnostics: [{ severity: "info", message: "hunter2" }] };
  const { stdout } = await run(preview(steps, noise), "--format", format);
  expect(stdout).toMatch(/parameters\.becomes[\s\S]*ROOT_PASSWORD/);
  expect(stdout).not.toMatch(/hunter2|__provider/);
});

test("no name, value or message can change the Markdown's structure, link or mention anyone", async () => {
  const markdown = new MarkdownIt({ html: true, linkify: true });
  markdown.linkify.set({ fuzzyLink: false });
  const rendered = async (text: string) => {
    const diagnostics = ["error", "warning"].map((severity) => ({ severity, message: `${text}x` }));
    const steps = [
      step("replace", "StorageClass", text, {}, { parameters: { [text]: text }, incomplete: text }),
      step("update", "EtcdLockserver", "e", { incomplete: text }, {}),
      step("update", `a:b:${text}`, text, {}, {}, { diffReasons: [`x${text}`] }),
    ];
    const { stdout } = await run(preview(steps, { diagnostics }), `--id=${text}`, `--commit=${text}`);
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
  const many = (amount: number, op: string, after?: object) =>
    Array.from({ length: amount }, (_, i) => step(op, "StorageClass", `${op}-${i}`, {}, after));
  const bulky = { mountOptions: ["é".repeat(200)] };

  test("detail goes first, while every name and each destructive cause stay", async () => {
    const { stdout } = await run(preview([...many(600, "update", bulky), replace]));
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
    const loss = step("delete", "EtcdLockserver", "zzz", sized("1Gi"));
    const steps = [...many(2500, "delete"), ...many(2500, "update", bulky), loss];
    const { stdout } = await run(preview(steps, { diagnostics }), `--max-bytes=${limit}`);
    expect(Buffer.byteLength(stdout)).toBeLessThanOrEqual(limit);
    expect(stdout).toMatch(
      /2501 to delete, 2500 to update[\s\S]*```text[\s\S]*losing data:\*\* EtcdLockserver `default\/zzz`/,
    );
    expect(stdout).toContain("- … 2500 not shown");
  });
});

test("long values are shown from where they differ", async () => {
  const ending = (last: string) => ({ mountOptions: ["x".repeat(5000), last] });
  const { stdout } = await run(
    preview([step("update", "StorageClass", "a", ending("ro"), ending("rw"))]),
    "--format=text",
  );
  expect(stdout).toMatch(/mountOptions: …x{1,40}","ro"\] → …x{1,40}","rw"\]/);
});
