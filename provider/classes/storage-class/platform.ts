import type { StringMap } from "../../util/json";

interface Labelled {
  metadata: { labels?: StringMap; annotations?: StringMap };
}

export interface PlatformHold {
  /** The label or annotation that gives it away. People copy these, so it justifies a warning and no more. */
  sign: string;
  /** What the platform does, as the end of a sentence that starts "the platform". */
  behaviour: string;
}

/** Whether the cluster's platform also manages a class. */
export function platformHold({ metadata: { labels = {}, annotations = {} } }: Labelled): PlatformHold | undefined {
  const mode = labels["addonmanager.kubernetes.io/mode"];
  const reverts = "reverts edits to it, so they will not last";
  if (mode === "Reconcile") return { sign: "addonmanager.kubernetes.io/mode: Reconcile", behaviour: reverts };
  if (mode === "EnsureExists") {
    return { sign: "addonmanager.kubernetes.io/mode: EnsureExists", behaviour: "creates it again when it is deleted" };
  }
  if (labels["kubernetes.io/cluster-service"] === "true") {
    return { sign: "kubernetes.io/cluster-service: true", behaviour: reverts };
  }
  if (annotations["objectset.rio.cattle.io/owner-gvk"]?.startsWith("k3s.cattle.io/")) {
    return {
      sign: "objectset.rio.cattle.io/owner-gvk",
      behaviour: "applies it again at each start, so edits will not last",
    };
  }
  return undefined;
}
