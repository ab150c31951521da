import { readFileSync } from "node:fs";
import { cli, declaredIn, fixture } from "../support/cli";

const read = (name: string) => JSON.parse(readFileSync(fixture(`terraform/${name}`), "utf8"));
const fromJson = (document: unknown, ...args: string[]) =>
  cli(["import", "-f", "-", "--state-only", ...args], JSON.stringify(document));

test("a state, its show -json and a plan's show -json give the same module and the same steps", async () => {
  const shown = read("show.json");
  const fromState = await fromJson(read("terraform.tfstate"));
  expect(await fromJson(shown)).toEqual(fromState);
  expect(await fromJson({ format_version: "1.2", planned_values: {}, prior_state: shown })).toEqual(fromState);
});

test("with --state-only the state gives the values, and both the module and a warning say so", async () => {
  const result = await fromJson(read("terraform.tfstate"));
  const declared = declaredIn(result.stdout);
  expect(Object.keys(declared)).toEqual(["tf-raw", "tf-main", "tf-pd-standard", "tf-pd-ssd"]);
  expect(declared["tf-main"]).toEqual({
    provisioner: "disk.example.com",
    parameters: { type: "gp3", password: { secret: "tfMainPassword" } },
    allowVolumeExpansion: true,
    mountOptions: ["discard", "noatime"],
    adopt: true,
  });
  expect(declared["tf-pd-ssd"].allowedTopologies).toEqual([
    { matchLabelExpressions: [{ key: "topology.kubernetes.io/zone", values: ["north-a", "north-b"] }] },
  ]);
  expect(result.stdout).toMatch(/^\/\/ The values come from Terraform's state/);
  expect(result.stderr).toMatch(/^warning: The values come from Terraform's state/);
  expect(result.code).toBe(0);
});

test.each([[[]], [["--context", "prod"]]])(
  "a cluster that cannot be had is never replaced by the state (%j)",
  async (args) => {
    expect(await cli(["import", "-f", fixture("terraform/show.json"), ...args])).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/No kubeconfig was found.*give --state-only/),
    });
  },
);

test.each([
  ["kubernetes_manifest", (manifest: object) => ({ manifest })],
  ["kubectl_manifest", (manifest: object) => ({ yaml_body: JSON.stringify(manifest) })],
])("another kind of class in a %s is named, with the command that imports it", async (type, attributesOf) => {
  const state = read("terraform.tfstate");
  const attributes = attributesOf({ kind: "VolumeSnapshotClass", metadata: { name: "nightly" } });
  state.resources.push({ mode: "managed", type, name: "snapshots", instances: [{ attributes }] });
  const { stderr } = await fromJson(state);
  expect(stderr).toMatch(/warning: \w+\.snapshots holds .*: kube-storage import --kind VolumeSnapshotClass nightly\n/);
  expect(stderr).not.toMatch(/state rm .*snapshots/);
});

test("nothing sensitive in the state is printed, even from one that was cut off", async () => {
  const text = JSON.stringify(read("terraform.tfstate"));
  const cut = await cli(["import", "-f", "-"], text.slice(0, text.indexOf("swordfish") + 12));
  expect(cut.stderr).toContain("cut off");
  expect(JSON.stringify([cut, await fromJson(JSON.parse(text))])).not.toMatch(/hunter2|swordfish/);
});

test("the release steps quote each address for the shell, and name each block once", async () => {
  const { stderr } = await fromJson(read("terraform.tfstate"));
  expect(stderr).toContain(`terraform state rm 'module.tiers.kubernetes_storage_class_v1.tier["it'\\''s slow"]'`);
  expect(stderr.match(/(?<=from = ).*/g)).toEqual([
    "kubernetes_manifest.raw",
    "kubernetes_storage_class.main",
    "module.tiers.kubernetes_storage_class_v1.tier",
  ]);
});

test("no removed block is offered where it would release a class that was not imported", async () => {
  const { stderr } = await fromJson(read("terraform.tfstate"), "tf-pd-ssd");
  expect(stderr.match(/state rm/g)).toHaveLength(1);
  expect(stderr).not.toContain("removed {");
});

test("a deposed instance is skipped", async () => {
  const state = read("terraform.tfstate");
  state.resources.find(({ name }) => name === "main").instances[0].deposed = "00000001";
  expect((await fromJson(state)).stdout).not.toContain("tf-main");
});

test.each([
  ["an old state", { version: 3, terraform_version: "0.11.14" }, /not a state of version 4/],
  ["an encrypted state", { lineage: "x", encrypted_data: "x" }, /encrypted/],
  ["a malformed state", { version: 4, lineage: "x", resources: [{}] }, /resources.0.mode is missing or malformed/],
  ["an empty state", { format_version: "1.0" }, /Found no StorageClass/],
])("%s is refused with its cause", async (_what, document, message) => {
  expect(await fromJson(document)).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(message) });
});

test("Terraform's configuration is refused with what to give instead", async () => {
  expect((await cli(["import", "-f", fixture("terraform/main.tf")])).stderr).toContain("terraform show -json");
});
