// The real cluster and the real clock, with a way for a test to step in between them and the provider.
import { Connection } from "../../provider/kube/connection";
import type { Request, Response } from "../../provider/kube/transport";
import type { Platform } from "../../provider/pulumi/host/session";
import { systemClock } from "../../provider/util/clock";
import { sandbox } from "./cluster";
import { Driver } from "./driver";
import { asRequest } from "./pod-request";

/** Gets each request, and the function that really sends it. */
export type Relay = (request: Request, send: (timeoutMs?: number) => Promise<Response>) => Promise<Response>;

/** A driver with a copy of the stack's state, whose requests pass through `relay` and whose clock is ahead by `aheadMs`. */
export function relayed(stack: Driver, { relay, aheadMs = () => 0 }: { relay?: Relay; aheadMs?: () => number }) {
  const platform: Platform = {
    clock: { ...systemClock, now: () => Date.now() + aheadMs() },
    async connect(choice, env) {
      const connection = await Connection.open(choice, env);
      const send = connection.send.bind(connection);
      if (relay)
        connection.send = (request, login, usualMs) =>
          relay(request, (timeoutMs = usualMs) => send(request, login, timeoutMs));
      const post = connection.postToPod.bind(connection);
      if (relay) {
        connection.postToPod = (request) =>
          relay(asRequest(request), async () => ({ ...(await post(request)), warnings: [] }));
      }
      return connection;
    },
  };
  return new Driver({ sandbox, platform, project: stack.project, env: stack.env, entries: stack.entries });
}
