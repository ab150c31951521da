import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { SandboxInfo } from "../../dev/sandbox";
import { FRUGAL_GO } from "../../dev/sandbox/processes";
import { root } from "../../dev/sandbox/root";
import { sandbox, unique } from "./cluster";
import { changedKeys, type Program, Result, type Runner, type RunOptions } from "./description";

export interface StackOptions {
  sandbox?: SandboxInfo;
  /** Part of every URN, and so of the mark on the stack's objects. Unique by default. */
  project?: string;
  /** Environment for every command. `undefined` removes a variable. */
  env?: RunOptions["env"];
}

export interface EngineOptions extends RunOptions {
  /** Further flags for the command, such as `--diff`. */
  flags?: string[];
}

export class EngineResult extends Result {
  /** For a preview without `--diff`, this is the text of `pulumi preview --json`. */
  stdout = "";
  events: any[] = [];
}

const STACK = "test";
const nameIn = (urn = "") => (urn.includes("::pulumi:pulumi:Stack::") ? "" : urn.slice(urn.lastIndexOf(":") + 1));
const isScaffolding = (type: string) => type.startsWith("pulumi:") || type.endsWith("test:Late");

/** `NODE_OPTIONS` that load these files first, and let the SDK start quickly. */
export const preloading = (...files: string[]) =>
  [join(__dirname, "defer-unused.js"), ...files].map((file) => `--require ${JSON.stringify(file)}`).join(" ");

/** A temporary Pulumi project with one stack, driven through the real CLI. It uses the built package in dist/. */
export class Stack implements Runner {
  readonly dir: string;
  readonly project: string;
  readonly env: NonNullable<RunOptions["env"]>;
  private readonly cluster: SandboxInfo;
  private initialised?: Promise<unknown>;

  constructor(options: StackOptions = {}) {
    this.cluster = options.sandbox ?? sandbox;
    this.project = options.project ?? unique("project");
    this.dir = join(this.cluster.dir, unique("stack"));
    mkdirSync(this.path("node_modules"), { recursive: true });
    symlinkSync(root, this.path("node_modules/pulumi-kube-storage"));
    symlinkSync(join(root, "node_modules/@pulumi"), this.path("node_modules/@pulumi"));
    copyFileSync(join(__dirname, "program.js"), this.path("index.js"));
    const runtime = { name: "nodejs", options: { typescript: false } };
    writeFileSync(this.path("Pulumi.yaml"), JSON.stringify({ name: this.project, runtime }));
    writeFileSync(this.path("package.json"), JSON.stringify({ name: this.project, main: "index.js" }));
    this.env = {
      ...this.cluster.env,
      ...FRUGAL_GO,
      PULUMI_BACKEND_URL: `file://${this.dir}`,
      PULUMI_DEBUG_COMMANDS: "true", // for --event-log
      // Nothing here leaves the machine, and each of a command's five Node processes would parse the bundle.
      NODE_EXTRA_CA_CERTS: undefined,
      NODE_OPTIONS: preloading(join(__dirname, "record-pid.js")),
      KUBE_STORAGE_PID_FILE: this.path("provider.pid"),
      ...options.env,
    };
  }

  preview(program?: Program, options: EngineOptions = {}) {
    return this.run(["preview", ...(options.flags?.includes("--diff") ? [] : ["--json"])], program, options);
  }

  up(program?: Program, options: EngineOptions = {}) {
    return this.run(["up", "--yes", "--skip-preview"], program, options);
  }

  refresh(options: EngineOptions = {}) {
    return this.run(["refresh", "--yes", "--skip-preview"], undefined, options);
  }

  destroy(options: EngineOptions = {}) {
    return this.run(["destroy", "--yes", "--skip-preview"], undefined, options);
  }

  async setConfig(key: string, value: string, { secret = false } = {}) {
    await this.pulumi(["config", "set", secret ? "--secret" : "--plaintext", key, "--", value]);
  }

