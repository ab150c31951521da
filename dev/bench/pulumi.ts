import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { installedVersion, installKubernetesPlugin } from "../kubernetes-plugin";
import type { SandboxInfo } from "../sandbox";
import { root } from "../sandbox/root";
import { type Command, CommandFailed, run } from "./measure";
import { type Action, PLAN_FAILS, type Tool } from "./tool";

/** Plain JavaScript, so that no compiler is measured. Each defines `Resource`. */
const PROGRAMS = {
  "kube-storage": 'const { StorageClass: Resource } = require("pulumi-kube-storage");',
  lockserver: 'const { EtcdLockserver: Resource } = require("pulumi-kube-storage");',
  move: 'const { StatefulSetVolumes: Resource } = require("pulumi-kube-storage");',
  "pulumi-kubernetes": 'const Resource = require("@pulumi/kubernetes").storage.v1.StorageClass;',
  floor: `const { dynamic } = require("@pulumi/pulumi");
const provider = {
  create: async (inputs) => ({ id: inputs.metadata.name, outs: inputs }),
  update: async (_id, _olds, news) => ({ outs: news }),
};
class Resource extends dynamic.Resource {
  constructor(name, args) { super(provider, name, { ...args }); }
}`,
};

export type ProgramName = keyof typeof PROGRAMS;

const DECLARE = 'for (const [name, args] of Object.entries(require("./resources.json"))) new Resource(name, args);';

const ARGUMENTS: Record<Action, string[]> = {
  apply: ["up", "--yes"],
  preview: ["preview", "--expect-no-changes"],
  refresh: ["preview", "--refresh", "--expect-no-changes"],
  destroy: ["destroy", "--yes"],
};

export interface PulumiTool extends Tool {
  declare(resources: object): void;
  previewJson(): Promise<string>;
}

/** Each project has only its own packages, as a user's would. The engine reads all of `node_modules` in each run. */
async function install(sandbox: SandboxInfo, name: ProgramName, cwd: string): Promise<void> {
  const npm = (...args: string[]): Promise<string> => run({ argv: ["npm", ...args], cwd, env: sandbox.env });
  const pinned = (library: string): string => `${library}@${installedVersion(library)}`;
  const packages = [pinned("@pulumi/pulumi")];
  if (name === "pulumi-kubernetes") {
    installKubernetesPlugin(sandbox);
    packages.push(pinned("@pulumi/kubernetes"));
  } else if (name !== "floor") {
    packages.push(`./${(await npm("pack", root, "--silent", "--ignore-scripts")).trim()}`);
  }
  await npm("install", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", ...packages);
}

/** Gives the folder of a new project with one empty stack. */
export async function createProject(sandbox: SandboxInfo, name: ProgramName): Promise<string> {
  const cwd = mkdtempSync(join(sandbox.dir, "bench-"));
  writeFileSync(
    join(cwd, "Pulumi.yaml"),
    JSON.stringify({ name: "bench", runtime: { name: "nodejs", options: { typescript: false } } }),
  );
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ name: "bench", main: "index.js" }));
  writeFileSync(join(cwd, "index.js"), `${PROGRAMS[name]}\n${DECLARE}\n`);
  await install(sandbox, name, cwd);
  await run(pulumiIn(sandbox, cwd, ["stack", "init", "bench"]));
  return cwd;
}

function pulumiIn({ tools, env }: SandboxInfo, cwd: string, args: string[]): Command {
  return {
    argv: [tools.pulumi, "--non-interactive", ...args],
    cwd,
    env: { ...env, PULUMI_BACKEND_URL: `file://${cwd}` },
  };
}

export async function pulumiTool(sandbox: SandboxInfo, name: ProgramName): Promise<PulumiTool> {
  return toolIn(sandbox, name, await createProject(sandbox, name));
}

export function toolIn(sandbox: SandboxInfo, name: ProgramName, cwd: string): PulumiTool {
  const pulumi = (...args: string[]): Command => pulumiIn(sandbox, cwd, args);
  const previewJson = (): Promise<string> => run(pulumi("preview", "--refresh", "--json"));
  return {
    name,
    declare: (resources: object) => writeFileSync(join(cwd, "resources.json"), JSON.stringify(resources)),
    command: (action) => pulumi(...ARGUMENTS[action]),
    previewJson,
    plan: () => previewJson().then(changesIn, failuresIn),
  };
}

interface Preview {
  steps?: { op: string; urn: string }[];
  diagnostics?: { severity: string; urn?: string }[];
}

const nameIn = (urn: string): string => urn.slice(urn.lastIndexOf(":") + 1);

function changesIn(json: string): Record<string, string> {
  const { steps = [] } = JSON.parse(json) as Preview;
  const changes = steps.filter(({ op }) => ["create", "update", "replace", "delete"].includes(op));
  return Object.fromEntries(changes.map(({ op, urn }) => [nameIn(urn), op]));
}

function failuresIn(error: unknown): Record<string, string> {
  const { diagnostics = [] } = error instanceof CommandFailed ? (JSON.parse(error.stdout) as Preview) : {};
  const urns = diagnostics.flatMap(({ severity, urn }) =>
    severity === "error" && urn?.includes("StorageClass") ? urn : [],
  );
  if (urns.length === 0) throw error;
  return Object.fromEntries(urns.map((urn) => [nameIn(urn), PLAN_FAILS]));
}
