import { messageOf } from "../core/fault";
import { type Clock, systemClock } from "../util/clock";
import { RequestTimeout } from "./connection";
import { Unreachable } from "./errors";
import type { Login, Request, Response, Transport } from "./transport";

/** For a cluster that has never answered, where a wrong address is likelier than an outage. */
const MAX_ATTEMPTS = 5;
const MAX_TIMEOUTS = 2;
/** How long an outage may last if there is no deadline, as in a command. */
const MAX_OUTAGE_MS = 120_000;
/** An API server that has just started refuses valid credentials until it has loaded its roles and its token keys. */
const STARTING_MS = 20_000;
const MAX_BACKOFF_MS = 15_000;
const MAX_RETRY_AFTER_MS = 30_000;
/** Requests still get this long once the operation's time is up, so that a timeout can be explained. */
const MIN_REQUEST_MS = 3000;
const PASSING_STATUSES = [429, 500, 502, 503, 504];
const PASSING_ERRORS = ["ECONNRESET", "ECONNREFUSED", "EPIPE", "ETIMEDOUT", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH"];

/** The connections over which the cluster has served a request, so that a later failure is an outage. */
const proven = new WeakSet<Transport>();

/** How long to wait after a failed attempt. */
export function pauseMs(attempt: number, retryAfterSeconds = 0): number {
  const backoff = Math.min(100 * 2 ** attempt, MAX_BACKOFF_MS) * (0.75 + Math.random() / 2);
  return Math.max(backoff, Math.min(1000 * retryAfterSeconds, MAX_RETRY_AFTER_MS));
}

/** What one attempt came to. */
interface Attempt {
  outcome: Response | Error;
  /** Whether it may be a passing fault, and how many such attempts are made if it is no outage. */
  retry?: { attempts: number; mayBeOutage: boolean };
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
  const end = deadline === Infinity ? clock.now() + MAX_OUTAGE_MS : deadline;
  let refused: Login | undefined;
  let startsUntil = -Infinity;
  for (let failures = 1; ; ) {
    const login = connection.login(refused);
    const timeoutMs = Math.min(connection.requestTimeoutMs, Math.max(deadline - clock.now(), MIN_REQUEST_MS));
    const { outcome, retry } = await attempt(connection, request, login, timeoutMs);
    const response = outcome instanceof Error ? undefined : outcome;
    if (response?.status === 401 && !refused) {
      refused = login;
      continue;
    }
    const isOutage = retry?.mayBeOutage && proven.has(connection);
    const isStarting = (response?.status === 401 || response?.status === 403) && clock.now() < startsUntil;
    const delay = pauseMs(failures, response?.retryAfterSeconds);
    const goesOn = isOutage || isStarting || failures < (retry?.attempts ?? 0);
    if (!goesOn || clock.now() + delay >= end) {
      if (!response) throw outcome;
      if (!retry && response.status !== 401) proven.add(connection);
      return response;
    }
    failures++;
    await clock.sleep(delay);
    if (isOutage) startsUntil = clock.now() + STARTING_MS;
  }
}

async function attempt(connection: Transport, request: Request, login: Login, timeoutMs: number): Promise<Attempt> {
  let options: Awaited<Login>;
  try {
    options = await login;
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    return { outcome: error, retry: { attempts: 1, mayBeOutage: true } };
  }
  try {
    const response = await connection.send(request, options, timeoutMs);
    if (!PASSING_STATUSES.includes(response.status)) return { outcome: response };
    // A write also gets a 500 from a server that is well, if an admission webhook is broken.
    const mayBeOutage = response.status !== 500 || request.method === "GET";
    return { outcome: response, retry: { attempts: MAX_ATTEMPTS, mayBeOutage } };
  } catch (error) {
    const code = (error as NodeJS.ErrnoException).code ?? "";
    const outcome = new Unreachable(
      `Cannot reach the cluster at ${connection.address}: ${messageOf(error) || code}. Check the network and the kubeconfig, then try again.`,
    );
    if (error instanceof RequestTimeout) return { outcome, retry: { attempts: MAX_TIMEOUTS, mayBeOutage: true } };
    if (PASSING_ERRORS.includes(code)) return { outcome, retry: { attempts: MAX_ATTEMPTS, mayBeOutage: true } };
    // A name that has resolved before is missing only while its load balancer is being replaced.
    return { outcome, retry: { attempts: 1, mayBeOutage: code === "ENOTFOUND" } };
  }
}
