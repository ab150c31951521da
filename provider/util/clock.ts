import { setTimeout as sleep } from "node:timers/promises";

/** Everything that waits takes a clock, so that a test can let minutes pass at once. */
export interface Clock {
  /** In epoch milliseconds. */
  now(): number;
  sleep(milliseconds: number): Promise<void>;
}

export const systemClock: Clock = { now: Date.now, sleep: (milliseconds) => sleep(milliseconds) };
