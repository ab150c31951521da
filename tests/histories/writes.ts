import type { Request } from "../../provider/kube/transport";
import { isWrite } from "../support/relay";
import { Tripwire } from "../support/tripwire";
import type { Kill } from "./moves";

/** The writes of one command, at one of which the provider may be due to die. */
export class Writes {
  readonly seen: string[] = [];
  hasStruck = false;

  constructor(private readonly kill?: Kill) {}

  /** Whether the request goes through, or else whether the server gets it before the provider dies. */
  verdict(method: string, path: string, writes: boolean) {
    if (this.hasStruck) return "hold";
    if (!writes || path.includes("accessreviews")) return "forward";
    this.seen.push(`${method} ${path.split("?")[0].split("/").slice(-2).join("/")}`);
    if (this.seen.length - 1 !== this.kill?.write) return "forward";
    this.hasStruck = true;
    return this.kill.lands ? "hold-after" : "hold";
  }

  /** Carries the verdicts out on a provider in this process. */
  tripwire() {
    let last: Request | undefined;
    return new Tripwire({
      before: (request) => {
        const verdict = this.verdict(request.method, request.path, isWrite(request));
        if (verdict === "hold-after") last = request;
        return verdict === "hold";
      },
      after: (request) => request === last,
    });
  }
}
