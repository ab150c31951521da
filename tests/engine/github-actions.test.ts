import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { parse } from "yaml";
import { installTools } from "../../dev/sandbox/conda";
import { root } from "../../dev/sandbox/root";
import { fixture, withFolder } from "../support/cli";

const fileOf = (job: string) => join(root, `examples/github-actions/${job}.yml`);

test.each(["preview", "drift"])("the %s workflow passes actionlint, and its scripts pass shellcheck", async (job) => {
  const file = fileOf(job);
  const bin = await installTools(["actionlint", "shellcheck"]);
  const lint = spawnSync(join(bin, "actionlint"), ["-shellcheck", join(bin, "shellcheck"), file], { encoding: "utf8" });
  expect([lint.stdout + lint.stderr, lint.status]).toEqual(["", 0]);
});

// GitHub cannot run here, so `pulumi`, `npx` and `gh` are stand-ins. The scripts and the report are the real ones.
function runWorkflow(pulumi: string, existingComments: string, job = "preview") {
  const programs = {
    pulumi,
    npx: `shift 2; exec "${process.execPath}" "${root}/dist/cli/entry/main.js" "$@"`,
    gh: `if [ "$2" = --paginate ]; then printf '${existingComments}'; else echo "$4 $5" > "$RUNNER_TEMP/posted"; fi`,
  };
  const files = Object.fromEntries(Object.entries(programs).map(([name, text]) => [name, `#!/bin/sh\n${text}\n`]));
  return withFolder(files, async (folder) => {
    for (const name of Object.keys(files)) chmodSync(join(folder, name), 0o755);
    const read = (name: string) =>
      existsSync(join(folder, name)) ? readFileSync(join(folder, name), "utf8").trim() : "";
    const workflow = parse(readFileSync(fileOf(job), "utf8"));
    const expand = (value: string) => value.replace("${{ runner.temp }}", folder).replace(/\$\{\{.*\}\}/, "7");
    const steps = workflow.jobs[job].steps.filter(({ name }) => name);
    let failed: string | undefined;
    for (const { name, if: condition, env, run } of steps) {
      if (failed && condition !== "${{ !cancelled() }}") continue;
      const own = Object.fromEntries(Object.entries<string>(env).map(([key, value]) => [key, expand(value)]));
      const runner = {
        PATH: folder + delimiter + process.env.PATH,
        RUNNER_TEMP: folder,
        GITHUB_STEP_SUMMARY: join(folder, "summary"),
        GITHUB_REPOSITORY: "shop/infra",
      };
      const { status } = spawnSync("bash", ["-e", "-c", run], { env: { ...workflow.env, ...runner, ...own } });
      if (status !== 0) failed ??= name;
    }
    return [read("summary").split("\n")[1], read("posted"), failed];
  });
}

const prints = (changeSummary: object) => `echo '${JSON.stringify({ changeSummary })}'`;
const [POST, PATCH] = ["POST repos/shop/infra/issues/7/comments", "PATCH repos/shop/infra/issues/comments/41"];

test.each([
  ["no changes post no new comment", prints({ same: 1 }), "", ["### No changes for `prod`", "", undefined]],
  ["no changes update an old one", prints({ same: 1 }), "41\\n42", ["### No changes for `prod`", PATCH, undefined]],
  ["changes are posted and pass", prints({ update: 1 }), "", ["### Changes for `prod`", POST, undefined]],
  ["a failed preview is posted and fails", "exit 255", "41", ["### Preview failed for `prod`", PATCH, "Preview"]],
  [
    "data loss is posted and fails",
    `cat '${fixture("previews/lost.json")}'`,
    "",
    ["### Changes that follow a loss of data for `prod`", POST, "Preview"],
  ],
])("in the workflow, %s", async (_what, pulumi, comments, expected) => {
  expect(await runWorkflow(pulumi, comments)).toEqual(expected);
});

const refreshed = { steps: [{ op: "refresh", urn: "urn:pulumi:prod::shop::pulumi:pulumi:Stack::shop-prod" }] };

test.each(
  [
    ["passes without drift", `echo '${JSON.stringify({ ...refreshed, changeSummary: { same: 1 } })}'`, "No drift"],
    ["fails on drift", `cat '${fixture("previews/drift.json")}'`, "Drift", "Drift"],
    ["fails when the refresh does", "exit 255", "Preview failed", "Drift"],
  ].map(([what, pulumi, verdict, failed]) => ({ what, pulumi, verdict, failed })),
)("the nightly workflow $what", async ({ pulumi, verdict, failed }) => {
  expect(await runWorkflow(pulumi, "", "drift")).toEqual([`### ${verdict} for \`prod\``, "", failed]);
});
