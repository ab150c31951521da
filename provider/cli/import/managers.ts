import { platformHold } from "../../classes/storage-class/platform";
import type { KubeObject, Metadata } from "../../core/objects";
import { isMark, stackOn } from "../../core/ownership";
import { quoted } from "../../util/wording";

/** For each other tool that manages a class: a sentence that names it, and says how to make it release the class. */
export type Managers = Record<string, string>;

const MANAGED_BY = "app.kubernetes.io/managed-by";
const ALWAYS_NOISE = "kubectl.kubernetes.io/last-applied-configuration";
const TRACKING_PREFIXES: readonly string[] = [
  MANAGED_BY,
  "helm.sh/",
  "meta.helm.sh/",
  "argocd.argoproj.io/",
  "kustomize.toolkit.fluxcd.io/",
  "helm.toolkit.fluxcd.io/",
  "objectset.rio.cattle.io/",
  "components.gke.io/",
  "pulumi.com/",
];

/**
 * Whether a tool wrote this label or annotation to track the object. The provider leaves undeclared keys alone, so
 * leaving one out of the module changes nothing in the cluster. In a hand-written manifest such keys are kept, because
 * the author chose them.
 */
export function isBookkeeping(key: string, fromCluster: boolean): boolean {
  if (key === ALWAYS_NOISE || isMark(key)) return true;
  return fromCluster && TRACKING_PREFIXES.some((prefix) => key.startsWith(prefix));
}

export function managersOf(object: KubeObject): Managers {
  const hold = platformHold(object);
  const stack = stackOn(object);
  const owner = object.metadata.ownerReferences?.[0];
  const advice = {
    platform: hold && `The platform also manages this class (${hold.sign}) and ${hold.behaviour}.`,
    stack: stack && `The stack ${quoted(stack)} manages this class. Any other stack needs adopt: "force" to take it.`,
    ...toolAdvice(object.metadata),
    owner: owner && `The ${owner.kind} ${quoted(owner.name)} owns this class. Deleting it deletes the class.`,
  };
  return Object.fromEntries(Object.entries(advice).flatMap(([tool, text]) => (text ? [[tool, text]] : [])));
}

function toolAdvice({ labels = {}, annotations = {}, managedFields }: Metadata): Record<string, string | false> {
  const wrote = (pattern: RegExp): boolean =>
    Array.isArray(managedFields) && managedFields.some((entry) => pattern.test(entry?.manager ?? ""));
  const as = (noun: string, name: string | undefined): string => (name ? ` (${noun} ${quoted(String(name))})` : "");
  const release = annotations["meta.helm.sh/release-name"];
  const application =
    annotations["argocd.argoproj.io/tracking-id"]?.split(":")[0] ?? labels["argocd.argoproj.io/instance"];
  const kustomization = labels["kustomize.toolkit.fluxcd.io/name"];
  const helmRelease = labels["helm.toolkit.fluxcd.io/name"];
  const keepInHelm =
    "Annotate it helm.sh/resource-policy: keep in the chart and upgrade, then remove it from the chart.";
  return {
    helm:
      (!!release || labels[MANAGED_BY] === "Helm") &&
      `Helm also manages this class${as("release", release)}. ${keepInHelm}`,
    argo:
      (!!application || wrote(/^argocd/)) &&
      `Argo CD also manages this class${as("application", application)}. Annotate it argocd.argoproj.io/sync-options: Prune=false,Delete=false and sync, then remove it from Git.`,
    flux:
      (!!kustomization &&
        `Flux also manages this class${as("Kustomization", kustomization)}. Annotate it kustomize.toolkit.fluxcd.io/prune: disabled and reconcile, then remove it from Git.`) ||
      (!!helmRelease && `Flux also manages this class${as("HelmRelease", helmRelease)}, and may undo edits to it.`),
    terraform:
      wrote(/^(HashiCorp|Terraform|terraform-provider)/) &&
      "Terraform has written this class. Give its state to --file to see how to release it.",
    pulumi:
      (labels[MANAGED_BY] === "pulumi" || wrote(/^pulumi-(kubernetes|resource-kubernetes)/)) &&
      "@pulumi/kubernetes has written this class. Apply retainOnDelete: true to that resource before you remove it.",
  };
}
