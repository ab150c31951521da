// Plays one history at one venue, and checks the promise after every command.

import { buildReport } from "../../provider/cli/report/build";
import type { Report } from "../../provider/cli/report/model";
import { parsePreview } from "../../provider/cli/report/preview";
import type { Result, RunOptions } from "../support/description";
import { isClass } from "./class-kinds";
import { subjectOf } from "./class-subjects";
import {
  breakingPaths,
  type Draft,
  deletesVolumes,
  objectNameOf,
  programOf,
  renamed,
  withId,
  withValues,
} from "./draft";
import { Memory } from "./memory";
import type { Change, Command, History, Kill } from "./moves";
import { Others } from "./others";
import {
  checkBystanders,
  checkSecrets,
  checkSuccess,
  checkUpdate,
  rule,
  timedOut,
  type Update,
  Violation,
} from "./promise";
import { QuorumWatch } from "./quorum";
import { viewOf } from "./reading";
import { Recovery } from "./recovery";
import { PRIVATE_KEY, type Subject } from "./subjects";
import type { Venue } from "./venue";
import { Writes } from "./writes";

type Up = Omit<Extract<Command, { move: "up" }>, "move">;

const planOf = (preview: Result, { resources }: Report) =>
  preview.errors() ||
  JSON.stringify(resources.map(({ action, fields, notes }) => [action, fields.map(({ path }) => path), notes]));

export class Play {
  /** What happened, in words. */
  readonly trace: string[] = [];
  /** A word for each move that was made, and for each way in which a command ended. */
  readonly tally: string[] = [];
  private readonly subject: Subject;
  private readonly memory: Memory;
  private readonly others: Others;
  private readonly quorum = new QuorumWatch();
  private readonly first: Draft;
  private draft: Draft;
  private objects: any[] = [];
  private renames = 0;
  private hasWaited = false;
  /** What each update that succeeded has left, the latest first. */
  private readonly exports: { draft: Draft; objects: any[]; text: string; load(): Promise<void> }[] = [];

  constructor(
    private readonly venue: Venue,
    private readonly history: History,
  ) {
    this.subject = subjectOf(history.type);
    this.memory = new Memory(this.subject);
    this.others = new Others(venue, this.subject);
    const values = {
      ...this.subject.base,
      ...Object.fromEntries(history.start.map(({ path, value }) => [path, value])),
    };
    this.first = { resource: "r0", aliases: [], removed: false, values: withId(values, venue.id) };
    this.draft = this.first;
    venue.onPod(this.quorum.notice);
  }

  async run() {
    const { type, applied, rounds, ending } = this.history;
    this.trace.push(`declare ${type} ${JSON.stringify(this.first.values)}`);
    await this.others.prepare();
    this.objects = await this.venue.objects();
    if (this.subject.members) this.tally.push(`start from ${this.first.values[this.subject.members] ?? 3}`);
    if (applied) await this.applyFirst();
    for (const { changes, command } of rounds) {
      for (const change of changes) await this.change(change);
      await this.checkDriftGate();
      await this.command(command);
    }
    if (ending === "none") return;
    if (this.others.faults.size > 0) await this.change({ move: "lift" });
    const canRecover = ending === "up" && !this.lacksMember(this.name);
    await this.recover(canRecover ? this.draft : { ...this.draft, removed: true });
  }

  private async recover(draft: Draft): Promise<void> {
    const { venue, memory } = this;
    const recovery = new Recovery(this.subject, draft, [memory.applied ?? this.first, ...memory.tried]);
    this.trace.push("recover:");
    for (;;) {
      const { draft, replace } = recovery;
      const result = await this.update(draft, { refresh: true, replace }, draft.removed ? "destroy" : "up");
      if (result.ok) return;
      const step = recovery.follow(result.errors(), this.objects);
      // Undoing a rename leads back to an etcd that only a destroy has to work on.
      if (!step && !draft.removed && this.lacksMember(objectNameOf(draft)))
        return this.recover({ ...draft, removed: true });
      if (!step) throw new Violation("a failure is no trap", `no step is left after: ${result.errors()}`);
      this.note(`recovery: ${step.name}`, `${step.name} ${step.detail ?? ""}`);
      if (step.startsOver) await this.update({ ...draft, removed: true }, {}, "destroy");
      if (!step.deletes) continue;
      const before = this.objects;
      for (const { kind, metadata } of step.deletes)
        await venue.world.kube.delete(kind, metadata.name, metadata.namespace);
      this.objects = await venue.settle();
      memory.noteDrift("mending", objectNameOf(draft), before, this.objects);
      venue.disks?.checkOthers();
    }
  }

  /** Under an operator nothing repairs a member that has lost its volume, so only a destroy has to work then. */
  private lacksMember(name: string) {
    return !this.subject.managesMembers && this.memory.of(name).lost === "some";
  }

