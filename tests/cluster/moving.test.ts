// Follows the steps of docs/guides/leaving-other-tools.md with the real OpenTofu and the real Helm.
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run as runCommand } from "../../dev/bench/measure";
import { openTofuTool } from "../../dev/bench/opentofu";
import { installTools } from "../../dev/sandbox/conda";
import { cli, declaredIn } from "../support/cli";
import { createNamespace, kube, sandbox, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { run } from "../support/foreign-set";
import { expectEmptyPlan, step } from "../support/lifecycle";
import { PROVISIONER, storageClass, uidOf } from "../support/storage-class";

/** Adopts the class as `import` printed it, and gives a function that checks that it is still there and ours. */
async function adopt(module: string, name: string) {
  const [stack, uid] = [new Driver(), await uidOf(kube, name)];
  const [args] = Object.values(declaredIn(module));
  await step(stack, { [name]: storageClass(args) }, { [name]: "create" }, () => {});
  return async () => {
    await expectEmptyPlan(stack);
    await stack.up({ [name]: storageClass({ ...args, mountOptions: ["noatime"] }) });
    expect(await kube.get("StorageClass", name)).toMatchObject({ metadata: { uid }, mountOptions: ["noatime"] });
    await stack.destroy();
  };
}

test.each(["state rm", "a removed block"])("a class moves from OpenTofu, released with %s", async (way) => {
  const name = unique("tofu");
  const tool = await openTofuTool(sandbox);
  const apply = tool.command("apply");
  const tofu = (...args: string[]) => runCommand({ ...apply, argv: [apply.argv[0], ...args] });
  const spec = { metadata: { name }, provisioner: PROVISIONER, allowVolumeExpansion: true };
  tool.declare({ tier: spec, staying: { ...spec, metadata: { name: `${name}-staying` } } });
  await runCommand(apply);

  const { stdout, stderr } = await cli(["import", name, "--file", "-"], await tofu("show", "-json"), sandbox.env);
  const expectOurs = await adopt(stdout, name);
  tool.declare({ staying: { ...spec, metadata: { name: `${name}-staying` } } });
  if (way === "state rm") {
    await tofu("state", "rm", /terraform state rm '?([^'\s]+)/.exec(stderr)[1]);
  } else {
    writeFileSync(join(apply.cwd, "removed.tf"), /removed \{.*\}/s.exec(stderr)[0]);
    await runCommand(apply);
  }
  expect(await tool.plan()).toEqual({});
  await runCommand(tool.command("destroy"));
  await expectOurs();
});

test("a class moves from a Helm chart, and outlives the release", async () => {
  const [name, namespace] = [unique("helm"), await createNamespace()];
  const program = join(await installTools(["kubernetes-helm"]), "helm");
  const chart = mkdtempSync(join(sandbox.dir, "chart-"));
  mkdirSync(join(chart, "templates"));
  writeFileSync(join(chart, "Chart.yaml"), "apiVersion: v2\nname: storage\nversion: 1.0.0\n");
  const upgrade = (template: string) => {
    writeFileSync(join(chart, "templates/class.yaml"), template);
    return run(program, "upgrade", "--install", "storage", chart, "-n", namespace);
  };
  const manifest = (annotations: object) =>
    JSON.stringify({
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name, annotations },
      provisioner: PROVISIONER,
    });
  await upgrade(manifest({}));

  const { stdout, stderr } = await cli(["import", name], "", sandbox.env);
  const [, key, value] = /Annotate it (\S+): (\w+) in the chart/.exec(stdout + stderr);
  await upgrade(manifest({ [key]: value }));
  await upgrade("");
  const expectOurs = await adopt(stdout, name);
  await run(program, "uninstall", "storage", "-n", namespace);
  await expectOurs();
});
