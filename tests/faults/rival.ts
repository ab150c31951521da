import type { Kube } from "../../dev/kube";
import { ifAbsent, type Seen } from "../support/world";
import type { Trial } from "./scenario";

const LABEL = "example.com/rival";

/** A concurrent writer. It really writes, so the conflicts come from the API server. */
export class Rival {
  private readonly written = new Map<string, { uid: string; value: string; isLate: boolean }>();
  private writes = 0;

  constructor(
    private readonly kube: Kube,
    private readonly trial: Trial,
  ) {}

  /** Whether there is an object to write to before this request. */
  async hasTarget(request: Seen) {
    return Boolean(await this.kube.request("GET", this.targetOf(request)).catch(ifAbsent));
  }

  /** Labels the target, and says whether there was one. */
  async overtake(request: Seen) {
    const target = this.targetOf(request);
    const value = String(++this.writes);
    const patch = { metadata: { labels: { [LABEL]: value } } };
    const object = await this.kube.request<any>("PATCH", target, patch, "application/merge-patch+json").catch(ifAbsent);
    const { uid, deletionTimestamp } = object?.metadata ?? {};
    if (object) this.written.set(target, { uid, value, isLate: Boolean(deletionTimestamp) });
    return Boolean(object);
  }

  async expectNothingLost() {
    for (const [path, { uid, value, isLate }] of this.written) {
      const live = await this.kube.request<any>("GET", path).catch(ifAbsent);
      const isCarried = path === this.trial.path && this.trial.carriesLabels && !(isLate && this.trial.losesLateLabels);
      const mustLast = live?.metadata.uid === uid || isCarried;
      if (mustLast) expect({ path, label: live?.metadata.labels?.[LABEL] }).toEqual({ path, label: value });
    }
  }

  /** The object that the request is about to change, or else the main one. */
  private targetOf({ method, path }: Seen) {
    return method === "PATCH" || method === "DELETE" ? path.replace(/\/status$/, "") : this.trial.path;
  }
}
