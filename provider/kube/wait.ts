import { setTimeout as sleep } from "node:timers/promises";

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;

/** Polls until `done` holds, and says whether it did before the deadline. Short waits are polled closely. */
export async function waitUntil(deadline: number, done: () => Promise<boolean>): Promise<boolean> {
  const start = Date.now();
  while (!(await done())) {
    const now = Date.now();
    if (now >= deadline) return false;
    await sleep(Math.min(FIRST_PAUSE_MS + (now - start) / 8, LONGEST_PAUSE_MS, deadline - now));
  }
  return true;
}
