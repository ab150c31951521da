import { setTimeout as sleep } from "node:timers/promises";

/** Everything that waits takes a clock, so that a test can let minutes pass at once. */
export interface Clock {
  /** In epoch milliseconds. */
  now(): number;
  sleep(milliseconds: number): Promise<void>;
}

export const systemClock: Clock = { now: Date.now, sleep };

/** The timer also keeps the process alive for as long as the wait lasts. */
export function withTimeout<T>(
  answer: Promise<T>,
  timeoutMs: number,
  failure = (): Error => new Error(`no answer within ${timeoutMs / 1000} s`),
): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(failure()), timeoutMs);
    void answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
