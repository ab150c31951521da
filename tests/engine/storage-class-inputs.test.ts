import { appendFileSync, cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { root } from "../../dev/sandbox/root";
import { kube, sandbox, unique } from "../support/cluster";
import { type Program, secret, unknown } from "../support/description";
import { type EngineResult, Stack } from "../support/engine";
import { failure, step } from "../support/lifecycle";
import { createClass, expectLive, mapValues, storageClass, uidOf, zones } from "../support/storage-class";

// The tests share one stack and run in order. With no ambient kubeconfig, only the program or the stack can connect.
const stack = new Stack({ env: { KUBECONFIG: join(sandbox.dir, "missing") } });
const id = unique("inputs");
const kubeconfig = kubeconfigFor(sandbox, { token: sandbox.token });

const everyField = (text: string) => ({
  provisioner: `example.com/${text}`,
  parameters: { key: text },
  reclaimPolicy: "Retain",
  volumeBindingMode: "WaitForFirstConsumer",
  allowVolumeExpansion: true,
  mountOptions: [`password=${text}`],
  allowedTopologies: [zones(text)],
  isDefault: false,
  metadata: { labels: { key: text }, annotations: { key: text } },
});
const eachLeaf = (value: any, wrap: (leaf: unknown) => unknown) => {
  if (typeof value !== "object") return wrap(value);
  return Array.isArray(value)
    ? value.map((item) => eachLeaf(item, wrap))
    : mapValues(value, (part) => eachLeaf(part, wrap));
};

/** The classes' plain settings and their program. Every secret holds the word "hunter". */
function classes(version: number): [settings: Record<string, any>, Program] {
  const [hidden, late] = [everyField(`hunter${version}`), everyField(`late${version}`)];
  const laterSecret = { parameters: { key: "exposed" } };
  const cases: Record<string, [any, args: any, options?: any]> = {
    "secret-fields": [hidden, mapValues(hidden, secret)],
    "secret-leaves": [hidden, eachLeaf(hidden, secret)],
    "secret-patched": [{ mountOptions: hidden.mountOptions }, { mountOptions: secret(hidden.mountOptions) }],
    "secret-later": [laterSecret, version === 1 ? laterSecret : eachLeaf(laterSecret, secret)],
    "unknown-fields": [late, { ...mapValues(late, unknown), metadata: mapValues(late.metadata, unknown) }],
    "unknown-leaves": [late, eachLeaf(late, unknown)],
    "unknown-metadata": [{}, { metadata: unknown({}) }],
    "unknown-cluster": [{}, { cluster: { kubeconfig: unknown(JSON.stringify(kubeconfig)) } }],
    "object-cluster": [{}, { cluster: { kubeconfig, context: "sandbox" } }],
    imported: [
      { allowVolumeExpansion: true },
      { allowVolumeExpansion: true },
      version === 1 ? { import: `${id}-imported` } : {},
    ],
  };
  const named = Object.fromEntries(Object.entries(cases).map(([name, entry]) => [`${id}-${name}`, entry]));
  return [
    mapValues(named, ([settings]) => settings),
    mapValues(named, ([, args, options]) => storageClass(args, options)),
  ];
}

async function apply(version: number, changes: Record<string, string>) {
  const [settings, program] = classes(version);
  return step(stack, program, changes, () =>
    Promise.all(Object.entries(settings).map(([name, args]) => expectLive(kube, name, args))),
  );
}

function expectNoSecrets(...results: EngineResult[]) {
  for (const text of [stack.stateText(), ...results.map((result) => result.output)]) {
    expect(text.match(new RegExp(`.*(hunter|${sandbox.token}).*`, "g"))).toBeNull();
  }
}

test("bad input fails the preview with every fault, no stack trace and no secret", async () => {
  const bad = storageClass({ reclaimPolicy: secret("hunter0"), allowVolumeExpanson: true, name: "fast" });
  const errors = await failure(stack, "preview", { bad });
  for (const fault of ["reclaimPolicy: must be", 'Did you mean "allowVolumeExpansion"', "Use metadata.name"])
    expect(errors).toContain(fault);
  expect(errors).not.toMatch(/hunter|\n\s+at /);
});

test("secrets and unknown values work in every field, import adopts, and the stack's settings connect", async () => {
  const twoContexts = { ...kubeconfig, "current-context": "elsewhere" };
  await stack.setConfig("kubernetes:kubeconfig", JSON.stringify(twoContexts), { secret: true });
  await stack.setConfig("kubernetes:context", "sandbox");
  const existing = await createClass(kube, `${id}-imported`);

  const { preview, up } = await apply(
    1,
    mapValues(classes(1)[1], () => "create"),
  );

  expect(await uidOf(kube, `${id}-imported`)).toBe(existing.metadata?.uid);
  expect(JSON.parse(preview.stdout).diagnostics).toContainEqual({
    urn: stack.state(`${id}-imported`).urn,
    severity: "warning",
    message: expect.stringMatching(/adopted.*allowVolumeExpansion/),
  });
  expect(stack.outputs(`${id}-secret-leaves`).name).toBe(`${id}-secret-leaves`);
  expectNoSecrets(preview, up);
});

test("changed secrets and unknowns are planned by field, and dropping the import option is no change", async () => {
  const replaced = ["secret-fields", "secret-leaves", "unknown-fields", "unknown-leaves"];
  const changes = {
    ...Object.fromEntries(replaced.map((name) => [`${id}-${name}`, "replace"])),
    [`${id}-secret-patched`]: "update",
    [`${id}-secret-later`]: "update",
  };
  const { preview, up } = await apply(2, changes);
  expectNoSecrets(preview, up);
});

test("a value that becomes a secret leaves the plain state", () => {
  expect(stack.stateText().match(/.*exposed.*/g)).toBeNull();
});

test("after an upgrade of the package there is no diff, and refresh and destroy run the new code", async () => {
  const installed = join(stack.dir, "node_modules/pulumi-kube-storage");
  const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  rmSync(installed);
  cpSync(join(root, "dist"), join(installed, "dist"), { recursive: true });
  symlinkSync(join(root, "node_modules"), join(installed, "node_modules"));
  writeFileSync(join(installed, "package.json"), JSON.stringify({ ...manifest, version: "99.0.0" }));
  appendFileSync(join(installed, "dist/runtime.js"), '\nconsole.error("the new release runs");');
  await kube.patch("StorageClass", `${id}-secret-patched`, { mountOptions: ["password=hunter-by-hand"] });

  expect((await stack.preview()).changes).toEqual({});
  const refresh = await stack.refresh({ flags: ["--diff"] });
  expect(refresh.output).toContain("the new release runs");
  expectNoSecrets(refresh);
  expect((await stack.destroy()).output).toContain("the new release runs");
  expect((await kube.list("StorageClass")).filter(({ metadata }) => metadata?.name?.startsWith(id))).toEqual([]);
});
