// One operation through the proxy, with or without a fault, and what must hold afterwards.
import { FaultProxy } from "../../dev/proxy";
import { eventually, sandbox } from "../support/cluster";
import { Driver, type Entry } from "../support/driver";
import { expectEmptyPlan } from "../support/lifecycle";
import type { Fault } from "./faults";
import { type Point, pointNamer } from "./points";
import { Rival } from "./rival";
import type { Trial } from "./scenario";

export interface Case {
  point: Point;
  fault: Fault;
  /** Whether the next `up` refreshes first. */
  refresh: boolean;
}

/** How many requests a run makes depends on the controllers' pace, so one may never come to its point. */
export type Outcome = "succeeded" | "failed clearly" | "killed" | "not reached";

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
  return withTrial(prepare, async ({ stack, program, verify }, proxy) => {
    await stack.up(program, { env: { KUBECONFIG: proxy.kubeconfig } });
    await verify();
    return [...new Map(proxy.requests.map(pointNamer()).map((point) => [point.name, point])).values()];
  });
}

export function inject(prepare: () => Promise<Trial>, { point, fault, refresh }: Case): Promise<Outcome> {
  return withTrial(prepare, async (trial, proxy) => {
    const { stack, program } = trial;
    const nameOf = pointNamer();
    const rival = new Rival(trial);
    let reached = false;
    let kill: (state: Entry[]) => void;
    const killed = new Promise<Entry[]>((resolve) => {
      kill = resolve;
    });
    proxy.intercept = async (request) => {
      if (reached) {
        if (fault.rival === "lasting" && request.method !== "GET") await rival.overtake(request);
        return fault.afterwards;
      }
      if (nameOf(request).name !== point.name) return "forward";
      reached = true;
      if (fault.rival) await rival.overtake(request);
      if (fault.kills) {
        const state = structuredClone(stack.entries);
        void eventually(() => expect(fault.verdict === "drop" || request.status).toBeTruthy()).then(() => kill(state));
      }
      return fault.verdict;
    };

    const run = stack.up(program, { env: { KUBECONFIG: proxy.kubeconfig, ...fault.env }, mayFail: true });
    try {
      await Promise.race([run, killed]);
      const wasKilled = reached && fault.kills;
      const next = new Driver({ project: stack.project, entries: wasKilled ? await killed : stack.entries });
      const result = wasKilled ? undefined : await run;
      if (result?.ok) await trial.verify();
      else if (result) expect(result.errors()).toMatch(fault.message ?? /^no failure$/);

      const { changes } = await next.up(program, { refresh });
      if (result?.ok) expect(changes).toEqual({});
      else await trial.verify();
      await rival.expectNothingLost();
      await expectEmptyPlan(next);
      if (!reached) return "not reached";
      if (!result) return "killed";
      return result.ok ? "succeeded" : "failed clearly";
    } finally {
      // A killed run goes on in this process, cut off by the proxy, until it gives up.
      await run;
    }
  });
}