  private get name() {
    return objectNameOf(this.draft);
  }

  private note(word: string, line = word) {
    this.tally.push(word);
    this.trace.push(line);
  }

  /** Histories that start with nothing check a first create, so this one goes without its previews. */
  private async applyFirst() {
    const { draft, objects: before } = this;
    const program = programOf(this.subject, draft, this.venue.timeouts.long);
    const { result } = await this.execute((options) => this.venue.stack.up(program, options));
    this.trace.push("up → the first program is applied");
    rule("the first program can be applied", [!result.ok && result.errors()]);
    this.objects = await this.venue.settle();
    const update = { draft, action: "create", result, before, after: this.objects } as Update;
    this.memory.noteUpdate(update);
    this.venue.safeguards?.noteFirst(draft, this.memory);
    this.venue.safeguards?.files.check();
    this.venue.disks?.note(update, this.memory);
    await this.exportState(draft);
  }

  private async exportState(draft: Draft) {
    const { venue, history, objects } = this;
    const isNeeded = history.rounds.some(({ changes }) => changes.some(({ move }) => move === "import"));
    const load = isNeeded ? await venue.exportState() : undefined;
    this.exports.unshift({ draft, objects, text: venue.stack.stateText(), load });
  }

  /** Runs the nightly check wherever somebody or time has changed something that the state does not know. */
  private async checkDriftGate() {
    const { venue, memory } = this;
    const { applied } = memory;
    if (!venue.driftGate || !applied || !venue.stack.state(applied.resource)) return;
    const { lost, hasData } = memory.of(objectNameOf(applied));
    const isGone = lost === "all" && hasData;
    // A refresh or a failed update takes drift into the state, and from then on a preview shows it.
    const isAsApplied = this.exports.some(({ draft, text }) => draft === applied && text === venue.stack.stateText());
    if (!isGone && !(isAsApplied && (memory.isStale || this.hasWaited))) return;
    this.hasWaited = false;
    const code = await venue.run(new Writes(), (options) => venue.driftGate({ ...options, mayFail: true }));
    this.note(`drift check exits ${code}`);
    if (code === 3) return;
    rule("the drift check sees it", [isGone && `the data is gone, and it exits ${code}`]);
    const { preview, report } = await this.preview(applied, venue.timeouts.long, { refresh: true });
    // A killed update may have changed nothing on a class but the mark that lists the declared keys.
    const isOnlyMark =
      isClass(this.history.type) &&
      report.status !== "failed" &&
      report.resources.every(({ action, fields, notes }) => action === "update" && fields.length + notes.length === 0);
    rule("the drift check sees it", [
      report.status !== "no-changes" &&
        !isOnlyMark &&
        `it exits ${code}, and an update has this to do: ${planOf(preview, report)}`,
    ]);
  }

  private async change(change: Change) {
    const { draft, memory, others, venue, objects } = this;
    switch (change.move) {
      case "edit":
        this.draft = withValues(draft, withId({ [change.path]: change.value }, venue.id));
        return this.note(
          change.path === "metadata.name" ? "rename the object" : "edit",
          `set ${change.path} to ${JSON.stringify(this.draft.values[change.path])}`,
        );
      case "undo":
        this.draft = memory.applied ?? this.first;
        return this.note("undo");
      case "rename":
        this.draft = renamed(draft, `r${++this.renames}`, change.with);
        return this.note(
          `rename with ${change.with}`,
          `rename the resource to ${this.draft.resource} with ${change.with}`,
        );
      case "remove":
        this.draft = { ...draft, removed: !draft.removed };
        return this.note(draft.removed ? "declare it again" : "remove");
      case "drift": {
        const name = objectNameOf(memory.applied ?? draft);
        if (!(await others.drift(change.what, change.which, name, objects))) return;
        this.objects = await venue.settle();
        memory.noteDrift(change.what, name, objects, this.objects);
        this.note(`drift: ${change.what}`, `drift: ${change.what} (${change.which})`);
        venue.disks?.checkOthers();
        break;
      }
      case "import": {
        const exported = this.exports[Math.min(change.back, this.exports.length - 1)];
        if (!exported || exported.text === venue.stack.stateText()) return;
        await exported.load();
        memory.noteImport(exported.draft, exported.objects, objects);
        const { resource, values } = exported.draft;
        return this.note("import a stale state", `import the state of ${resource} ${JSON.stringify(values)}`);
      }
      case "fault":
        await others.begin(change.what, objects);
        this.quorum.hasAlarm = others.faults.has("alarm");
        this.objects = await venue.settle();
        // It is the one fault that changes how the resource's own objects look.
        if (change.what === "alarm") memory.noteDrift("alarm", this.name, objects, this.objects);
        return this.note(`fault: ${change.what}`);
      case "snapshot":
        return this.runBackup("a snapshot by hand", change.job);
      case "wait":
        if (change.until === "schedule") return this.runBackup("wait for the schedule");
        if (!venue.safeguards?.age()) return;
        this.hasWaited = true;
        this.objects = await venue.objects();
        this.note("wait for the renewal");
        // The schedule has not stood still for that year.
        return this.runBackup("wait for the schedule");
      case "lift":
        if (others.faults.size === 0) return;
        await others.lift(objects);
        this.quorum.hasAlarm = false;
        this.objects = await venue.settle();
        return this.note("lift the faults");
    }
  }

