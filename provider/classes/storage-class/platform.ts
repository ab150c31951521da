import type { KubeObject, Metadata } from "../../core/objects";

export interface PlatformHold {
  /** The label or annotation that identifies the platform. People copy these, so it justifies only a warning. */
  sign: string;
  /** What the platform does, as the end of a sentence that starts "the platform". */
  behaviour: string;
}

/** Whether the cluster's platform also manages a class. */
export function platformHold({ metadata }: KubeObject): PlatformHold | undefined {
  const { labels = {}, annotations = {} } = metadata;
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
  const sign = signOfEks(metadata);
  return sign ? { sign, behaviour: "can overwrite or delete it when EKS updates or removes its add-on" } : undefined;
}

function signOfEks({ labels = {}, managedFields }: Metadata): string | undefined {
  if (labels["app.kubernetes.io/managed-by"]?.toString().toLowerCase() === "eks")
    return "app.kubernetes.io/managed-by: EKS";
  if (labels["eks.amazonaws.com/component"] !== undefined) return "eks.amazonaws.com/component";
  const hasWritten = Array.isArray(managedFields) && managedFields.some((entry) => entry?.manager === "eks");
  return hasWritten ? "the field manager eks" : undefined;
}
