// One operation, with or without a fault, and what must hold afterwards.
// A client that shares no code with the provider checks the objects, their UIDs, others' labels and a key in etcd.
import { Driver } from "../support/driver";
import { expectEmptyPlan } from "../support/lifecycle";
import { KILLED, Tripwire } from "../support/tripwire";
import type { Judge, Seen, World } from "../support/world";
import type { Fault } from "./faults";
import { describe, type Point, pointNamer } from "./points";
import { Rival } from "./rival";
import type { Trial } from "./scenario";
import type { Stage } from "./stage";

export interface Case {
  point: Point;
  fault: Fault;
  /** Whether the next `up` refreshes first. */
  refresh: boolean;
}

export interface Recording {
  points: Point[];
  /** The different writes that the operation has made, sorted. Those that it makes only if it wins a race are left out. */
  writes: string[];
}

export type Outcome = "succeeded" | "failed clearly" | "killed";

/** The run never came to the case's point, or a concurrent writer found nothing to write to there. */
export class NotInjected extends Error {
  constructor(
    /** The names of the other points that the run passed. */
    readonly passed: string[],
  ) {
    super("The fault was never injected.");
  }
}

/** Runs the operation with each request put to `judge`. Once `isDead` holds, no answer reaches the provider. */
async function runJudged(world: World, trial: Trial, judge: Judge, isDead = () => false) {
  const line = await world.openLine(judge);
  const tripwire = new Tripwire({ after: isDead });
  const { project, entries } = trial.stack;
  const stack = new Driver({ platform: { clock: line.clock, connect: async () => line.transport }, project, entries });
  const result = await stack.up(trial.program, { tripwire, mayFail: true });
  // A failed run may leave reads that are still being retried. They end with its process.
  tripwire.kill();
  await line.close();
  return { result, next: world.stack(stack) };
}

/** Once the main object is deleted, the garbage collector also goes for its pods, and for the claims of an operator's. */
function racesCollector({ method, path }: Seen, trial: Trial) {
  const ownsClaims = !trial.path.includes("/statefulsets/");
  const isOwned = path.includes("/pods/") || (ownsClaims && path.includes("/persistentvolumeclaims/"));
  // An operation that keeps the quorum deletes its StatefulSet without the pods.
  return method === "DELETE" && isOwned && !trial.keepsQuorum;
}

/** Runs the operation undisturbed. */
export function record(stage: Stage): Promise<Recording> {
  return stage.use(async (world, trial) => {
    const [nameOf, rival] = [pointNamer(trial), new Rival(world.kube, trial)];
    const points = new Map<string, Point>();
    const writes = new Set<string>();
    let isDeleted = false;
    const { result } = await runJudged(world, trial, async (request) => {
      const point = { name: nameOf(request), isWrite: request.isWrite, hasTarget: false };
      if (request.isWrite && !(isDeleted && racesCollector(request, trial))) writes.add(describe(request));
      isDeleted ||= request.isWrite && request.method === "DELETE" && request.path === trial.path;
      if (points.has(point.name)) return "forward";
      points.set(point.name, point);
      point.hasTarget = await rival.hasTarget(request);
      return "forward";
    });
    expect(result.errors()).toBe("");
    await trial.verify();
    return { points: [...points.values()], writes: [...writes].sort() };
  });
}

export function inject(stage: Stage, { point, fault, refresh }: Case): Promise<Outcome> {
  return stage.use(async (world, trial) => {
    const [nameOf, rival] = [pointNamer(trial), new Rival(world.kube, trial)];
    const passed: string[] = [];
    let reached = false;
    let injected = false;
    const judge: Judge = async (request) => {
      if (reached) {
        if (fault.rival === "lasting" && request.method !== "GET" && !request.path.includes("/portforward"))
          await rival.overtake(request);
        return fault.afterwards;
      }
      const name = nameOf(request);
      if (name !== point.name) {
        passed.push(name);
        return "forward";
      }
      reached = true;
      injected = !fault.rival || (await rival.overtake(request));
      return fault.verdict;
    };
    const isDead = () => reached && Boolean(fault.kills);

    const { result, next } = await runJudged(world, trial, judge, isDead);
    if (isDead()) expect(result.errors()).toBe(KILLED);
    else if (result.ok) await trial.verify();
    else expect(result.errors()).toMatch(fault.message ?? /^no failure$/);
    if (!injected) throw new NotInjected(passed);

    if (!result.ok) await trial.awaitRest?.();
    const { changes } = await next.up(trial.program, { refresh });
    if (result.ok) expect(changes).toEqual({});
    else await trial.verify();
    await rival.expectNothingLost();
    await expectEmptyPlan(next);
    return isDead() ? "killed" : result.ok ? "succeeded" : "failed clearly";
  });
}
