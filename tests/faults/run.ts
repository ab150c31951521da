// One operation through the proxy, with or without a fault, and what must hold afterwards.
import { FaultProxy } from "../../dev/proxy";
import { eventually, sandbox } from "../support/cluster";
import { Driver, type Entry } from "../support/driver";
import { expectEmptyPlan } from "../support/lifecycle";
import { relayed } from "../support/platform";
import type { Fault } from "./faults";
import { Hang } from "./hang";
import { type Point, pointNamer } from "./points";
import { Rival } from "./rival";
import type { Trial } from "./scenario";

export interface Case {
  point: Point;
  fault: Fault;
  /** Whether the next `up` refreshes first. */
  refresh: boolean;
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

async function withTrial<T>(prepare: () => Promise<Trial>, use: (trial: Trial, proxy: FaultProxy) => Promise<T>) {
  const trial = await prepare();
  const proxy = await FaultProxy.start(sandbox);
  try {
    return await use(trial, proxy);
  } finally {
    await proxy.stop();
    await trial.cleanUp();
  }
}

/** Runs the operation undisturbed, and gives the points that it passed. */
export function record(prepare: () => Promise<Trial>): Promise<Point[]> {
  return withTrial(prepare, async (trial, proxy) => {
    const [nameOf, rival] = [pointNamer(), new Rival(trial)];
    const points = new Map<string, Point>();
    proxy.intercept = async (request) => {
      const point = { name: nameOf(request), isWrite: request.isWrite, hasTarget: false };
      if (points.has(point.name)) return "forward";
      points.set(point.name, point);
      point.hasTarget = await rival.hasTarget(request);
      return "forward";
    };
    await trial.stack.up(trial.program, { env: { KUBECONFIG: proxy.kubeconfig } });
    await trial.verify();
    return [...points.values()];
  });
}

export function inject(prepare: () => Promise<Trial>, { point, fault, refresh }: Case): Promise<Outcome> {
  return withTrial(prepare, async (trial, proxy) => {
    const { program } = trial;
    const [nameOf, rival, hang] = [pointNamer(), new Rival(trial), new Hang()];
    const stack = relayed(trial.stack, { relay: hang.relay });
    const passed: string[] = [];
    let reached = false;
    let injected = false;
    let kill: (state: Entry[]) => void;
    const killed = new Promise<Entry[]>((resolve) => {
      kill = resolve;
    });
    proxy.intercept = async (request) => {
      const name = nameOf(request);
      if (name !== point.name) passed.push(name);
      if (reached) {
        if (fault.rival === "lasting" && request.method !== "GET") await rival.overtake(request);
        if (fault.afterwards === "hold") hang.expire(request, true);
        return fault.afterwards;
      }
      if (name !== point.name) return "forward";
      reached = true;
      injected = !fault.rival || (await rival.overtake(request));
      if (fault.verdict === "hold") hang.expire(request, fault.afterwards === "hold");
      if (fault.kills) {
        const state = structuredClone(stack.entries);
        void eventually(() => expect(fault.verdict === "drop" || request.status).toBeTruthy()).then(() => kill(state));
      }
      return fault.verdict;
    };

    const run = stack.up(program, { env: { KUBECONFIG: proxy.kubeconfig }, mayFail: true });
    try {
      await Promise.race([run, killed]);
      const wasKilled = reached && fault.kills;
      const next = new Driver({ project: stack.project, entries: wasKilled ? await killed : stack.entries });
      const result = wasKilled ? undefined : await run;
      if (result?.ok) await trial.verify();
      else if (result) expect(result.errors()).toMatch(fault.message ?? /^no failure$/);
      if (!injected) throw new NotInjected(passed);

      const { changes } = await next.up(program, { refresh });
      if (result?.ok) expect(changes).toEqual({});
      else await trial.verify();
      await rival.expectNothingLost();
      await expectEmptyPlan(next);
      if (!result) return "killed";
      return result.ok ? "succeeded" : "failed clearly";
    } finally {
      // A killed run goes on in this process, cut off by the proxy, until it gives up.
      await run;
    }
  });
}
