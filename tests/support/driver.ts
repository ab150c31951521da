import { randomBytes } from "node:crypto";
import type { SandboxInfo } from "../../dev/sandbox";
import { keepIgnored } from "../../provider/core/ignore";
import { Connection } from "../../provider/kube/connection";
import { createProvider } from "../../provider/pulumi/host/provider";
import { type Platform, Session } from "../../provider/pulumi/host/session";
import { definitionOf } from "../../provider/resources";
import { equal, UNKNOWN } from "../../provider/util/json";
import { childPath } from "../../provider/util/path";
import { changedKeys, type Declaration, type Program, Result, type Runner, type RunOptions } from "./description";
import { annotateSecrets, mask, pathsOfSecrets, reveal, type SecretPaths, wrap, wrapAt } from "./secrets";
import type { Tripwire } from "./tripwire";
import { yieldingSleep } from "./yielding";

export interface Entry {
  name: string;
  type: string;
  id: string;
  /** Plain values, as are the outputs. `secrets` says which of them the engine would encrypt. */
  inputs: any;
  outputs: any;
  secrets?: { inputs: SecretPaths; outputs: SecretPaths };
  retainOnDelete?: boolean;
  /** The resources that it depends on, by name. */
  dependencies?: string[];
  /** Created but not ready, which makes the engine plan an update. */
  unfinished?: boolean;
  /** Replaced, and waiting to be deleted. */
  condemned?: boolean;
}

export interface DriverOptions {
  sandbox?: SandboxInfo;
  /** A cluster and a clock in place of the real ones. No sandbox is needed then. */
  platform?: Platform;
  project?: string;
  env?: RunOptions["env"];
  /** The state to start from, such as another driver's `entries`. It is copied. */
  entries?: Entry[];
}

export interface DriverRunOptions extends RunOptions {
  /** When this rejects, the provider is dead: its calls fail, and what they would have returned is lost. */
  killed?: Promise<never>;
  /** Kills the provider at a request of its choice. The driver needs a `platform` for that. */
  tripwire?: Tripwire;
  /** Runs between a resource's plan and its step, when somebody else may change the cluster. */
  afterPlan?(): void;
  /** Tells each resource of its peers, as a program does that declares them all at once. */
  foresees?: boolean;
}

const overTheWire = (value: unknown) => JSON.parse(JSON.stringify(value));
const inputsOf = (entry: Entry) => wrapAt(entry.inputs, entry.secrets?.inputs);
const outputsOf = (entry: Entry) => wrapAt(entry.outputs, entry.secrets?.outputs);

function properties(inputs: object, outputs: object) {
  const secrets = { inputs: pathsOfSecrets(inputs), outputs: pathsOfSecrets(outputs) };
  return { inputs: reveal(inputs), outputs: reveal(outputs), secrets };
}

/** As in the constructor, a list that holds a secret counts as one. */
function secretPaths(value: any, path: string): string[] {
  if (value === null || typeof value !== "object") return [];
  if ("$secret" in value) return [path];
  const within = Object.keys(value).flatMap((key) => secretPaths(value[key], childPath(path, key)));
  return Array.isArray(value) && within.length > 0 ? [path] : within;
}

function references(value: any): string[] {
  if (value === null || typeof value !== "object") return [];
  return "$ref" in value ? [value.$ref[0]] : Object.values(value).flatMap(references);
}

/**
 * Calls the provider in the engine's order, in this process, with a fresh session for each run. Of the resource options
 * it knows `aliases`, `dependsOn`, `ignoreChanges`, `retainOnDelete` and `customTimeouts` (as "30s" or "2m"). Of the flags
 * it knows `--continue-on-error` and `--show-replacement-steps`. It tells the provider of `replaceWith`, but does not
 * act on it. The constructor and the rest need the real engine.
 */
export class Driver implements Runner {
  readonly project: string;
  readonly env: NonNullable<RunOptions["env"]>;
  readonly platform?: Platform;
  entries: Entry[];
  /** The `unknown()` values that an `up` has seen. */
  readonly known = new Set<string>();
  program: Program = {};

  constructor(options: DriverOptions = {}) {
    // Loading that module fails where no sandbox runs.
    const cluster: SandboxInfo | undefined =
      options.sandbox ?? (options.platform ? undefined : require("./cluster").sandbox);
    this.platform = options.platform;
    this.project = options.project ?? `project-${randomBytes(3).toString("hex")}`;
    this.env = {
      HOME: cluster?.dir,
      KUBECONFIG: cluster?.kubeconfig,
      PULUMI_BACKEND_URL: "file:///driver",
      ...options.env,
    };
    this.entries = overTheWire(options.entries ?? []);
  }

