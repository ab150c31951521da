// The one loop behind create, update and delete. Each round starts from the live objects, so a run that follows a
// killed one needs no path of its own.

import { labelOf } from "../../core/common-fields";
import { messageOf, Refusal } from "../../core/fault";
import { type Deletion, passGate } from "../../core/gate";
import type { KubeObject } from "../../core/objects";
import { tokenOn } from "../../core/ownership";
import type { Next, Write } from "../../core/step";
import { ApiError, isConflict, PodUnreachable } from "../../kube/errors";
import { perform, takesVolume } from "../../kube/perform";
import { pauseMs } from "../../kube/retry";
import type { Operation } from "./operation";
import { afterWrite, logFindings, reviewNow, submit } from "./review";

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;
const POST_PAUSE_MS = 250;
const RETREAT_MS = 90_000;
const MAX_CONFLICTS = 6;
/** A write that is needed this often is being undone by somebody. */
const MAX_REPEATS = 4;
const KEEPS_WRITING = "Something else keeps writing to it. Run again once that stops.";

export class Loop {
  /** Whether the operation has started on objects that carry its token, so that state has to record a failure. */
  hasTakenOver = false;
  private readonly repeats = new Map<string, number>();
  private conflicts = 0;
  private deletes: readonly Deletion[] = [];
  /** What the plan has last said to wait for, and since when. */
  private waiting?: { on: string; since: number };
  /** The UID of the primary object that the operation has deleted without its pods, in order to create it again. */
  private orphaning?: string;

  constructor(private readonly operation: Operation) {}

  /** Ends when the plan has nothing left to do. `operation.live` then holds the last observation. */
  async run(): Promise<void> {
    const { operation } = this;
    const plan = await reviewNow(operation);
    this.deletes = plan.deletes ?? [];
    this.hasTakenOver = operation.goal.intent === "update";
    try {
      while (await this.advance(operation.definition.next(operation.goal, operation.live, plan))) await this.observe();
    } catch (error) {
      const stuck = await this.retreat();
      const cleanUpError = await this.cleanUp().catch(messageOf);
      const more = [stuck, this.explainMissingPrimary(cleanUpError || undefined)].filter(Boolean);
      throw more.length > 0 ? new Refusal([messageOf(error), ...more].join("\n")) : error;
    }
  }

  /** It has time of its own, because the failure may be a timeout. Gives the reason if it leaves work undone. */
  private async retreat(): Promise<string | undefined> {
    const { operation } = this;
    const step = (): Next | undefined => operation.definition.retreat?.(operation.goal, operation.live);
    if (!operation.definition.retreat) return undefined;
    operation.deadline = operation.clock.now() + RETREAT_MS;
    this.repeats.clear();
    this.conflicts = 0;
    try {
      do await this.observe();
      while (await this.advance(step() ?? { action: "done" }));
      return undefined;
    } catch (error) {
      return (
        step() &&
        `Going back failed too, so pods may be unable to start until the same command has run again: ${messageOf(error)}`
      );
    }
  }

  private async observe(): Promise<void> {
    const { definition, cluster, goal } = this.operation;
    const live = await definition.observe(cluster, goal);
    this.operation.live = live;
    this.hasTakenOver ||= definition.objects(live).some((object) => tokenOn(object) === goal.owner.token);
  }

  /** Takes one step, and says whether there may be more. */
  private async advance(next: Next): Promise<boolean> {
    const { goal, log } = this.operation;
    const figures = next.action === "wait" && next.figures ? `, ${next.figures}` : "";
    if (next.status) log.progress(`${goal.label}: ${next.status}${figures}`);
    if (await this.pause(next)) return true;
    if (next.action === "fail") throw new Refusal(next.reason);
    if (next.action === "write") await this.write(next.write, next.status);
    if (next.action !== "done") return true;
    for (const write of next.removes ?? []) await this.send(write);
    logFindings(log, next.findings ?? []);
    return false;
  }

  /** Every write of an operation goes through here. */
  private async send(write: Write): Promise<KubeObject | undefined> {
    const { api } = this.operation;
    await passGate(this.deletes, write, (live) => takesVolume(api, live));
    return perform(api, write);
  }

  /** Sleeps if the step is a wait or is still on hold, and says whether it did. */
  private async pause(next: Next): Promise<boolean> {
    const { clock, deadline } = this.operation;
    const on = next.action === "wait" ? next.status : next.hold?.state;
    if (on === undefined) {
      this.waiting = undefined;
      return false;
    }
    const now = clock.now();
    if (this.waiting?.on !== on) this.waiting = { on, since: now };
    const waited = now - this.waiting.since;
    if (next.hold && (waited >= next.hold.milliseconds || (next.action === "done" && now >= deadline))) return false;
    const patience = next.action === "wait" ? (next.patienceMs ?? Infinity) : Infinity;
    if (now >= deadline || waited > patience) throw await this.timeout(next.status ?? on);
    // Short waits are polled closely.
    const pause = next.hold ? next.hold.milliseconds - waited : FIRST_PAUSE_MS + waited / 8;
    await clock.sleep(Math.min(pause, LONGEST_PAUSE_MS, deadline - now));
    return true;
  }

