// Follows a page as its reader would: it writes the page's files, types its commands and compares their output.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { SandboxInfo } from "../../dev/sandbox";
import { root } from "../../dev/sandbox/root";
import { sandbox as sharedSandbox } from "../support/cluster";
import { preloading } from "../support/engine";
import { type Block, blocksOf, commandsOf, fileOf, isForNpm, placeOf, showsOutput, versionsOf } from "./pages";

/** The reader's folder, with the packages linked into it in place of an `npm install`. */
class Project {
  readonly dir: string;
  private readonly env: NodeJS.ProcessEnv;

  constructor(sandbox: SandboxInfo) {
    this.dir = mkdtempSync(join(sandbox.dir, "reader-"));
    const modules = join(this.dir, "node_modules");
    mkdirSync(join(modules, ".bin"), { recursive: true });
    symlinkSync(root, join(modules, "pulumi-kube-storage"));
    for (const name of ["@pulumi", "typescript"]) symlinkSync(join(root, "node_modules", name), join(modules, name));
    const launcher = `#!/bin/sh\nexec node "${join(root, "dist/cli/entry/main.js")}" "$@"\n`;
    writeFileSync(join(modules, ".bin/kube-storage"), launcher, { mode: 0o755 });
    this.env = {
      ...sandbox.env,
      NODE_OPTIONS: preloading(),
      PULUMI_BACKEND_URL: `file://${this.dir}`,
      // A unit test checks the types of all programs at once.
      PULUMI_NODEJS_TRANSPILE_ONLY: "true",
      // Nothing here leaves the machine, and each Node process would parse the bundle.
      NODE_EXTRA_CA_CERTS: undefined,
      npm_config_offline: "true",
      npm_config_update_notifier: "false",
    };
  }

  read(file: string) {
    return readFileSync(join(this.dir, file), "utf8");
  }

  write(file: string, content: string) {
    writeFileSync(join(this.dir, file), content);
  }

  /** Gives what a terminal would show, which is both streams in one. */
  async run(command: string, exitCode = "0") {
    const shell = ["--norc", "-o", "pipefail", "-c", `exec 2>&1\n${command}`];
    // The reader answers "yes" where Pulumi asks.
    const env = { ...this.env, PULUMI_SKIP_CONFIRMATIONS: String(/^pulumi (up|destroy)/.test(command)) };
    const child = spawn("bash", shell, { cwd: this.dir, env, stdio: ["ignore", "pipe", "inherit"] });
    const [output, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
    if (exitCode === "failure" ? !code : String(code) !== exitCode)
      throw new Error(`$ ${command}\nended with ${code} instead of ${exitCode}:\n${output}`);
    return output;
  }

  expectEmptyPlan() {
    return this.run("pulumi preview --refresh --expect-no-changes");
  }
}

export interface Walk {
  /** By default, the one that all tests share. */
  sandbox?: SandboxInfo;
  /** Words of the page and what takes their place, such as names that have to be unique in a shared cluster. */
  rename?: Record<string, string>;
  /** By heading: sets the scene for a section, calls `follow`, and checks the outcome. Other sections are just followed. */
  sections: Record<string, (follow: () => Promise<void>, project: Project) => Promise<unknown>>;
}

/** Moves the guides' hourly snapshot to half a day from now. */
export const NOT_DURING_THE_TEST = { "0 * * * *": `0 ${(new Date().getHours() + 12) % 24} * * *` };

/** Follows every block of the page, in order. Unless it makes a project itself, it starts in the stack `shop/prod`. */
export async function followPage(page: string, { sandbox = sharedSandbox, rename = {}, sections }: Walk) {
  const blocks = blocksOf(page).map((block) => ({ ...block, text: renamed(block.text, rename) }));
  const versions = versionsOf(blocks);
  const headings = [...new Set(blocks.map(({ section }) => section))];
  expect(headings).toEqual(expect.arrayContaining(Object.keys(sections)));

  const project = new Project(sandbox);
  if (!blocks.some((block) => fileOf(block) === "Pulumi.yaml")) await startProject(project);
  const differences: string[] = [];
  try {
    for (const heading of headings) {
      const left = blocks.filter(({ section }) => section === heading);
      const follow = async () => {
        for (const block of left.splice(0)) {
          if (versions.has(block)) project.write(fileOf(block), versions.get(block));
          differences.push(...(await typeCommands(block, project)));
        }
      };
      await (sections[heading] ?? follow)(follow, project);
      expect(left.map(placeOf)).toEqual([]);
    }
  } catch (error) {
    error.message = [...differences, error.message].join("\n");
    throw error;
  }
  if (differences.length > 0) throw new Error(differences.join("\n"));
  return project;
}

/** The project is the tutorial's, under another name. */
async function startProject(project: Project) {
  for (const { settings, text } of blocksOf("docs/guides/tutorial.md"))
    if (settings.file) project.write(settings.file, text.replace("name: tutorial", "name: shop"));
  await project.run("pulumi stack init prod");
}

function renamed(text: string, names: Record<string, string>) {
  return Object.entries(names).reduce((result, [word, name]) => {
    const pattern = new RegExp(`(?<!\\w)${word.replace(/[.*]/g, "\\$&")}(?!\\w)`, "g");
    return result.replace(pattern, name);
  }, text);
}

/** Output that differs from the page does not end the walk, so that one run shows all there is to correct. */
async function typeCommands(block: Block, project: Project) {
  const differences: string[] = [];
  for (const { typed, shown, exitCode } of commandsOf(block).filter((command) => !isForNpm(command))) {
    const output = await project.run(typed, exitCode).catch((error) => {
      throw new Error(`${placeOf(block)}: ${error.message}`);
    });
    if (shown !== undefined && !showsOutput(shown, output))
      differences.push(`${placeOf(block)} does not show this output:\n$ ${typed}\n${output}`);
  }
  return differences;
}
