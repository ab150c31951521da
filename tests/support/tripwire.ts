// Kills a provider that runs in the test's own process. From then on it gets no answer, and its pauses never end.
import type { Request, Response } from "../../provider/kube/transport";
import type { Platform } from "../../provider/pulumi/host/session";
import { type Relay, through } from "./relay";

export const KILLED = "The provider was killed.";

/** On the model, an endless loop would never let a timer stop it. */
const MAX_REQUESTS = 20_000;

/** Says at which request the provider dies. */
interface Trigger {
  /** The request is then never sent. */
  before?(request: Request): boolean;
  /** The answer is then lost. A request that has failed has none. */
  after?(request: Request, response?: Response): boolean;
}

const never = () => new Promise<never>(() => {});

/** It serves one run of a `Driver`, which takes it as the option `tripwire`. */
export class Tripwire {
  private isDead = false;
  private requests = 0;
  private reject: (error: Error) => void;
  readonly killed = new Promise<never>((_resolve, reject) => {
    this.reject = reject;
  });

  constructor(private readonly trigger: Trigger) {
    this.killed.catch(() => {});
  }

  guard({ clock, connect }: Platform): Platform {
    return {
      clock: { now: () => clock.now(), sleep: (milliseconds) => (this.isDead ? never() : clock.sleep(milliseconds)) },
      connect: async (choice, env) => through(await connect(choice, env), this.relay),
    };
  }

  kill(reason = KILLED) {
    this.isDead = true;
    this.reject(new Error(reason));
  }

  private readonly relay: Relay = async (request, send) => {
    if (++this.requests > MAX_REQUESTS) this.kill("The provider is in an endless loop.");
    if (!this.isDead && this.trigger.before?.(request)) this.kill();
    if (this.isDead) return never();
    const sent = send();
    const response = await sent.catch(() => undefined);
    if (!this.isDead && this.trigger.after?.(request, response)) this.kill();
    return this.isDead ? never() : (response ?? sent);
  };
}
