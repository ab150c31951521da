import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { installTools } from "../../dev/sandbox/conda";
import { root } from "../../dev/sandbox/root";
import { createNamespace, kube, sandbox, unique } from "../support/cluster";

const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
let packed: { filename: string; files: { path: string }[] };

async function run(cwd: string, [program, ...args]: string[], env: object = {}) {
  const options = { cwd, env: { ...sandbox.env, ...env }, maxBuffer: 2 ** 26 };
  const { stdout } = await promisify(execFile)(program, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

function program(name: string, namespace: string) {
  return `import { ComponentResource } from "@pulumi/pulumi";
import { EtcdLockserver, StorageClass, type StorageClassArgs } from "pulumi-kube-storage";

const parent = new ComponentResource("test:index:Storage", "storage");
const args: StorageClassArgs = { provisioner: "sandbox.example.com/folder", allowVolumeExpansion: true };
const fast = new StorageClass("${name}", args, { parent });
const locks = new EtcdLockserver("locks", {
  metadata: { namespace: "${namespace}" },
  replicas: 1,
  dataVolumeClaimTemplate: { storageClassName: fast.name, resources: { requests: { storage: "1Gi" } } },
}, { parent });
export const address = locks.address;
`;
}

beforeAll(async () => {
  [packed] = JSON.parse(await run(root, ["npm", "pack", "--json", "--pack-destination", sandbox.dir]));
});

test("the package holds the built code, the manual with its examples and the licence, and nothing else", () => {
  const paths = packed.files.map(({ path }) => path);
  expect(paths).toEqual(
    expect.arrayContaining([
      "LICENSE",
      "README.md",
      "CHANGELOG.md",
      "dist/index.d.ts",
      "dist/runtime.js",
      "dist/cli/entry/main.js",
    ]),
  );
  expect(
    paths.filter(
      (path) =>
        !/^(LICENSE|(README|CHANGELOG)\.md|package\.json|docs\/.+\.md|examples\/.+\.(ts|ya?ml|json)|dist\/.+\.(js|d\.ts))$/.test(
          path,
        ),
    ),
  ).toEqual([]);
});

test("the changelog starts with this version", () => {
  expect(/^## (.+)/m.exec(readFileSync(join(root, "CHANGELOG.md"), "utf8"))[1]).toBe(manifest.version);
});

test("the package passes publint", async () => {
  expect(await run(root, ["npx", "publint", "--strict", join(sandbox.dir, packed.filename)])).toContain("All good");
});

const oldestSdk = manifest.peerDependencies["@pulumi/pulumi"].replace("^", "");

test.concurrent.each([
  { source: "tarball", type: "commonjs", manager: "npm", node: "20", sdk: oldestSdk },
  { source: "tarball", type: "module", manager: "npm", node: "24", sdk: "latest" },
  { source: "git URL", type: "commonjs", manager: "npm", node: "24", sdk: "latest" },
  { source: "tarball", type: "module", manager: "npm", node: "20", sdk: manifest.devDependencies["@pulumi/pulumi"] },
  { source: "tarball", type: "commonjs", manager: "pnpm", node: "20", sdk: manifest.devDependencies["@pulumi/pulumi"] },
])(
  "from the $source, a $type project on Node $node with $manager and the SDK at $sdk runs pulumi up and the command",
  async ({ source, type, manager, node, sdk }) => {
    const name = unique("packed");
    const namespace = await createNamespace();
    const dir = join(sandbox.dir, name);
    const nodeBin = process.versions.node.startsWith(`${node}.`)
      ? dirname(process.execPath)
      : await installTools([`nodejs=${node}`]);
    const PATH = [nodeBin, sandbox.env.PATH].join(delimiter);
    const env = { PATH, NODE_PATH: "", PULUMI_BACKEND_URL: pathToFileURL(dir).href };
    const inProject = (...command: string[]) => run(dir, command, env);
    const dependencies = {
      "pulumi-kube-storage":
        source === "tarball" ? `file:${join(sandbox.dir, packed.filename)}` : `git+${pathToFileURL(root)}`,
      "@pulumi/pulumi": sdk,
      "@types/node": "^20",
      typescript: "^5",
      ...(type === "module" && { "ts-node": "^10" }),
    };
    const modules = { module: "nodenext", moduleResolution: "nodenext" };
    const compilerOptions = { strict: true, skipLibCheck: true, target: "es2022", ...modules, noEmit: true };
    mkdirSync(dir);
    writeFileSync(join(dir, "package.json"), JSON.stringify({ name, type, main: "index.ts", dependencies }));
    writeFileSync(join(dir, "tsconfig.json"), JSON.stringify({ compilerOptions }));
    writeFileSync(join(dir, "Pulumi.yaml"), JSON.stringify({ name, runtime: "nodejs" }));
    writeFileSync(join(dir, "index.ts"), program(name, namespace));
    expect(await inProject("node", "--version")).toMatch(`v${node}.`);
    await inProject(
      ...(manager === "npm"
        ? ["npm", "install", "--no-audit", "--no-fund"]
        : ["node", join(root, "node_modules/pnpm/bin/pnpm.cjs"), "install"]),
    );
    const pulumi = (...args: string[]) => inProject(sandbox.tools.pulumi, "--non-interactive", ...args);
    const command = (...args: string[]) => inProject(join(dir, "node_modules/.bin/kube-storage"), ...args);

    await pulumi("stack", "init", "test");
    await pulumi("up", "--yes", "--skip-preview");
    expect((await kube.get("StorageClass", name)).allowVolumeExpansion).toBe(true);
    expect((await pulumi("stack", "output", "address")).trim()).toBe(`locks-client.${namespace}.svc:2379`);

    writeFileSync(
      join(dir, "index.ts"),
      program(name, namespace).replace("allowVolumeExpansion: true", 'reclaimPolicy: "Retain"'),
    );
    writeFileSync(join(dir, "preview.json"), await pulumi("preview", "--refresh", "--json"));
    const { diagnostics } = JSON.parse(readFileSync(join(dir, "preview.json"), "utf8"));
    expect(diagnostics).toContainEqual(
      expect.objectContaining({ severity: "warning", urn: expect.stringContaining(`::${name}`) }),
    );
    expect(await command("report", "preview.json")).toContain("reclaimPolicy");
    expect(await command("preview")).toContain("reclaimPolicy");
    expect((await command("--version")).trim()).toContain(manifest.version);
    writeFileSync(join(dir, "imported.ts"), await command("import", name));
    await inProject(join(dir, "node_modules/.bin/tsc"));

    await pulumi("destroy", "--yes", "--skip-preview");
    expect(await kube.find("StorageClass", name)).toBeUndefined();
  },
);

const LIBRARY = `const pulumi = require("@pulumi/pulumi");
const { StorageClass } = require("pulumi-kube-storage");
exports.declare = (name) => {
  const parent = new pulumi.ComponentResource("test:index:Storage", "storage");
  const transforms = [({ props, opts }) => ({ props, opts: { ...opts, customTimeouts: { update: "77s" } } })];
  new StorageClass(name, { provisioner: "example.com/disk" }, { parent, transforms });
};`;
const PROGRAM = 'require("library").declare(require("@pulumi/pulumi").getProject());';
const ownSdk = { "@pulumi/pulumi": manifest.devDependencies["@pulumi/pulumi"] };
const WORKSPACE = { packages: ["library", "infra"], hoist: false };

test.concurrent.each([
  {
    layout: "a library that the project installs",
    sdk: { "@pulumi/pulumi": oldestSdk },
    project: ".",
    files: (sdk) => ({
      "package.json": { dependencies: { ...sdk, library: "file:library" } },
      "index.js": PROGRAM,
    }),
  },
  {
    layout: "a library in a workspace, with main in a subfolder",
    sdk: ownSdk,
    project: "infra",
    main: "src/",
    files: (sdk) => ({
      "package.json": {},
      "pnpm-workspace.yaml": WORKSPACE,
      "infra/package.json": { dependencies: { ...sdk, library: "workspace:*" } },
      "infra/src/index.js": PROGRAM,
    }),
  },
  {
    layout: "a workspace whose main is in another package",
    sdk: ownSdk,
    project: ".",
    files: (sdk) => ({
      "package.json": { main: "infra/src/index.js", dependencies: sdk },
      "pnpm-workspace.yaml": WORKSPACE,
      "infra/package.json": { dependencies: { ...sdk, library: "workspace:*" } },
      "infra/src/index.js": PROGRAM,
    }),
  },
])("under pnpm, the package works from $layout, also after the project has moved", async (setup) => {
  const name = unique("library");
  let dir = join(sandbox.dir, name);
  const dependencies = { "pulumi-kube-storage": `file:${join(sandbox.dir, packed.filename)}` };
  const runtime = { name: "nodejs", options: { typescript: false } };
  const files = {
    ...setup.files(setup.sdk),
    [join(setup.project, "Pulumi.yaml")]: { name, runtime, main: setup.main },
    "library/package.json": { name: "library", version: "1.0.0", dependencies, peerDependencies: setup.sdk },
    "library/index.js": LIBRARY,
  };
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), typeof content === "string" ? content : JSON.stringify(content));
  }
  await run(dir, ["node", join(root, "node_modules/pnpm/bin/pnpm.cjs"), "install"]);
  const pulumi = (...args: string[]) =>
    run(join(dir, setup.project), [sandbox.tools.pulumi, "--non-interactive", ...args], { NODE_PATH: "" });

  await pulumi("stack", "init", "test");
  await pulumi("up", "--yes", "--skip-preview");
  expect(await kube.find("StorageClass", name)).toBeDefined();
  const { inputs } = JSON.parse(await pulumi("stack", "export")).deployment.resources.at(-1);
  expect(inputs.__context.timeouts).toEqual({ update: 77 });
  expect(inputs.__provider).not.toMatch(/\.pnpm|library/);

  renameSync(dir, `${dir}-moved`);
  dir = `${dir}-moved`;
  await pulumi("destroy", "--stack=test", "--yes", "--skip-preview");
  expect(await kube.find("StorageClass", name)).toBeUndefined();
});
