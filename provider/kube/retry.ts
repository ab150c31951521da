import { messageOf } from "../core/fault";
import { type Clock, systemClock } from "../util/clock";
import { RequestTimeout } from "./connection";
import { Unreachable } from "./errors";
import type { Request, Response, Transport } from "./transport";

const MAX_ATTEMPTS = 5;
const MAX_TIMEOUTS = 2;
const MAX_RETRY_AFTER_MS = 30_000;
/** Requests still get this long once the operation's time is up, so that a timeout can be explained. */
const MIN_REQUEST_MS = 3000;
const PASSING_STATUSES = [429, 500, 502, 503, 504];
const PASSING_ERRORS = ["ECONNRESET", "ECONNREFUSED", "EPIPE", "ETIMEDOUT", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH"];

/** How long to wait after a failed attempt. */
export function pauseMs(attempt: number, retryAfterSeconds = 0): number {
  const backoff = 100 * 2 ** attempt * (0.75 + Math.random() / 2);
  return Math.max(backoff, Math.min(1000 * retryAfterSeconds, MAX_RETRY_AFTER_MS));
}

/**
 * Sends a request until the answer is not a transient failure. Writes are safe to repeat because each one has a
 * precondition: if the first attempt succeeded, the second fails with a conflict.
 */
export async function sendWithRetries(
  connection: Transport,
  request: Request,
  deadline: number,
  clock: Clock = systemClock,
): Promise<Response> {
  let login = connection.login();
  let renewed = false;
  let timeouts = 0;
  for (let attempt = 1; ; attempt++) {
    const options = await login;
    const timeoutMs = Math.min(connection.requestTimeoutMs, Math.max(deadline - clock.now(), MIN_REQUEST_MS));
    const mayRetry = (delay: number): boolean => attempt < MAX_ATTEMPTS && clock.now() + delay < deadline;
    let delay = pauseMs(attempt);
    try {
      const response = await connection.send(request, options, timeoutMs);
      if (response.status === 401 && !renewed) {
        renewed = true;
        login = connection.login(login);
        continue;
      }
      delay = pauseMs(attempt, response.retryAfterSeconds);
      if (!PASSING_STATUSES.includes(response.status) || !mayRetry(delay)) return response;
    } catch (error) {
      const code = (error as NodeJS.ErrnoException).code ?? "";
      const passing = error instanceof RequestTimeout ? ++timeouts < MAX_TIMEOUTS : PASSING_ERRORS.includes(code);
      if (!passing || !mayRetry(delay)) {
        throw new Unreachable(
          `Cannot reach the cluster at ${connection.address}: ${messageOf(error) || code}. Check the network and the kubeconfig, then try again.`,
        );
      }
    }
    await clock.sleep(delay);
  }
}
