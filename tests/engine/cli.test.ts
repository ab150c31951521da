import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../../dev/sandbox/root";
import { cli } from "../support/cli";
import { createNamespace, kube, sandbox, unique } from "../support/cluster";
import { secret, unknown } from "../support/description";
import { Stack } from "../support/engine";
import { createFolderClass } from "../support/etcd";
import { createClass, meaning, storageClass, zones } from "../support/storage-class";

const node = (script: string, args: string[], options = {}) =>
  spawnSync(process.execPath, [join(root, script), ...args], { env: sandbox.env, encoding: "utf8", ...options });

test("the imported module compiles under strict, adopts each class as it is, and then plans nothing", async () => {
  const labels = { batch: unique("import") };
  const awkward = { "csi.storage.k8s.io/name": "${pvc.name}", quotes: "\"'`\\ */\n\u2028", constructor: "", "1": "é" };
  const classes = {
    class: { parameters: awkward, mountOptions: ["b", "a"], allowVolumeExpansion: true },
    "import-a": { reclaimPolicy: "Retain", allowedTopologies: [zones("b", "a"), zones("c")] },
    "import.a": { metadata: { labels: { "addonmanager.kubernetes.io/mode": "EnsureExists" } } },
    "3par": { metadata: { annotations: { "meta.helm.sh/release-name": "a\nb", note: "kept" } } },
    exports: { volumeBindingMode: "WaitForFirstConsumer" },
  };
  for (const [name, fields] of Object.entries<any>(classes)) {
    const metadata = { ...fields.metadata, labels: { ...fields.metadata?.labels, ...labels } };
    await createClass(kube, name, { ...fields, metadata });
  }
  const selector = `batch=${labels.batch}`;
  const live = async () =>
    (await kube.list("StorageClass", undefined, selector)).map((c) => [c.metadata?.uid, meaning(c)]);
  const before = await live();

  const printed = node("dist/cli/entry/main.js", ["import", "--selector", selector]);
  expect(printed.status).toBe(0);
  const stack = new Stack();
  writeFileSync(join(stack.dir, "index.ts"), printed.stdout);
  const flags = "--strict --skipLibCheck --module node16 --target es2022 index.ts".split(" ");
  expect(node("node_modules/typescript/bin/tsc", flags, { cwd: stack.dir })).toMatchObject({ stdout: "", status: 0 });

  expect(Object.keys((await stack.up()).changes).sort()).toEqual(Object.keys(classes).sort());
  expect(await live()).toEqual(before);
  const next = await stack.preview(undefined, { refresh: true });
  expect(node("dist/cli/entry/main.js", ["report", "--detailed-exitcode"], { input: next.stdout })).toMatchObject({
    status: 0,
    stdout: `<!-- kube-storage-report ${stack.project}/test -->\n### No changes for \`${stack.project}/test\`\n\nNothing to do.\n`,
  });
});