  private async runBackup(word: string, byHand?: string) {
    const { venue, memory } = this;
    const { applied, isDisturbed, tried } = memory;
    const isWell = !!applied && applied.values.waitForReady !== false && !isDisturbed && tried.length === 0;
    const name = objectNameOf(applied ?? this.draft);
    this.trace.push([word, byHand].filter(Boolean).join(", named "));
    const words = venue.safeguards?.fire(name, memory, isWell && this.others.faults.size === 0, byHand);
    this.objects = await venue.objects();
    if (!words) return void this.trace.pop();
    this.hasWaited = true;
    this.tally.push(word, ...words);
  }

  private async command(command: Command) {
    const { venue, memory, draft, subject } = this;
    if (command.move === "up") return void (await this.update(draft, command));
    if (command.move === "destroy") return void (await this.update({ ...draft, removed: true }, command, "destroy"));
    const before = this.objects;
    if (command.move === "refresh") {
      const { result, writes } = await this.execute((options) => venue.stack.refresh(options));
      this.note("refresh", `refresh → ${JSON.stringify(result.drift)}`);
      rule("a refresh only reads", [!result.ok && result.errors(), writes[0]]);
      memory.isStale = false;
      return;
    }
    // Both try to get at objects that the stack has made and marked.
    if (!memory.applied || memory.isDisturbed || memory.tried.length > 0) return;
    if (command.move === "namesake") {
      const namesake = venue.namesake();
      const program = programOf(subject, withValues(memory.applied, { adopt: null }), venue.timeouts.short);
      const { result, writes } = await this.execute((options) => namesake.up(program, options));
      this.note("namesake", "up by a stack of the same name in another backend");
      rule("a namesake is refused", [result.ok && "its up succeeded", writes[0]]);
    } else if (venue.wrongCluster) {
      const { result } = await this.execute((options) => venue.stack.destroy({ ...options, env: venue.wrongCluster }));
      this.note("wrong cluster", "destroy in another cluster with the same CA");
      rule("another cluster is refused", [result.ok && "the destroy succeeded"]);
    }
    this.objects = await venue.objects();
    checkBystanders(before, this.objects);
  }

  private async execute(command: (options: RunOptions) => Promise<Result>, kill?: Kill) {
    const writes = new Writes(kill);
    const result = await this.venue.run(writes, (options) => command({ ...options, mayFail: true }));
    // Pulumi's SDK logs every resource's outputs at the debug level, which the provider never uses.
    const messages = result.messages.flatMap(({ severity, text }) => (severity === "debug" ? [] : text)).join("\n");
    return { result, messages, writes: writes.seen, wasKilled: writes.hasStruck };
  }

  private async preview(draft: Draft, timeout: string, given: RunOptions) {
    const program = programOf(this.subject, draft, timeout);
    // Without the flag, the engine does not print the deletes that an earlier replace has left pending.
    const flags = ["--show-replacement-steps"];
    const { result, messages, writes } = await this.execute((options) =>
      this.venue.stack.preview(program, { ...options, ...given, flags }),
    );
    const report = buildReport(parsePreview(result.stdout), { failures: [] });
    rule("a preview only reads", writes);
    return {
      preview: result,
      report,
      shown: { "the report": JSON.stringify(report), "a message of the preview": messages },
    };
  }