  preview(program = this.program, options: DriverRunOptions = {}) {
    this.program = program;
    const entries = this.entries.map((entry) => ({ ...entry }));
    return new Run(this, entries, true, options).execute(program);
  }

  up(program = this.program, options: DriverRunOptions = {}) {
    this.program = program;
    return new Run(this, this.entries, false, options).execute(program);
  }

  refresh(options: DriverRunOptions = {}) {
    return new Run(this, this.entries, false, { ...options, refresh: true }).execute();
  }

  destroy(options: DriverRunOptions = {}) {
    return new Run(this, this.entries, false, options).execute({});
  }

  state(resource: string) {
    return this.entries.find((entry) => entry.name === resource && !entry.condemned);
  }

  outputs(resource: string) {
    return this.state(resource)?.outputs;
  }

  /** The state as anybody can read it, with "[secret]" in place of what is encrypted. */
  stateText() {
    return JSON.stringify(this.entries.map((entry) => this.shown(entry)));
  }

  urn({ type, name }: { type: string; name: string }) {
    return `urn:pulumi:test::${this.project}::pulumi-nodejs:dynamic/kube-storage:${type}::${name}`;
  }

  /** An entry as a preview prints it. */
  shown(entry: Entry) {
    return {
      urn: this.urn(entry),
      custom: true,
      delete: entry.condemned,
      id: entry.id || undefined,
      type: `pulumi-nodejs:dynamic/kube-storage:${entry.type}`,
      inputs: mask(inputsOf(entry)),
      outputs: entry.id ? mask(outputsOf(entry)) : undefined,
      initErrors: entry.unfinished ? ["The resource is not ready."] : undefined,
      retainOnDelete: entry.retainOnDelete,
    };
  }
}

class Run {
  private readonly result = new Result();
  private readonly session: Session;
  /** What references to each resource resolve to. */
  private readonly outputs: Record<string, any> = {};
  /** The entries that the program still declares, or has tried to. */
  private readonly registered = new Set<Entry>();
  /** The resources whose step failed, or was skipped because of one that did. */
  private readonly failed = new Set<string>();
  /** An error in `check` or `diff` ends the run, whatever the flags. */
  private refused = false;
  private readonly steps: object[] = [];
  private readonly diagnostics: object[] = [];
  private readonly summary: Record<string, number> = {};

  constructor(
    private readonly driver: Driver,
    private readonly entries: Entry[],
    private readonly dryRun: boolean,
    private readonly options: DriverRunOptions,
  ) {
    this.session = new Session(
      { ...driver.env, ...options.env },
      async ({ urn, severity, text }) => this.say(urn, severity === "progress" ? "info" : severity, text),
      options.tripwire?.guard(driver.platform) ??
        driver.platform ?? { clock: { now: () => Date.now(), sleep: yieldingSleep() }, connect: Connection.open },
    );
  }

  async execute(program?: Program) {
    const { result, options, driver } = this;
    const stack = { urn: `urn:pulumi:test::${driver.project}::pulumi:pulumi:Stack::${driver.project}-test` };
    if (options.refresh) {
      this.steps.push({ op: "refresh", ...stack });
      await Promise.all([...this.entries].map((entry) => this.attempt(entry, () => this.read(entry))));
    }
    if (program && result.ok) {
      this.steps.push({ op: "same", ...stack });
      this.summary.same = 1;
      for (const [name, declaration] of Object.entries(program)) {
        if (this.goesOn() || this.dryRun)
          await this.attempt({ name, ...declaration }, () => this.register(name, declaration));
      }
      for (const entry of this.entries.filter((entry) => entry.condemned || !this.registered.has(entry)).reverse()) {
        if (this.goesOn() && !this.isNeeded(entry)) await this.attempt(entry, () => this.delete(entry));
      }
    }
    if (this.dryRun) {
      const changeSummary = result.ok ? this.summary : undefined;
      result.stdout = JSON.stringify({ steps: this.steps, diagnostics: this.diagnostics, duration: 1, changeSummary });
    }
    if (!result.ok && !options.mayFail) throw new Error(`The run failed:\n${result.output}`);
    return result;
  }

  private goesOn() {
    return this.result.ok || (!this.refused && this.has("--continue-on-error"));
  }

  private has(flag: string) {
    return this.options.flags?.includes(flag) ?? false;
  }

  /** The engine deletes nothing that a resource with a failed step depends on. */
  private isNeeded({ name }: Entry) {
    return this.entries.some((other) => this.failed.has(other.name) && other.dependencies?.includes(name));
  }

