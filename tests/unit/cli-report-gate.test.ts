// A gate passes only what it has seen. Each preview and refresh is a real one.
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cli, fixture, withFolder } from "../support/cli";
import { edited, modelOf, nameIn, previewWith, real, report, stepOf } from "../support/previews";

describe("without --fail-on", () => {
  test.each([
    ["data loss fails", real("etcd-edits"), 3],
    ["a replace that loses nothing passes", previewWith([stepOf("class-edits", "swapped")]), 0],
    ["drift in a preview passes, because the update mends it", real("refresh-sames"), 0],
    ["drift in a refresh fails", real("refresh-only"), 3],
    ["a mandatory policy fails, although Pulumi's exit code is not given", real("policy"), 1],
  ])("%s", async (_what, input, code) => {
    expect((await report(input)).code).toBe(code);
  });
});

test("a failure that the JSON does not explain says where to look", async () => {
  expect((await report(real("policy"))).stdout).toMatch(
    /### Preview failed[\s\S]*mandatory policy\. Run "pulumi preview"/,
  );
  expect((await report(real("refused"))).stdout).not.toContain("mandatory policy");
});

test("--fail-on none passes data loss and any flags, but no failed preview", async () => {
  const codes = ["etcd-edits", "pending-unlisted", "policy"].map((name) => report(real(name), "--fail-on=none"));
  expect((await Promise.all(codes)).map(({ code }) => code)).toEqual([0, 0, 1]);
});

test.each([
  ["data-loss", "pending-unlisted", /has no refresh/],
  ["delete", "pending-unlisted", /left pending/],
  ["data-loss", "run-program-sames", /left pending/],
  ["drift", "no-changes", /has no refresh/],
  ["data-loss", "refresh-only", /This is a refresh/],
])("--fail-on %s does not pass the preview %s, which could hide it", async (gate, name, why) => {
  expect(await report(real(name), "--fail-on", gate)).toEqual({
    code: 1,
    stdout: expect.stringMatching(why),
    stderr: expect.stringContaining('Run "kube-storage preview"'),
  });
});

test("--fail-on drift does not pass a preview without --show-sames, which hides drift that matches the program", async () => {
  const only = (name: string, same: number) => ({
    steps: real(name).steps.filter((step) => ["matching", "shop-test"].includes(nameIn(step))),
    changeSummary: { same },
  });
  expect((await report(only("refresh-sames", 2), "--fail-on=drift")).code).toBe(3);
  expect(await report(only("refresh", 2), "--fail-on=drift")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--show-sames"),
  });
});

describe.each([
  ["3.260, which hides what was read", "drift"],
  ["3.125, which hides what is gone", "drift-3.125"],
])("a refresh by Pulumi %s", (_engine, name) => {
  test("gives each drift with its cause", async () => {
    const { drift } = await modelOf(real(name));
    expect(
      drift.map((one) => [nameIn(one), one.deleted, [...one.fields.map(({ path }) => path), ...one.notes].join()]),
    ).toEqual([
      ["due", false, expect.stringContaining("due for renewal")],
      ["homeless", false, expect.stringContaining("lost all of its volumes")],
      ["unscheduled", false, "the CronJob topo-backup is missing"],
      ["patched", false, "allowVolumeExpansion"],
      ["unmarked", false, expect.stringContaining("ownership marks")],
      ["vanished", true, ""],
    ]);
    expect((await report(real(name))).code).toBe(3);
    expect((await report(real(name), "--fail-on=none", "--detailed-exitcode")).code).toBe(2);
  });

  test("fails even if only its summary counts the drift, as for another provider's resource", async () => {
    const steps = real(name).steps.filter(({ op }) => op === "refresh");
    expect(await report({ steps, changeSummary: real(name).changeSummary })).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/### Drift[\s\S]*counts 6 changed resources/),
    });
  });
});

describe("an edit that lets more clients in", () => {
  const { oldState, ...grown } = stepOf("etcd-edits", "grown");
  const losing = (before: object) => edited({ ...grown, oldState, newState: oldState }, { before });

  test.each([
    ["TLS", { tls: {} }],
    ["the NetworkPolicy", { createNetworkPolicy: true }],
  ])("by removing %s leads the report with who can now connect", async (_what, before) => {
    const preview = previewWith([stepOf("class-edits", "patched"), losing(before)]);
    expect((await report(preview)).stdout.split("\n").slice(1, 8)).toEqual([
      "### Changes that admit more clients for `shop/test`",
      "",
      "2 to update.",
      "",
      "#### Who can now connect",
      "",
      expect.stringMatching(/^- EtcdLockserver `edits\/grown`: \*\*Every pod in the cluster can now read and write/),
    ]);
    expect((await modelOf(preview)).labels).toEqual(["changes", "exposure"]);
  });

  test("hides no data loss, and is not cut from a long report", async () => {
    const many = Array.from({ length: 300 }, (_, i) => edited(stepOf("etcd-edits", "dropped"), { name: `etcd-${i}` }));
    const { stdout } = await report(previewWith([...many, losing({ tls: {} })]), "--max-bytes=4000");
    expect(stdout).toMatch(/### Changes that lose data and admit more clients[\s\S]*Every pod[\s\S]*losing data/);
  });
});

describe("preview and drift", () => {
  /** Runs a command with a shell script in the place of Pulumi. It gives the arguments that the script got, too. */
  const withPulumi = (script: string, ...args: string[]) =>
    withFolder({ pulumi: `#!/bin/sh\nprintf '%s\\n' "$@" > "$0.args"\n${script}\n` }, async (folder) => {
      chmodSync(join(folder, "pulumi"), 0o755);
      const result = await cli(args, "", { PATH: `${folder}:${process.env.PATH}` });
      return { ...result, sent: readFileSync(join(folder, "pulumi.args"), "utf8").trimEnd().split("\n") };
    });
  const printing = (name: string) => `cat '${fixture(`previews/${name}.json`)}'`;

  test.each([
    ["preview", "preview --refresh --show-sames --show-replacement-steps --json", "etcd-edits"],
    ["drift", "refresh --preview-only --json", "drift"],
  ])("%s gives Pulumi its flags and then what follows --, word for word", async (command, flags, output) => {
    const passedOn = ["--stack", "a b; $(c)", "-h"];
    expect(await withPulumi(printing(output), command, "--id=prod", "--", ...passedOn)).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/^<!-- kube-storage-report prod -->/),
      sent: [...flags.split(" "), ...passedOn],
    });
  });

  test("preview passes what report cannot tell, because it knows the flags", async () => {
    expect((await withPulumi(printing("run-program-sames"), "preview", "--detailed-exitcode")).code).toBe(2);
  });

  test.each([
    ["exits with a code of its own", `${printing("no-changes")}; echo denied >&2; exit 2`, /exited with code 2/],
    ["prints nothing", "echo denied >&2; exit 255", /is empty/],
    ["is killed", `${printing("no-changes")}; echo denied >&2; kill -9 $$`, /stopped by SIGKILL/],
  ])("a Pulumi that %s makes a failed report, and its log is shown", async (_what, script, cause) => {
    for (const command of ["preview", "drift"]) {
      expect(await withPulumi(script, command)).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(cause),
        stderr: expect.stringMatching(/^denied\n/),
      });
    }
  });

  test("without Pulumi, the report says to install it", async () => {
    expect(await cli(["drift"], "", { PATH: fixture("previews") })).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/### Preview failed[\s\S]*Install the Pulumi CLI/),
    });
  });
});
