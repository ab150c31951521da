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
  const chart = annotations["meta.helm.sh/release-name"];
  const application =
    annotations["argocd.argoproj.io/tracking-id"]?.split(":")[0] ?? labels["argocd.argoproj.io/instance"];
  const kustomization = labels["kustomize.toolkit.fluxcd.io/name"];
  const helmRelease = labels["helm.toolkit.fluxcd.io/name"];
  // A tool leaves its marks on a class that it has released, so the class does not show whether the last step is done.
  const release = (tool: string, which: string, isKept: boolean, annotate: string, source: string): string =>
    isKept
      ? `${tool} has managed this class${which}, and will not delete it. Remove it from ${source}, if it is still there.`
      : `${tool} also manages this class${which}. Annotate it ${annotate}, then remove it from ${source}.`;
  const syncOptions = String(annotations["argocd.argoproj.io/sync-options"]).split(/\s*,\s*/);
  const pruning = "kustomize.toolkit.fluxcd.io/prune";
  return {
    helm:
      (!!chart || labels[MANAGED_BY] === "Helm") &&
      release(
        "Helm",
        as("release", chart),
        annotations["helm.sh/resource-policy"] === "keep",
        "helm.sh/resource-policy: keep in the chart and upgrade",
        "the chart",
      ),
    argo:
      (!!application || wrote(/^argocd/)) &&
      release(
        "Argo CD",
        as("application", application),
        syncOptions.includes("Prune=false") && syncOptions.includes("Delete=false"),
        "argocd.argoproj.io/sync-options: Prune=false,Delete=false and sync",
        "Git",
      ),
    flux:
      (!!kustomization &&
        release(
          "Flux",
          as("Kustomization", kustomization),
          (annotations[pruning] ?? labels[pruning]) === "disabled",
          `${pruning}: disabled and reconcile`,
          "Git",
        )) ||
      (!!helmRelease && `Flux also manages this class${as("HelmRelease", helmRelease)}, and may undo edits to it.`),
    terraform:
      wrote(/^(HashiCorp|Terraform|terraform-provider)/) &&
      "Terraform has written this class. Give its state to --file to see how to release it.",
    pulumi:
      (labels[MANAGED_BY] === "pulumi" || wrote(/^pulumi-(kubernetes|resource-kubernetes)/)) &&
      "@pulumi/kubernetes has written this class. Apply retainOnDelete: true to that resource before you remove it.",
  };
}