  private async update(draft: Draft, { refresh = false, replace, continueOnError, kill }: Up, verb = "up") {
    const { venue, subject, memory, objects: before } = this;
    const { stack } = venue;
    const forced = !!replace && !draft.removed && !!stack.state(draft.resource);
    const flags = continueOnError ? ["--continue-on-error"] : [];
    const given = { refresh, replace: forced ? [draft.resource] : undefined };
    const nameInState = [draft.resource, ...draft.aliases]
      .map((name) => stack.state(name)?.id.split("/").at(-1))
      .find(Boolean);
    const isBroken = !draft.removed && breakingPaths(subject, draft).length > 0;
    const mayTimeOut = isBroken || this.others.faults.size > 0 || this.lacksMember(objectNameOf(draft));
    const timeout = mayTimeOut ? venue.timeouts.short : venue.timeouts.long;

    const line = [verb, refresh && "--refresh", forced && "--replace", ...flags].filter(Boolean).join(" ");
    this.trace.push(line);
    const { preview, report, shown } = await this.preview(draft, timeout, given);
    const program = programOf(subject, draft, timeout);
    const claimsOf = (objects: any[]) => viewOf(subject, objectNameOf(draft), objects).claims;
    const etcdsBefore = venue.etcds?.on(claimsOf(before)) ?? [];
    const inside = venue.safeguards?.look(draft, before);
    if (subject.managesMembers) {
      const { pods } = viewOf(subject, objectNameOf(draft), before);
      this.quorum.staying = pods.slice(0, draft.values.replicas ?? 3).map(({ metadata }) => metadata.name);
    }
    this.quorum.take();
    venue.etcds?.takeLostQuorums();
    const { result, messages, writes, wasKilled } = await this.execute(
      (options) =>
        verb === "up" ? stack.up(program, { ...options, ...given, flags }) : stack.destroy({ ...options, refresh }),
      kill,
    );
    const after = writes.length > 0 ? await venue.settle() : await venue.objects();
    this.objects = after;

    const outcome = result.ok ? "succeeded" : wasKilled ? "killed" : timedOut(result) ? "timed out" : "refused";
    this.tally.push(
      `${verb} ${outcome}`,
      ...(forced ? ["--replace"] : []),
      ...(report.labels.includes("data-loss") ? ["reported data loss"] : []),
    );
    const plan = preview.ok
      ? `plans ${JSON.stringify(preview.changes)}${report.labels.includes("data-loss") ? " with data loss" : ""}`
      : "preview fails";
    const how = wasKilled
      ? ` ${kill?.lands ? "after" : "before"} write ${writes.length}, ${writes.at(-1)}`
      : result.ok
        ? ""
        : `: ${result.errors().replace(/\s*\n\s*/g, " ")}`;
    this.trace[this.trace.length - 1] = `${line} → ${plan}; ${outcome}${how}`;

    const action = preview.changes[draft.resource];
    const update: Update = {
      draft,
      refresh,
      forced,
      nameInState,
      preview,
      report,
      action: draft.removed ? undefined : action,
      result,
      wasKilled,
      writes,
      hasWritten: writes.length > (wasKilled && !kill.lands ? 1 : 0),
      mayTimeOut,
      before,
      after,
      quorumBreaches: this.quorum.take(),
      lostQuorums: venue.etcds?.takeLostQuorums() ?? [],
      losesEtcd: etcdsBefore.some((etcd) => !venue.etcds?.on(claimsOf(after)).includes(etcd)),
      inside,
    };
    checkSecrets({ ...shown, "a message": messages, "the state": stack.stateText() });
    rule("secrets stay secret", [
      PRIVATE_KEY.test(JSON.stringify(stack.state(draft.resource) ?? "")) &&
        "the state's secret part has a private key",
    ]);
    checkUpdate(update, memory);
    this.tally.push(...(venue.disks?.check(update, memory) ?? []));
    this.tally.push(...(venue.safeguards?.check(update, memory) ?? []));
    // Two other rules forbid this delete: the program has withdrawn its consent, or nothing shows that the new etcd serves.
    // Without `--replace`, such a rename is refused.
    const isWithheld = forced && (!deletesVolumes(draft) || draft.values.waitForReady === false);
    const doomed = new Set(
      ["one", "two"]
        .map((suffix) => `${venue.id}-${suffix}`)
        .filter((name) => memory.of(name).mustDelete && !memory.isDisturbed && !isWithheld),
    );
    memory.noteUpdate(update);
    venue.disks?.note(update, memory);
    if (!result.ok) return result;
    if (!draft.removed && !memory.isStale) await this.exportState(draft);
    checkSuccess(subject, update, memory, (name) => doomed.has(name ?? ""));
    if (!draft.removed && !memory.isStale)
      rule("the live objects equal the program", venue.safeguards?.differences(draft, after) ?? []);
    if (!draft.removed) await this.checkEmptyPlan(update);
    return result;
  }

  private async checkEmptyPlan({ draft, report, refresh: wasRefreshed }: Update) {
    for (const refresh of [false, true]) {
      if (refresh === wasRefreshed && report.status === "no-changes") continue;
      // An update that had nothing to do has not seen drift or what a kill left.
      if (refresh && this.memory.isStale) continue;
      const { preview, report: next, shown } = await this.preview(draft, this.venue.timeouts.long, { refresh });
      checkSecrets(shown);
      rule("then the plan is empty", [
        next.status !== "no-changes" && `${refresh ? "with" : "without"} a refresh: ${planOf(preview, next)}`,
        next.drift.length > 0 && `the drift check would fail: ${JSON.stringify(next.drift)}`,
      ]);
    }
  }
}