describe("a report of the engine's own preview", () => {
  const stack = new Stack();
  const prefix = unique("report");
  const named = (name: string, args: any = {}, options?: object) =>
    storageClass({ ...args, metadata: { name: `${prefix}-${name}` } }, options);
  const lockserver = (name: string, storage: string) => ({
    type: "EtcdLockserver",
    args: {
      metadata: { name, namespace },
      replicas: 1,
      dataVolumeClaimTemplate: { storageClassName: "", resources: { requests: { storage } } },
      volumeRetention: "Delete",
      waitForReady: false,
    },
  });
  let namespace: string;
  let text: string;
  let report: any;
  const about = (name: string) => report.resources.find(({ urn }) => urn.endsWith(`::${name}`));

  beforeAll(async () => {
    namespace = await createNamespace();
    const same = { drifted: named("drifted"), vanished: named("vanished"), untouched: named("untouched") };
    await stack.up({
      ...same,
      patched: named("patched"),
      swapped: named("swapped"),
      hidden: named("hidden", { parameters: { key: secret("hunter2"), steady: secret("hunter2") } }),
      late: named("late"),
      dropped: named("dropped"),
      retained: named("retained", {}, { retainOnDelete: true }),
      guarded: named("guarded", {}, { protect: true }),
      oldName: named("moved"),
      shrunk: lockserver("shrunk", "2Gi"),
      foreign: { type: "Dependent", args: { value: 1 } },
    });
    await createClass(kube, `${prefix}-adopted`);
    await kube.patch("StorageClass", `${prefix}-drifted`, { allowVolumeExpansion: true });
    await kube.delete("StorageClass", `${prefix}-vanished`);
    const program = {
      ...same,
      patched: named("patched", { allowVolumeExpansion: true }),
      swapped: named("swapped", { reclaimPolicy: "Retain", allowVolumeExpansion: true }),
      hidden: named("hidden", { parameters: { key: secret("swordfish"), steady: secret("hunter2") } }),
      late: named("late", { mountOptions: unknown(["ro"]) }),
      guarded: named("guarded"),
      newName: named("moved", { adopt: true }),
      adopted: named("adopted", { adopt: true, allowVolumeExpansion: true }),
      shrunk: lockserver("shrunk", "1Gi"),
      foreign: { type: "Dependent", args: { value: 2 } },
    };
    text = (await stack.preview(program, { refresh: true, flags: ["--show-replacement-steps"] })).stdout;
    report = JSON.parse((await cli(["report", "--format", "json"], text)).stdout);
  });
  afterAll(() => kube.delete("Namespace", namespace));

  test("names each change for what it is", () => {
    const actions = Object.fromEntries(
      report.resources.map(({ urn, action }) => [urn.split("::").at(-1).split("-")[0], action]),
    );
    expect(actions).toMatchObject({
      drifted: "update",
      vanished: "create",
      patched: "update",
      swapped: "replace",
      hidden: "replace",
      dropped: "delete",
      retained: "forget",
      guarded: "unprotect",
      oldName: "forget",
      newName: "adopt",
      adopted: "adopt",
      shrunk: "replace",
      foreign: "replace",
    });
    expect(about("untouched")).toBeUndefined();
    expect(report.labels).toEqual(["changes", "replace", "delete", "data-loss", "data-loss:deletion"]);
  });

  test("gives old and new values, and tells the cause of a replace from what rides along", () => {
    expect(about("swapped").fields).toMatchObject([
      { path: "reclaimPolicy", before: "Delete", after: "Retain", forcesReplace: true },
      { path: "allowVolumeExpansion", before: false, after: true, forcesReplace: false },
    ]);
    expect(about("late").fields).toMatchObject([{ path: "mountOptions", after: "[unknown]" }]);
  });

  test("names a changed secret without showing it", () => {
    expect(about("hidden").fields).toMatchObject([{ path: "parameters.key", after: "[secret]", forcesReplace: true }]);
    expect(JSON.stringify(report)).not.toMatch(/hunter2|swordfish/);
  });

  test("shows what the refresh found", () => {
    expect(report.drift.filter(({ type }) => type === "StorageClass")).toMatchObject([
      { name: `${prefix}-drifted`, fields: [{ path: "allowVolumeExpansion", before: false, after: true }] },
      { name: `${prefix}-vanished`, deleted: true },
    ]);
  });

  test("leads with the verdict and the data loss, unfolded, and trips the gate", async () => {
    const { code, stdout } = await cli(["report", "--fail-on", "data-loss"], text);
    expect(stdout.split("\n").slice(1, 10)).toEqual([
      `### Changes that lose data for \`${stack.project}/test\``,
      "",
      expect.stringMatching(/^1 to delete, 4 to replace, 3 to update, 2 to create, 2 to adopt, 2 to forget/),
      "",
      "#### Destructive changes",
      "",
      `- **Replace, losing data:** EtcdLockserver \`${namespace}/shrunk\``,
      expect.stringMatching(/storage`: `"2Gi"` → `"1Gi"` forces the replace\. .*cannot shrink/),
      "  - Its volumes are deleted, with all of etcd's data.",
    ]);
    expect(stdout).toContain("allowVolumeExpansion (false to true)");
    expect(code).toBe(3);
  });

  test("says that it failed when the program was refused, or when the text stops early", async () => {
    const refused = await stack.preview({ patched: named("patched", { reclaimPolicy: "Recycle" }) }, { mayFail: true });
    expect(await cli(["report"], refused.stdout)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/### Preview failed[\s\S]*reclaimPolicy: must be/),
    });
    expect((await cli(["report"], text.slice(0, text.length / 2))).stdout).toContain("Preview failed");
  });

  test("trips the gate on a delete that a failed update left pending, with either flag that reveals it", async () => {
    const other = new Stack();
    await other.up({ topo: lockserver("first", "1Gi") });
    const topo = lockserver("second", "1Gi");
    topo.args.dataVolumeClaimTemplate.storageClassName = await createFolderClass();
    topo.args.waitForReady = true;
    const renamed = { topo };
    const refused = named("refused", { reclaimPolicy: "Recycle" }, { dependsOn: ["topo"] });
    expect((await other.up({ ...renamed, refused }, { mayFail: true })).ok).toBe(false);
    for (const flag of ["--show-replacement-steps", "--refresh"]) {
      const { stdout } = await other.preview(renamed, { flags: [flag] });
      expect(await cli(["report", "--fail-on", "data-loss"], stdout)).toMatchObject({
        code: 3,
        stdout: expect.stringMatching(/Delete, losing data:.*\/first`\n.*left its delete pending/),
      });
    }
  });
});