  private async read(entry: Entry) {
    const before = { ...entry };
    this.step("refresh", entry, before, before);
    const { id, props, inputs } = await this.call(entry.type, "read", entry.id, entry.outputs);
    if (!id) {
      this.result.drift[entry.name] = "deleted";
      return this.forget(entry);
    }
    const refreshed = properties(
      inputs ? annotateSecrets(inputs, inputsOf(entry)) : inputsOf(entry),
      annotateSecrets(props, outputsOf(entry)),
    );
    // Newer engines find drift by a diff from what was read to the inputs from before.
    await this.call(entry.type, "diff", id, refreshed.outputs, before.inputs);
    const drift = changedKeys(before.inputs, refreshed.inputs);
    if (drift.length > 0) this.result.drift[entry.name] = drift;
    Object.assign(entry, refreshed, { id, unfinished: false });
  }

  private async register(name: string, declaration: Declaration) {
    const { type, args, options = {} } = declaration;
    const aliases: string[] | undefined = options.aliases?.map((alias: any) =>
      typeof alias === "string" ? alias : this.driver.urn({ type, name: alias.name ?? name }),
    );
    const [old] = [this.driver.urn({ type, name }), ...(aliases ?? [])].flatMap((urn) =>
      this.entries.filter((entry) => this.driver.urn(entry) === urn && !entry.condemned),
    );
    if (old) this.registered.add(old);
    const dependencies = [...references(args), ...(options.dependsOn ?? [])];
    if (!this.dryRun && dependencies.some((other) => this.failed.has(other))) return void this.failed.add(name);

    const { action, inputs } = await this.plan(name, declaration, aliases, old).catch((error) => {
      this.refused = true;
      throw error;
    });
    this.options.afterPlan?.();
    if (action) this.result.changes[name] = action;
    const kept = action === "replace" ? undefined : old;
    const entry: Entry = {
      name,
      type,
      id: kept?.id ?? "",
      ...properties(inputs, kept ? outputsOf(kept) : {}),
      retainOnDelete: options.retainOnDelete,
      dependencies,
    };
    this.outputs[name] = action ? inputs : old && outputsOf(old);
    if (action === "replace") this.step("create-replacement", entry, old, entry);
    this.step(action ?? "same", entry, old, entry);
    if (this.dryRun) return void (action === "replace" && Object.assign(old, { condemned: true }));
    if (!action) return this.store(entry, old);

    const store = (id: string, storedInputs: object, outs: object, unfinished: boolean) => {
      this.outputs[name] = annotateSecrets(outs, inputs);
      if (action === "replace") old.condemned = true;
      this.store({ ...entry, id, ...properties(storedInputs, outs), unfinished }, kept);
    };
    try {
      const { id = entry.id, outs } = await (action === "update"
        ? this.call(type, "update", entry.id, entry.outputs, entry.inputs)
        : this.call(type, "create", entry.inputs));
      store(id, inputs, outs, false);
    } catch (error: any) {
      // After a failed update, the engine keeps the old inputs beside the new outputs.
      if (error.reasons?.length) store(error.id, kept ? inputsOf(kept) : inputs, overTheWire(error.properties), true);
      throw error;
    }
  }

  private async plan(name: string, declaration: Declaration, aliases: string[] | undefined, old: Entry | undefined) {
    const { type, options = {} } = declaration;
    const forced = old && this.options.replace?.includes(name);
    const sent = this.sentInputs(name, declaration, aliases);
    const news = old && options.ignoreChanges ? keepIgnored(sent, inputsOf(old), options.ignoreChanges) : sent;
    const inputs = await this.check(type, old && !forced ? old.inputs : {}, news);
    const action = forced ? "replace" : old ? await this.diff(name, old, reveal(inputs)) : "create";
    return { action, inputs: action === "replace" && !forced ? await this.check(type, {}, sent) : inputs };
  }

  private async check(type: string, olds: object, news: object) {
    const { inputs, failures = [] } = await this.call(type, "check", olds, reveal(news));
    if (failures.length > 0) throw new Error(failures.map((failure) => failure.reason).join("\n"));
    return annotateSecrets(inputs, news);
  }

  private async diff(name: string, old: Entry, inputs: object) {
    const { changes, replaces = [] } = await this.call(old.type, "diff", old.id, old.outputs, inputs);
    const differs = changes ?? changedKeys(old.inputs, inputs).length > 0;
    if (!differs) return old.unfinished ? "update" : undefined;
    if (replaces.length === 0) return "update";
    this.result.replaceKeys[name] = replaces;
    return "replace";
  }

  private async delete(entry: Entry) {
    if (!entry.condemned) this.result.changes[entry.name] = "delete";
    this.step(entry.condemned ? "delete-replaced" : "delete", entry, entry);
    if (!this.dryRun && !entry.retainOnDelete) await this.call(entry.type, "delete", entry.id, entry.outputs);
    this.forget(entry);
  }

