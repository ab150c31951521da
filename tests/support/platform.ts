// The real cluster and the real clock, with a way for a test to step in between them and the provider.
import { Connection } from "../../provider/kube/connection";
import type { Platform } from "../../provider/pulumi/host/session";
import { type Clock, systemClock } from "../../provider/util/clock";
import { sandbox } from "./cluster";
import { Driver } from "./driver";
import { type Relay, through } from "./relay";
import { yieldingSleep } from "./yielding";

export type { Relay };

interface Interference {
  relay?: Relay;
  aheadMs?: () => number;
  sleep?: Clock["sleep"];
}

/** A driver with a copy of the stack's state, whose requests pass through `relay` and whose clock is ahead by `aheadMs`. */
export function relayed(stack: Driver, { relay, aheadMs = () => 0, sleep = yieldingSleep() }: Interference) {
  const platform: Platform = {
    clock: { sleep, now: () => Date.now() + aheadMs() },
    async connect(choice, env) {
      const connection = await Connection.open(choice, env);
      return relay ? through(connection, relay) : connection;
    },
  };
  return new Driver({ sandbox, platform, project: stack.project, env: stack.env, entries: stack.entries });
}

/** A driver for which a minute passes once nothing has happened for a while, as before a restart where etcd cannot be asked. */
export function hurried(stack: Driver) {
  let [aheadMs, idleMs] = [0, 0];
  return relayed(stack, {
    aheadMs: () => aheadMs,
    relay(request, send) {
      if (request.method !== "GET") idleMs = 0;
      return send();
    },
    async sleep(milliseconds) {
      await systemClock.sleep(milliseconds);
      idleMs = milliseconds < 2000 ? 0 : idleMs + milliseconds;
      if (idleMs >= 10_000) [aheadMs, idleMs] = [aheadMs + 60_000, 0];
    },
  });
}
