// A scenario in one world, set up anew for each case.
import { setImmediate as yieldToSignals } from "node:timers/promises";
import { checkpoint } from "../model/checkpoint";
import { ModelWorld } from "../model/world";
import type { World } from "../support/world";
import type { Scenario, Trial } from "./scenario";
import { server } from "./server-world";

/** The controllers take a step after every tenth request, so they race the provider. */
const LATENCY_MS = 10;

export interface Stage {
  /** How many cases may run side by side. */
  concurrency: number;
  /** Every run makes the same requests, so a case that misses its point is wrong. */
  isExact: boolean;
  use<T>(work: (world: World, trial: Trial) => Promise<T>): Promise<T>;
}

export function onServer(scenario: Scenario, concurrency = 1): Stage {
  return {
    concurrency,
    isExact: false,
    async use(work) {
      const trial = await scenario(server);
      return work(server, trial).finally(() => trial.cleanUp());
    },
  };
}

/** The scenario is set up once, and the model is put back to that moment before each case. */
export async function onModel(scenario: Scenario): Promise<Stage> {
  const world = new ModelWorld({ latencyMs: LATENCY_MS, oversleeps: true });
  world.cluster.server.tracksManagers = true;
  world.cluster.server.create("Namespace", { metadata: { name: "default" } });
  const trial = await scenario(world);
  world.cluster.settle();
  const rewind = checkpoint(world.cluster);
  return {
    concurrency: 1,
    isExact: true,
    async use(work) {
      // The model never waits for anything, so Ctrl-C would not be heard.
      await yieldToSignals();
      rewind();
      const result = await work(world, trial);
      if (trial.keepsQuorum) expect(world.cluster.node.lostQuorums).toEqual([]);
      return result;
    },
  };
}
