import type { ProxiedRequest } from "../../dev/proxy";
import { RequestTimeout } from "../../provider/kube/connection";
import type { Relay } from "../support/platform";

const IMPATIENT_MS = 500;

/**
 * Lets the time of a held request run out at once. A short timeout for all requests would also strike those that a
 * busy machine delays.
 */
export class Hang {
  private readonly expiries = new Map<string, () => void>();
  /** Set once the proxy holds every request, so that each can run into its own timer. */
  private isLasting = false;

  readonly relay: Relay = (request, send) => {
    if (this.isLasting) return send(IMPATIENT_MS);
    return new Promise((resolve, reject) => {
      const key = `${request.method} ${request.path.split("?")[0]}`;
      this.expiries.set(key, () => reject(new RequestTimeout("no answer within its time")));
      send().then(resolve, reject);
    });
  };

  expire({ method, path }: ProxiedRequest, isLasting: boolean) {
    this.isLasting = isLasting;
    this.expiries.get(`${method} ${path}`)?.();
  }
}
