import type { SandboxInfo } from "../../dev/sandbox";
import { keepIgnored } from "../../provider/core/ignore";
import { createProvider } from "../../provider/pulumi/host/provider";
import { Session } from "../../provider/pulumi/host/session";
import { definitionOf } from "../../provider/resources";
import { UNKNOWN } from "../../provider/util/json";
import { childPath } from "../../provider/util/path";
import { sandbox, unique } from "./cluster";
import { changedKeys, type Declaration, type Program, Result, type Runner, type RunOptions } from "./description";

export interface Entry {
  name: string;
  type: string;
  id: string;
  inputs: any;
  outputs: any;
  retainOnDelete?: boolean;
  /** Created but not ready, which makes the engine plan an update. */
  unfinished?: boolean;
  /** Replaced, and waiting to be deleted. */
  condemned?: boolean;
}

export interface DriverOptions {
  sandbox?: SandboxInfo;
  project?: string;
  env?: RunOptions["env"];
  /** The state to start from, such as another driver's `entries`. It is copied. */
  entries?: Entry[];
}

const overTheWire = (value: unknown) => JSON.parse(JSON.stringify(value));

function secretPaths(value: any, path: string): string[] {
  if (value === null || typeof value !== "object") return [];
  if ("$secret" in value) return [path];
  return Object.keys(value).flatMap((key) => secretPaths(value[key], childPath(path, key)));
}

/**
 * Calls the provider in the engine's order, in this process, with a fresh session for each run. Of the resource options
 * it knows `ignoreChanges`, `retainOnDelete` and `customTimeouts` (as "30s" or "2m"). The constructor, encryption and the
 * other options need the real engine.
 */
export class Driver implements Runner {
  readonly project: string;
  readonly env: NonNullable<RunOptions["env"]>;
  entries: Entry[];
  /** The `unknown()` values that an `up` has seen. */
  readonly known = new Set<string>();
  private program: Program = {};

  constructor(options: DriverOptions = {}) {
    const cluster = options.sandbox ?? sandbox;
    this.project = options.project ?? unique("project");
    this.env = { HOME: cluster.dir, KUBECONFIG: cluster.kubeconfig, ...options.env };
    this.entries = overTheWire(options.entries ?? []);
  }

  preview(program = this.program, options: RunOptions = {}) {
    this.program = program;
    return new Run(this, overTheWire(this.entries), true, options).execute(program);
  }

  up(program = this.program, options: RunOptions = {}) {
    this.program = program;
    return new Run(this, this.entries, false, options).execute(program);
  }

  refresh(options: RunOptions = {}) {
    return new Run(this, this.entries, false, { ...options, refresh: true }).execute();
  }

  destroy(options: RunOptions = {}) {
    return new Run(this, this.entries, false, options).execute({});
  }

  state(resource: string) {
    return this.entries.find((entry) => entry.name === resource && !entry.condemned);
  }

  outputs(resource: string) {
    return this.state(resource)?.outputs;
  }
}

class Run {
  private readonly result = new Result();
  private readonly session: Session;
  /** What references to each resource resolve to. */
  private readonly outputs: Record<string, any> = {};

  constructor(
    private readonly driver: Driver,
    private readonly entries: Entry[],
    private readonly dryRun: boolean,
    private readonly options: RunOptions,
  ) {
    this.session = new Session({ ...driver.env, ...options.env }, async ({ urn, severity, text }) =>
      this.say(urn.slice(urn.lastIndexOf(":") + 1), severity === "progress" ? "info" : severity, text),
    );
  }

  async execute(program?: Program) {
    const { result, options } = this;
    if (options.refresh) {
      await Promise.all([...this.entries].map((entry) => this.attempt(entry.name, () => this.read(entry))));
    }
    if (program && result.ok) {
      for (const [name, declaration] of Object.entries(program)) {
        if (result.ok || this.dryRun) await this.attempt(name, () => this.register(name, declaration));
      }
      for (const entry of this.entries.filter(({ name, condemned }) => condemned || !program[name]).reverse()) {
        if (result.ok) await this.attempt(entry.name, () => this.delete(entry));
      }
    }
    if (!result.ok && !options.mayFail) throw new Error(`The run failed:\n${result.output}`);
    return result;
  }

  private async read(entry: Entry) {
    const { id, props, inputs } = await this.call(entry.type, "read", entry.id, entry.outputs);
    const drift = id ? changedKeys(entry.inputs, inputs) : "deleted";
    if (drift.length > 0) this.result.drift[entry.name] = drift;
    if (id) Object.assign(entry, { id, inputs, outputs: props, unfinished: false });
    else this.forget(entry);
  }

