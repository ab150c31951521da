import type * as pulumi from "@pulumi/pulumi";
import type { SentContext } from "../context";
import { internalsOf } from "./sdk";

const SECONDS: Record<string, number> = { ns: 1e-9, us: 1e-6, µs: 1e-6, ms: 0.001, s: 1, m: 60, h: 3600 };

type OptionsContext = Pick<SentContext, "retainOnDelete" | "ignoreChanges" | "timeouts" | "replaceWith">;

/** The resource options that the provider has to know. An option that is not set is undefined, however it is spelt. */
export function optionsContext(options: pulumi.CustomResourceOptions): OptionsContext {
  const { retainOnDelete, ignoreChanges, customTimeouts, replaceWith } = options;
  const timeouts = {
    create: seconds(customTimeouts?.create),
    update: seconds(customTimeouts?.update),
    delete: seconds(customTimeouts?.delete),
  };
  return {
    retainOnDelete: retainOnDelete || undefined,
    ignoreChanges: ignoreChanges?.length ? ignoreChanges : undefined,
    timeouts: Object.values(timeouts).some(Boolean) ? timeouts : undefined,
    replaceWith: [replaceWith ?? []].flat().length > 0 || undefined,
  };
}

/** The Kubernetes provider that the options give or inherit. */
export function kubernetesProvider({ provider, parent }: pulumi.ResourceOptions): pulumi.ProviderResource | undefined {
  const isKubernetes = provider && internalsOf(provider).__pulumiType === "pulumi:providers:kubernetes";
  return isKubernetes ? provider : parent?.getProvider("kubernetes:core/v1:Namespace");
}

/** The options as the engine gets them. */
export function engineOptions(options: pulumi.CustomResourceOptions): pulumi.CustomResourceOptions {
  const { provider } = options;
  return {
    ...options,
    // The engine's own import never reaches a dynamic provider, so it has become adoption.
    import: undefined,
    // Deleting first would make the engine delete the dependents too. `create` does the swap instead.
    deleteBeforeReplace: false,
    // The engine would hand the resource to that provider. This way it only reaches the resource's children.
    ...(provider && provider === kubernetesProvider(options) && { provider: undefined, providers: [provider] }),
  };
}

/** Reads a duration such as "1h30m". The engine refuses a malformed one itself. */
function seconds(duration: string | undefined): number | undefined {
  const parts = [...(duration ?? "").matchAll(/([\d.]+)([nuµm]?s|m|h)/g)];
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (SECONDS[unit] ?? 0), 0) || undefined;
}
