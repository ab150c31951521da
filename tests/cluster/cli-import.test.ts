import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Kube } from "../../dev/kube";
import { type Sandbox, startSandbox } from "../../dev/sandbox";
import { cli, declaredIn, fixture, withFolder } from "../support/cli";
import { createUser } from "../support/cluster";
import { Driver } from "../support/driver";

// Manifests have fixed names and may be defaults, so they get a cluster of their own.
let cluster: Sandbox;
let kube: Kube;
const importing = (...args: string[]) => cli(["import", ...args], "", { KUBECONFIG: cluster.kubeconfig });
const create = (name: string, fields = {}, metadata = {}) =>
  kube.create("StorageClass", { metadata: { name, ...metadata }, provisioner: "disk.example.com", ...fields });

beforeAll(async () => {
  cluster = await startSandbox();
  kube = new Kube(cluster.kubeconfig);
});
afterEach(() => kube.request("DELETE", "/apis/storage.k8s.io/v1/storageclasses"));
afterAll(async () => {
  kube.close();
  await cluster.stop();
});

/** What a class does. An absent `allowVolumeExpansion` acts as false. */
function settingsOf({ metadata, apiVersion: _version, kind: _kind, ...fields }: any) {
  const annotations = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => !/^pulumi-kube-storage\/|last-applied-configuration$/.test(key),
  );
  const topologies = fields.allowedTopologies?.map((term) =>
    term.matchLabelExpressions.map(({ key, values }) => [key, values.toSorted()]).sort(),
  );
  const allowVolumeExpansion = fields.allowVolumeExpansion ?? false;
  return {
    ...fields,
    allowVolumeExpansion,
    allowedTopologies: topologies?.sort(),
    labels: metadata.labels,
    annotations,
  };
}

const programOf = (declared: Record<string, any>) =>
  Object.fromEntries(
    Object.entries(declared).map(([name, { options, ...args }]) => [name, { type: "StorageClass", args, options }]),
  );

test("every manifest that kubectl and the API server accept round-trips, and every other is reported", async () => {
  const source = process.env.KUBE_STORAGE_MANIFESTS ?? fixture("manifests");
  const files = readdirSync(source)
    .filter((name) => /\.(yaml|json)$/.test(name))
    .sort();
  // Current servers no longer serve v1beta1, which has the same fields.
  const modern = (name: string) => readFileSync(join(source, name), "utf8").replaceAll("k8s.io/v1beta1", "k8s.io/v1");
  const output = await withFolder(Object.fromEntries(files.map((name) => [name, modern(name)])), async (folder) => {
    const args = ["create", "--dry-run=server", "-o", "jsonpath={@}{'\\n'}", "-f", folder];
    return spawnSync(cluster.tools.kubectl, args, { env: cluster.env, encoding: "utf8", maxBuffer: 2 ** 26 }).stdout;
  });
  const accepted = output
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line))
    .filter(({ kind }) => kind === "StorageClass");

  const printed: [string, any][] = [];
  for (const name of files) {
    const result = await importing("--file", join(source, name), "--kind", "StorageClass");
    if (result.code !== 0) expect(result.stderr).toMatch(new RegExp(`error: .*${name}:\\d+: `));
    printed.push(...Object.entries(declaredIn(result.stdout)));
  }
  expect(accepted.length).toBeGreaterThan(2);
  // Unquoted booleans and numbers are refused by the server and read by us.
  const names = accepted.map(({ metadata }) => metadata.name);
  const unquoted = ([, { parameters = {} }]: [string, any]) =>
    Object.values(parameters).some((v) => /^(true|false|\d+)$/.test(`${v}`));
  const imported = printed.filter((entry) => names.includes(entry[0]) || !unquoted(entry));
  expect(imported.map(([name]) => name)).toEqual(names);

  // The files share names, so each class gets a number, both for kubectl's object and for ours.
  const driver = new Driver({ sandbox: cluster });
  await driver.up(programOf(Object.fromEntries(imported.map(([, args], i) => [`class-${i}`, args]))));
  for (const [i, expected] of accepted.entries()) {
    expect(settingsOf(await kube.get("StorageClass", `class-${i}`))).toEqual(settingsOf(expected));
  }
  const again = await importing();
  const adopter = new Driver({ sandbox: cluster });
  const forced = Object.entries(declaredIn(again.stdout)).map(([name, args]) => [name, { ...args, adopt: "force" }]);
  const before = await kube.list("StorageClass");
  await adopter.up(programOf(Object.fromEntries(forced)));
  const identity = (objects: any[]) => objects.map((object) => [object.metadata.uid, settingsOf(object)]);
  expect(identity(await kube.list("StorageClass"))).toEqual(identity(before));
  expect((await adopter.preview(undefined, { refresh: true })).changes).toEqual({});
});

test("names and a selector choose among the cluster's classes, with only the right to list them", async () => {
  await create("fast", {}, { labels: { tier: "fast" } });
  await create("slow");
  await create("kube-storage-swap-0", { provisioner: "pulumi-kube-storage/swap-note" });
  const rule = { apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: ["list"] };
  const { kubeconfig } = await createUser([rule], cluster);
  const names = async (...args: string[]) => Object.keys(declaredIn((await importing(...args)).stdout));
  expect(await names("--kubeconfig", kubeconfig)).toEqual(["fast", "slow"]);
  expect(await names("--selector", "tier in (fast)")).toEqual(["fast"]);
  expect(await names("slow")).toEqual(["slow"]);
  expect((await importing("--kubeconfig", kubeconfig)).stderr).toContain("pulumi config set kubernetes:kubeconfig");
  expect(await importing("--selector", "in in in")).toMatchObject({ code: 1, stdout: "" });
  expect((await importing("--context", "nowhere")).stderr).toContain('has no context "nowhere"');
});

test("Terraform's state gives the names and the cluster gives the values, with a warning where they differ", async () => {
  const annotations = { "storageclass.kubernetes.io/is-default-class": "true" };
  const parameters = { type: "gp3", password: "rotated" };
  const main = { parameters, allowVolumeExpansion: true, mountOptions: ["noatime", "discard"] };
  await create("tf-main", main, { annotations });
  await create("tf-raw", { provisioner: "files.example.com", reclaimPolicy: "Retain" });
  await create("not-in-state");
  const result = await importing("--file", fixture("terraform/terraform.tfstate"));

  expect(declaredIn(result.stdout)).toEqual({
    "tf-main": {
      ...main,
      provisioner: "disk.example.com",
      parameters: { type: "gp3", password: { secret: "tfMainPassword" } },
      isDefault: true,
      adopt: true,
    },
    "tf-raw": { provisioner: "files.example.com", reclaimPolicy: "Retain", adopt: true },
  });
  expect(result.stderr.match(/(?<=differs from state to cluster: ).*(?=\. The)/g)).toEqual([
    'reclaimPolicy ("Delete" to "Retain")',
    "parameters.password (changed)",
  ]);
  expect(result.stderr).toContain('"tf-main" has another UID');
  expect(result.stderr).toContain('"tf-pd-ssd" is not in this cluster');
  expect(result.stderr).not.toMatch(/rotated|hunter2|state rm 'module/);
  expect(result.code).toBe(1);
});