  private async register(name: string, declaration: Declaration) {
    const { type, options = {} } = declaration;
    const old = this.entries.find((entry) => entry.name === name && !entry.condemned);
    const forced = old && this.options.replace?.includes(name);
    const sent = this.sentInputs(name, declaration);
    const news = old ? keepIgnored(sent, old.inputs, options.ignoreChanges ?? []) : sent;
    let inputs = await this.check(type, old && !forced ? old.inputs : {}, news);

    const action = forced ? "replace" : old ? await this.diff(old, inputs) : "create";
    if (action === "replace" && !forced) inputs = await this.check(type, {}, sent);
    if (action) this.result.changes[name] = action;
    const entry: Entry = { name, type, id: "", outputs: {}, ...old, inputs, retainOnDelete: options.retainOnDelete };
    this.outputs[name] = action ? inputs : old?.outputs;
    if (this.dryRun) return;
    if (!action) return this.store(entry, old);

    const store = (written: Partial<Entry>) => {
      if (old && action === "replace") old.condemned = true;
      this.store({ ...entry, ...written }, action === "update" ? old : undefined);
      this.outputs[name] = written.outputs;
    };
    try {
      const { id = entry.id, outs } = await (action === "update"
        ? this.call(type, "update", entry.id, entry.outputs, inputs)
        : this.call(type, "create", inputs));
      store({ id, outputs: outs, unfinished: false });
    } catch (error: any) {
      if (error.reasons?.length) store({ id: error.id, outputs: overTheWire(error.properties), unfinished: true });
      throw error;
    }
  }

  private async check(type: string, olds: object, news: object) {
    const { inputs, failures = [] } = await this.call(type, "check", olds, news);
    if (failures.length > 0) throw new Error(failures.map((failure) => failure.reason).join("\n"));
    return inputs;
  }

  private async diff(old: Entry, inputs: object) {
    const { changes, replaces = [] } = await this.call(old.type, "diff", old.id, old.outputs, inputs);
    const differs = changes ?? changedKeys(old.inputs, inputs).length > 0;
    if (!differs) return old.unfinished ? "update" : undefined;
    if (replaces.length === 0) return "update";
    this.result.replaceKeys[old.name] = replaces;
    return "replace";
  }

  private async delete(entry: Entry) {
    if (!entry.condemned) this.result.changes[entry.name] = "delete";
    if (!this.dryRun && !entry.retainOnDelete) await this.call(entry.type, "delete", entry.id, entry.outputs);
    this.forget(entry);
  }

  /** What the resource's constructor would send. */
  private sentInputs(name: string, { type, args = {}, options = {} }: Declaration) {
    const { project } = this.driver;
    const urn = `urn:pulumi:test::${project}::pulumi-nodejs:dynamic/kube-storage:${type}::${name}`;
    const seconds = ([step, text]: [string, any]) => [step, Number.parseFloat(text) * (text.endsWith("m") ? 60 : 1)];
    const resolved = this.resolve(args);
    return overTheWire({
      ...resolved,
      metadata: resolved.metadata === UNKNOWN ? UNKNOWN : { name, ...resolved.metadata },
      __context: {
        urn,
        stack: `organization/${project}/test`,
        retainOnDelete: options.retainOnDelete,
        ignoreChanges: options.ignoreChanges,
        timeouts: options.customTimeouts && Object.fromEntries(Object.entries(options.customTimeouts).map(seconds)),
        secrets: JSON.stringify(args).includes("$secret") ? secretPaths(args, "") : undefined,
        preview: this.dryRun,
      },
    });
  }

  private resolve(value: any): any {
    if (Array.isArray(value)) return value.map((item) => this.resolve(item));
    if (value === null || typeof value !== "object") return value;
    if ("$ref" in value) return this.outputs[value.$ref[0]]?.[value.$ref[1]] ?? (this.dryRun ? UNKNOWN : undefined);
    if ("$secret" in value) return this.resolve(value.$secret);
    if ("$unknown" in value) {
      if (!this.dryRun) this.driver.known.add(JSON.stringify(value));
      return this.driver.known.has(JSON.stringify(value)) ? value.$unknown : UNKNOWN;
    }
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, this.resolve(part)]));
  }

  private async call(type: string, method: string, ...args: unknown[]) {
    return overTheWire((await createProvider(definitionOf(type), this.session)[method](...overTheWire(args))) ?? {});
  }

  private async attempt(name: string, work: () => Promise<unknown>) {
    try {
      await work();
    } catch (error: any) {
      this.result.ok = false;
      this.say(name, "error", error.message);
    }
  }

  private say(resource: string, severity: string, text: string) {
    this.result.messages.push({ resource, severity, text });
    this.result.output += `${severity}: ${resource}: ${text}\n`;
  }

  private store(entry: Entry, replacing?: Entry) {
    if (replacing) this.entries[this.entries.indexOf(replacing)] = entry;
    else this.entries.push(entry);
  }

  private forget(entry: Entry) {
    this.entries.splice(this.entries.indexOf(entry), 1);
  }
}
