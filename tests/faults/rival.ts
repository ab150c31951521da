import { ignoreStatus } from "../../dev/kube";
import type { ProxiedRequest } from "../../dev/proxy";
import { kube } from "../support/cluster";
import type { Trial } from "./scenario";

const LABEL = "example.com/rival";

/** A concurrent writer. It really writes, so the conflicts come from the API server. */
export class Rival {
  private readonly written = new Map<string, { uid: string; value: string }>();
  private writes = 0;

  constructor(private readonly trial: Trial) {}

  /** Whether there is an object to write to before this request. */
  async hasTarget(request: ProxiedRequest) {
    return Boolean(await kube.request("GET", this.targetOf(request)).catch(ignoreStatus(404)));
  }

  /** Labels the target, and says whether there was one. */
  async overtake(request: ProxiedRequest) {
    const target = this.targetOf(request);
    const value = String(++this.writes);
    const patch = { metadata: { labels: { [LABEL]: value } } };
    const object = await kube
      .request<any>("PATCH", target, patch, "application/merge-patch+json")
      .catch(ignoreStatus(404));
    if (object) this.written.set(target, { uid: object.metadata.uid, value });
    return Boolean(object);
  }

  async expectNothingLost() {
    for (const [path, { uid, value }] of this.written) {
      const live = await kube.request<any>("GET", path).catch(ignoreStatus(404));
      const mustLast = live?.metadata.uid === uid || (path === this.trial.path && this.trial.carriesLabels);
      if (mustLast) expect({ path, label: live?.metadata.labels?.[LABEL] }).toEqual({ path, label: value });
    }
  }

  /** The object that the request is about to change, or else the main one. */
  private targetOf({ method, path }: ProxiedRequest) {
    return method === "PATCH" || method === "DELETE" ? path : this.trial.path;
  }
}