  private async write(write: Write, status?: string): Promise<void> {
    const { operation } = this;
    const { clock, definition, log } = operation;
    const { metadata } = write.verb === "create" ? write.object : write.live;
    const label = labelOf(write.type, metadata);
    const content = ["patch" in write && write.patch, "body" in write && write.body];
    const key = JSON.stringify([write.verb, write.follows ?? label, content]);
    if ((this.repeats.get(key) ?? 0) >= (write.follows ? MAX_CONFLICTS : MAX_REPEATS)) {
      if (write.follows) throw new Refusal(`${write.follows} does not hold still. ${KEEPS_WRITING}`);
      throw new Refusal(`${label} was written, but something keeps undoing that. Find what it is, then run again.`);
    }
    operation.noteWrite(write.type, metadata.name);
    try {
      const stored = await submit(operation, write, () => this.send(write));
      if (write.verb === "delete" && write.orphan && write.type === definition.primaryType)
        this.orphaning = metadata.uid;
      operation.goal = afterWrite(operation.goal, write, stored);
      this.hasTakenOver ||= operation.goal.written !== undefined;
      const changed = write.isPrimary && definition.explainAdmission?.(operation.goal, operation.live);
      if (changed) log.warn(changed);
      const repeats = (this.repeats.get(key) ?? 0) + 1;
      // A change inside a pod or to the primary object is progress, after which the same writes may be needed again.
      if (write.verb === "post" || write.verb === "tell" || write.isPrimary) this.repeats.clear();
      this.repeats.set(key, repeats);
      this.conflicts = 0;
    } catch (error) {
      if (write.once) operation.goal = afterWrite(operation.goal, write, undefined);
      if (write.once && error instanceof Refusal) return;
      if (error instanceof PodUnreachable) {
        if (clock.now() >= operation.deadline) throw await this.timeout(`${status} (${error.message})`);
        return clock.sleep(POST_PAUSE_MS);
      }
      if (!isConflict(error)) throw error;
      if (this.conflicts === MAX_CONFLICTS) {
        throw new ApiError(`${messageOf(error)} ${KEEPS_WRITING}`, 409);
      }
      await clock.sleep(pauseMs(this.conflicts++) / 4);
    }
  }

  private async timeout(status: string): Promise<Refusal> {
    const { definition, cluster, goal, live } = this.operation;
    if (goal.intent === "delete") {
      return new Refusal(
        `${goal.label} was not deleted in time: ${status}. Run again once that is resolved, or raise customTimeouts.`,
      );
    }
    const causes = (await definition.explainWait?.(cluster, goal, live)) ?? [];
    return new Refusal(
      [
        `${goal.label} was not ready in time: ${status}.`,
        ...causes.map((cause) => `  - ${cause}`),
        "It stays in the stack. Fix the cause or raise customTimeouts, and `pulumi up` goes on from here.",
      ].join("\n"),
    );
  }

  /** Says so if the failure has come between deleting the primary object and creating it again. */
  private explainMissingPrimary(cleanUpError: string | undefined): string | undefined {
    const { definition, goal, live } = this.operation;
    const primary = definition.primary(live);
    const pendingCreate = definition
      .cleanUp?.(goal, live)
      .find(({ verb, isPrimary }) => verb === "create" && isPrimary);
    // The last reading may be from before the delete.
    const isDeleted = this.orphaning !== undefined && (!primary || primary.metadata.uid === this.orphaning);
    if (!pendingCreate && (!isDeleted || goal.intent === "delete")) return undefined;
    return [
      `The ${labelOf(definition.primaryType, goal.target)} is ${primary ? "being deleted" : "missing"}, because it was to be created again. Its pods keep running, but nothing replaces one that stops.`,
      cleanUpError && `Putting it back failed: ${cleanUpError}`,
      "Fix the cause and run the same command again, which puts it back.",
      pendingCreate?.advice,
    ]
      .filter(Boolean)
      .join("\n");
  }

  /** Looks once more, so that state records what the failure has left. */
  private async cleanUp(): Promise<void> {
    const { definition, goal } = this.operation;
    const remaining = async (): Promise<Write[]> => {
      await this.observe();
      return definition.cleanUp?.(goal, this.operation.live) ?? [];
    };
    // Two writes may go to one object, so each is made from a fresh reading.
    let writes = await remaining();
    for (let left = writes.length; left > 0 && writes[0]; left--) {
      await this.send(writes[0]);
      writes = await remaining();
    }
  }
}