  async export() {
    return JSON.parse((await this.pulumi(["stack", "export"])).stdout);
  }

  async import(deployment: object) {
    writeFileSync(this.path("import.json"), JSON.stringify(deployment));
    await this.pulumi(["stack", "import", "--file", "import.json"]);
  }

  /** The state as it lies on disk, with its secrets encrypted. */
  stateText() {
    return readFileSync(this.path(`.pulumi/stacks/${this.project}/${STACK}.json`), "utf8");
  }

  /** A resource's entry in the state: `urn`, `id`, `inputs`, `outputs`, `initErrors` and so on. */
  state(resource: string) {
    const { resources = [] } = JSON.parse(this.stateText()).checkpoint.latest ?? {};
    return resources.find((entry) => nameIn(entry.urn) === resource && !entry.delete);
  }

  outputs(resource: string) {
    return this.state(resource)?.outputs;
  }

  /** The provider process of the command that is running now. */
  providerPid() {
    return Number(readFileSync(this.path("provider.pid"), "utf8"));
  }

  killProvider() {
    process.kill(this.providerPid(), "SIGKILL");
  }

  /** Runs any `pulumi` command on this stack. */
  async pulumi(args: string[], options: RunOptions = {}) {
    this.initialised ??= this.spawn(["stack", "init", STACK], {});
    await this.initialised;
    return this.spawn(args, options);
  }

  private async spawn(args: string[], options: RunOptions) {
    const child = spawn(this.cluster.tools.pulumi, ["--non-interactive", "--color=never", ...args], {
      cwd: this.dir,
      env: { ...this.env, ...options.env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    rmSync(this.path("provider.pid"), { force: true });
    if (code !== 0 && !options.mayFail) throw new Error(`pulumi ${args.join(" ")} failed:\n${stdout}${stderr}`);
    return Object.assign(new EngineResult(), { ok: code === 0, stdout, output: stdout + stderr });
  }

  private async run(command: string[], program: Program | undefined, options: EngineOptions) {
    if (program) writeFileSync(this.path("program.json"), JSON.stringify(program));
    const log = this.path(unique("events"));
    const flags = [
      ...(options.refresh ? ["--refresh"] : []),
      ...(options.replace ?? []).map((name) => `--replace=${this.state(name).urn}`),
      ...(options.flags ?? []),
    ];
    const result = await this.pulumi([...command, `--event-log=${log}`, ...flags], { ...options, mayFail: true });
    const lines = existsSync(log) ? readFileSync(log, "utf8").split("\n").filter(Boolean) : [];
    for (const line of lines) record(result, JSON.parse(line));
    if (!result.ok && !options.mayFail)
      throw new Error(`pulumi ${command[0]} failed:\n${result.errors() || result.output}`);
    return result;
  }

  private path(name: string) {
    return join(this.dir, name);
  }
}

function record(result: EngineResult, event: any) {
  result.events.push(event);
  if (event.diagnosticEvent) {
    const { urn, severity, message } = event.diagnosticEvent;
    result.messages.push({ resource: nameIn(urn), severity, text: message.trim() });
  }
  const planned = event.resourcePreEvent?.metadata;
  if (planned && !isScaffolding(planned.type) && ["create", "update", "replace", "delete"].includes(planned.op)) {
    result.changes[nameIn(planned.urn)] = planned.op;
    if (planned.op === "replace") result.replaceKeys[nameIn(planned.urn)] = planned.keys ?? [];
  }
  const done = event.resOutputsEvent?.metadata;
  const wasRefreshed = () => result.events.findLast((e) => e.resourcePreEvent?.metadata.urn === done.urn);
  if (done && !isScaffolding(done.type) && wasRefreshed()?.resourcePreEvent.metadata.op === "refresh") {
    const drift = done.new ? changedKeys(done.old.inputs, done.new.inputs) : "deleted";
    if (drift.length > 0) result.drift[nameIn(done.urn)] = drift;
  }
}