  /** What the resource's constructor would send. */
  private sentInputs(name: string, { type, args = {}, options = {} }: Declaration, aliases?: string[]) {
    const seconds = ([step, text]: [string, any]) => [step, Number.parseFloat(text) * (text.endsWith("m") ? 60 : 1)];
    const { metadata, ...resolved } = this.resolve(args);
    const secrets = secretPaths(args, "");
    const named = metadata === UNKNOWN ? UNKNOWN : { name, ...(args.metadata?.$secret ? reveal(metadata) : metadata) };
    return overTheWire({
      ...resolved,
      metadata: definitionOf(type).table.namedBy ? metadata : args.metadata?.$secret ? wrap(named) : named,
      __context: {
        urn: this.driver.urn({ type, name }),
        stack: `organization/${this.driver.project}/test`,
        aliases,
        retainOnDelete: options.retainOnDelete,
        ignoreChanges: options.ignoreChanges,
        replaceWith: options.replaceWith && true,
        timeouts: options.customTimeouts && Object.fromEntries(Object.entries(options.customTimeouts).map(seconds)),
        secrets: secrets.length > 0 ? secrets : undefined,
        preview: this.dryRun,
        foresight: this.options.foresees ? this.foresight(name) : undefined,
      },
    });
  }

  private foresight(name: string) {
    const { program } = this.driver;
    const argsOf = (key: string) => ({ metadata: { name: key }, ...this.resolve(program[key].args) });
    const peers = Object.keys(program).filter((key) => key !== name && program[key].type === program[name].type);
    const own = argsOf(name);
    return definitionOf(program[name].type).table.foresee?.(
      own,
      peers.map(argsOf).map((args) => ({ args, isInSameCluster: equal(args.cluster, own.cluster) })),
    );
  }

  private resolve(value: any): any {
    if (Array.isArray(value)) return value.map((item) => this.resolve(item));
    if (value === null || typeof value !== "object") return value;
    if ("$ref" in value) return this.outputs[value.$ref[0]]?.[value.$ref[1]] ?? (this.dryRun ? UNKNOWN : undefined);
    if ("$secret" in value) return wrap(this.resolve(value.$secret));
    if ("$unknown" in value) {
      if (!this.dryRun) this.driver.known.add(JSON.stringify(value));
      return this.driver.known.has(JSON.stringify(value)) ? value.$unknown : UNKNOWN;
    }
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, this.resolve(part)]));
  }

  private async call(type: string, method: string, ...args: unknown[]) {
    const { tripwire, killed = tripwire?.killed } = this.options;
    const provider = createProvider(definitionOf(type), this.session);
    if (killed) await Promise.race([killed, undefined]);
    const answer = provider[method](...overTheWire(args));
    return overTheWire((await (killed ? Promise.race([killed, answer]) : answer)) ?? {});
  }

  private async attempt(resource: { type: string; name: string }, work: () => Promise<unknown>) {
    try {
      await work();
    } catch (error: any) {
      this.result.ok = false;
      this.failed.add(resource.name);
      this.say(this.driver.urn(resource), "error", error.message);
    }
  }

  private step(op: string, resource: Entry, before?: Entry, after?: Entry) {
    if (!this.dryRun) return;
    const isLogical = !["create-replacement", "delete-replaced"].includes(op);
    if (isLogical && op !== "refresh") this.summary[op] = (this.summary[op] ?? 0) + 1;
    if (op === "same" || !(isLogical || this.has("--show-replacement-steps"))) return;
    this.steps.push({
      op,
      urn: this.driver.urn(resource),
      oldState: before && this.driver.shown(before),
      newState: after && this.driver.shown(after),
      diffReasons: before && after && op !== "refresh" ? changedKeys(before.inputs, after.inputs) : undefined,
      replaceReasons: after && op !== "refresh" ? this.result.replaceKeys[resource.name] : undefined,
    });
  }

  private say(urn: string, severity: string, text: string) {
    const resource = urn.slice(urn.lastIndexOf(":") + 1);
    this.result.messages.push({ resource, severity, text });
    this.result.output += `${severity}: ${resource}: ${text}\n`;
    this.diagnostics.push({ urn, severity, message: severity === "info" ? `${text}\n` : `${severity}: ${text}\n` });
  }

  private store(entry: Entry, replacing?: Entry) {
    this.registered.add(entry);
    if (replacing) this.entries[this.entries.indexOf(replacing)] = entry;
    else this.entries.push(entry);
  }

  private forget(entry: Entry) {
    this.entries.splice(this.entries.indexOf(entry), 1);
  }
}
