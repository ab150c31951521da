// A dynamic resource cannot use a Kubernetes provider, so it can end up in another cluster than the objects beside it.

import * as pulumi from "@pulumi/pulumi";
import { type Json, member } from "../../util/json";
import { kubernetesProvider } from "./options";

export function warnOfOtherContext(resource: pulumi.Resource, cluster: unknown, options: pulumi.ResourceOptions): void {
  // The SDK gives a resource an output for each of its inputs, although the provider's class declares none.
  const provider: { urn: unknown; context?: unknown } | undefined = kubernetesProvider(options);
  if (!provider || !cluster) return;
  pulumi.all([provider.context, cluster]).apply(([context, own]) => {
    if (!context || member(own as Json, "context")) return;
    pulumi.log.warn(
      "cluster has no context, so it uses its kubeconfig's current one, and not the context of the Kubernetes provider in its options. Give that as cluster.context.",
      resource,
    );
  });
}
