import { setTimeout as sleep } from "node:timers/promises";
import { ignoreStatus } from "./kube";

const BATCH_MS = 15;
const RETRY_MS = 200;

/** Answers any change with one pass over everything. A pass that finds nothing to do makes no request. */
export class Reconciler {
  private resolve?: () => void;

  readonly wake = (): void => this.resolve?.();

  async run(pass: () => Promise<void>[]): Promise<never> {
    for (;;) {
      const changed = new Promise<void>((resolve) => {
        this.resolve = resolve;
      });
      // NotFound and Conflict mean that the caches are behind; the change that we missed wakes us.
      const results = await Promise.allSettled(pass().map((task) => task.catch(ignoreStatus(404, 409))));
      const errors = results.flatMap((result) => (result.status === "rejected" ? [String(result.reason)] : []));
      for (const error of errors) console.error(error);
      await (errors.length > 0 ? sleep(RETRY_MS) : changed.then(() => sleep(BATCH_MS)));
    }
  }
}
