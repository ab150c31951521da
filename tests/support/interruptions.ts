// Updates that end badly at a chosen point, however slow the machine is.
import type { Request } from "../../provider/kube/transport";
import { systemClock } from "../../provider/util/clock";
import { eventually } from "./cluster";
import type { Program, RunOptions } from "./description";
import type { Driver } from "./driver";
import { relayed } from "./platform";
import { isWrite } from "./relay";
import { KILLED, Tripwire } from "./tripwire";

export { isWrite };

const DAY_MS = 24 * 3600_000;

/** An `up` whose time runs out once `isStuck` stops throwing. It gives the errors. */
export async function timeOut(stack: Driver, program: Program, isStuck: () => unknown) {
  let [aheadMs, isDue, hasEnded] = [0, false, false];
  const driver = relayed(stack, {
    aheadMs: () => aheadMs,
    // The clock jumps in a pause, so that the provider's last look at the cluster comes after `isStuck`.
    async sleep(milliseconds) {
      await systemClock.sleep(milliseconds);
      if (isDue) aheadMs = DAY_MS;
    },
  });
  const run = driver.up(program, { mayFail: true }).finally(() => {
    hasEnded = true;
  });
  await eventually(() => hasEnded || isStuck()).finally(() => {
    isDue = true;
  });
  const errors = (await run).errors();
  expect(errors).toMatch("in time");
  await isStuck();
  stack.entries = driver.entries;
  return errors;
}

type Chooser = (write: Request) => boolean;

/** An `up` whose provider dies just after the server has carried out the first write that `isLast` chooses. */
export async function kill(stack: Driver, program: Program, isLast: Chooser, options?: RunOptions) {
  expect((await upUntil(stack, program, isLast, options)).errors()).toMatch(KILLED);
}

/** Kills an `up` after its nth write, and says whether it made that many. If not, it has to succeed. */
export async function killAfter(stack: Driver, program: Program, nth: number, options?: RunOptions) {
  let writes = 0;
  const result = await upUntil(stack, program, () => ++writes === nth, options);
  expect(result.errors()).toMatch(writes < nth ? /^$/ : KILLED);
  return writes === nth;
}

async function upUntil(stack: Driver, program: Program, isLast: Chooser, options?: RunOptions) {
  const tripwire = new Tripwire({
    after: (request, response) => isWrite(request) && response?.status < 300 && isLast(request),
  });
  const driver = relayed(stack, {});
  const result = await driver.up(program, { ...options, tripwire, mayFail: true });
  stack.entries = driver.entries;
  return result;
}

/** Chooses a write by its method, and by the path of the object that it creates, changes or deletes. */
export function writeOf(method: Request["method"], objectPath: string) {
  return (write: Request) => {
    const created = write.method === "POST" ? `/${(write.body as any).metadata.name}` : "";
    return write.method === method && write.path.split("?")[0] + created === objectPath;
  };
}
