import { type Clock, systemClock } from "../../provider/util/clock";

const LONGEST_MS = 1000;

/**
 * The real `sleep` for one run, but at least twice as long as the work since the last one took. A dozen providers that poll
 * closely would take the processors from the very pods that they wait for.
 */
export function yieldingSleep(): Clock["sleep"] {
  let awakeSince = Date.now();
  return async (milliseconds) => {
    await systemClock.sleep(Math.max(milliseconds, Math.min(2 * (Date.now() - awakeSince), LONGEST_MS)));
    awakeSince = Date.now();
  };
}
