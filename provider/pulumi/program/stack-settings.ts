// What the stack's configuration means for a resource.

import * as pulumi from "@pulumi/pulumi";
import { member, UNKNOWN } from "../../util/json";
import type { SentContext } from "../context";
import type { ClusterArgs } from "./args";
import { asProviderSees } from "./sdk";
import { holdsCredentials } from "./secrets";

interface Naming {
  mode?: string;
  pattern?: string;
}

interface Autonaming extends Naming {
  providers?: Record<string, (Naming & { resources?: Record<string, Naming> }) | undefined>;
}

const RANDOM_PART = /\$\{((hex|alphanum|string|num)\(\d+\)|uuid)\}/;

function setting(key: string): string | undefined {
  return pulumi.runtime.getConfig(key) || undefined;
}

export function stackName(): string {
  return `${organization()}/${pulumi.getProject()}/${pulumi.getStack()}`;
}

/** Under `setMocks`, as in users' unit tests, there is usually none, and asking for it throws. */
function organization(): string {
  try {
    return pulumi.getOrganization();
  } catch {
    return "organization";
  }
}

/** The `cluster` argument with the stack's kubeconfig and context filled in, and secret if it holds credentials. */
export function clusterInput(given: pulumi.Input<ClusterArgs> | undefined): pulumi.Input<unknown> {
  const kubeconfig = pulumi.runtime.getConfig("kubernetes:kubeconfig");
  const context = pulumi.runtime.getConfig("kubernetes:context");
  if (!given && !kubeconfig && !context) return undefined;
  return pulumi.output(given).apply((own: ClusterArgs | undefined) => {
    // The stack's context belongs to the stack's kubeconfig.
    const isComplete = (own && typeof own !== "object") || own?.kubeconfig || own?.kubeconfig === "";
    const cluster = isComplete ? own : { ...own, kubeconfig, context: own?.context || context };
    return holdsCredentials(cluster) ? pulumi.secret(cluster) : cluster;
  });
}

export function stackNamespace(): string | undefined {
  return setting("kubernetes:namespace");
}

export async function stackDefaults(given: pulumi.Input<ClusterArgs> | undefined): Promise<SentContext["defaults"]> {
  const defaults = { namespace: stackNamespace(), cluster: await stackCluster(given) };
  return defaults.namespace || defaults.cluster ? defaults : undefined;
}

/** Like the stack's context, it gives way to a resource's own kubeconfig or context. */
async function stackCluster(given: pulumi.Input<ClusterArgs> | undefined): Promise<string | undefined> {
  const cluster = setting("kubernetes:cluster");
  if (!cluster) return undefined;
  const own = await asProviderSees(given);
  const choices = [member(own, "kubeconfig"), member(own, "context")];
  if ([own, ...choices].includes(UNKNOWN)) return UNKNOWN;
  return choices.some(Boolean) ? undefined : cluster;
}

/** The engine deletes first whenever `pulumi:autonaming` gives a type names without a random part. */
export function autonamingDeletesFirst(type: string): string | undefined {
  const stack = JSON.parse(setting("pulumi:autonaming") ?? "null") as Autonaming | null;
  const provider = stack?.providers?.["pulumi-nodejs"];
  const own = provider?.resources?.[type];
  const naming = [own, provider, stack].find((level) => (level?.mode ?? level?.pattern) !== undefined);
  if (!naming || naming.mode === "default" || RANDOM_PART.test(naming.pattern ?? "")) return undefined;
  const wayOut =
    naming === own
      ? `Remove the entry for ${type} from that setting.`
      : "Exempt dynamic resources, whose names it does not affect: `pulumi config set --path pulumi:autonaming.providers.pulumi-nodejs.mode default`.";
  return `The cause is the stack's pulumi:autonaming setting. ${wayOut}`;
}
