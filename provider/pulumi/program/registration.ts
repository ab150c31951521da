// The program's side: what a constructor hands to the engine.

import * as pulumi from "@pulumi/pulumi";
import { isInlineKubeconfig } from "../../core/cluster-choice";
import { derivedOutputs, type FieldTable, topLevelName } from "../../core/field";
import { isObject, keysOf } from "../../util/json";
import { childPath } from "../../util/path";
import type { SentContext } from "../context";
import type { ClusterArgs } from "./args";
import { stubFor, TYPE_PREFIX } from "./stub";

interface CommonArgs {
  metadata?: pulumi.Input<
    { name?: pulumi.Input<string | undefined>; namespace?: pulumi.Input<string | undefined> } | undefined
  >;
  adopt?: pulumi.Input<boolean | string>;
  cluster?: pulumi.Input<ClusterArgs>;
}

type Registration = [type: string, name: string, props: pulumi.Inputs, options: pulumi.CustomResourceOptions];

const KUBERNETES_PROVIDER = "pulumi:providers:kubernetes";
const SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600 };

/** The arguments for `CustomResource`'s constructor. */
export function registration(
  table: FieldTable,
  name: string,
  args: CommonArgs | undefined = {},
  { import: importId, ...options }: pulumi.CustomResourceOptions = {},
): Registration {
  const { type } = table;
  const token = TYPE_PREFIX + type;
  const derivedNames = derivedOutputs(table);
  const argumentNames = table.fields.map(topLevelName);
  if (options.id !== undefined) {
    throw new pulumi.RunError(`${type} "${name}": the id option cannot read a dynamic resource. Use adopt: true.`);
  }
  const imported = importId === undefined ? undefined : importedName(importId);
  const metadata = withName(args.metadata, name, imported);
  const context: { [K in keyof SentContext]: unknown } = {
    urn: urnOf(name, token, options.parent),
    stack: `${organization()}/${pulumi.getProject()}/${pulumi.getStack()}`,
    retainOnDelete: options.retainOnDelete || undefined,
    ignoreChanges: options.ignoreChanges,
    timeouts: options.customTimeouts && {
      create: seconds(options.customTimeouts.create),
      update: seconds(options.customTimeouts.update),
      delete: seconds(options.customTimeouts.delete),
    },
    secrets: secretPaths(args, "").then((paths) => (paths.length > 0 ? paths : undefined)),
    preview: pulumi.runtime.isDryRun(),
    faults: optionFaults(args, options, derivedNames),
  };
  const props = {
    ...Object.fromEntries([...argumentNames, ...derivedNames].map((output) => [output, undefined])),
    ...args,
    metadata,
    // The engine's own import never reaches a dynamic provider, so it becomes adoption.
    adopt: imported ? pulumi.output(args.adopt).apply((adopt) => adopt || true) : args.adopt,
    cluster: clusterInput(args.cluster),
    __context: context,
    __provider: stubFor(type),
  };
  // Deleting first would make the engine delete the dependents too. `create` does the swap instead.
  return [token, name, props, { ...options, deleteBeforeReplace: false }];
}

/** `createUrn` takes several outputs, which are slow to make, for what is plain text without a parent. */
function urnOf(name: string, token: string, parent: pulumi.Resource | undefined): pulumi.Input<string> {
  // As an output, it would make this resource depend on its parent, and so on the parent's other children.
  if (parent) return new Promise((resolve) => pulumi.createUrn(name, token, parent).apply(resolve));
  return `urn:pulumi:${pulumi.getStack()}::${pulumi.getProject()}::${token}::${name}`;
}

/** Under `setMocks`, as in users' unit tests, there is usually none, and asking for it throws. */
function organization(): string {
  try {
    return pulumi.getOrganization();
  } catch {
    return "organization";
  }
}

type Metadata = NonNullable<pulumi.Unwrap<CommonArgs["metadata"]>>;

function importedName(id: string): Metadata {
  const [name = "", namespace] = id.split("/").reverse();
  return namespace === undefined ? { name } : { name, namespace };
}

/** A plain object stays one, so that a secret or unknown label does not spread to the name. */
function withName(given: CommonArgs["metadata"], name: string, imported: Metadata | undefined): unknown {
  return whenResolved(given, (metadata = {}) => {
    if (typeof metadata !== "object") return metadata;
    const part = (key: keyof Metadata, fallback?: string): unknown =>
      whenResolved(metadata?.[key], (value) => {
        const wanted = imported?.[key];
        if (value && wanted && value !== wanted) {
          throw new pulumi.RunError(`"${name}": the import option and metadata.${key} differ. Make them the same.`);
        }
        return value || wanted || fallback;
      });
    return { ...metadata, name: part("name", name), namespace: part("namespace") };
  });
}

function whenResolved<T>(input: pulumi.Input<T>, use: (value: T) => unknown): unknown {
  const isPending = pulumi.Output.isInstance(input) || input instanceof Promise;
  return isPending ? pulumi.output(input).apply((value) => use(value as T)) : use(input as T);
}

function clusterInput(given: CommonArgs["cluster"]): pulumi.Input<unknown> {
  const configured = {
    kubeconfig: pulumi.runtime.getConfig("kubernetes:kubeconfig"),
    context: pulumi.runtime.getConfig("kubernetes:context"),
  };
  if (!given && !configured.kubeconfig && !configured.context) return undefined;
  return pulumi.output(given).apply((resolved: ClusterArgs | undefined) => {
    if (resolved && typeof resolved !== "object") return pulumi.secret(resolved);
    // The stack's context belongs to the stack's kubeconfig.
    const cluster =
      resolved?.kubeconfig || resolved?.kubeconfig === ""
        ? resolved
        : { ...resolved, kubeconfig: configured.kubeconfig, context: resolved?.context || configured.context };
    const isPath = !isInlineKubeconfig(cluster.kubeconfig) && String(cluster.kubeconfig).length <= 1024;
    return isPath ? cluster : pulumi.secret(cluster);
  });
}

async function secretPaths(value: unknown, path: string): Promise<string[]> {
  if (pulumi.Output.isInstance(value) || value instanceof Promise || Array.isArray(value)) {
    return (await pulumi.isSecret(pulumi.output(value))) ? [path] : [];
  }
  if (!isObject(value)) return [];
  return (await Promise.all(keysOf(value).map((key) => secretPaths(value[key], childPath(path, key))))).flat();
}

function optionFaults(
  args: CommonArgs,
  options: pulumi.CustomResourceOptions,
  derivedNames: readonly string[],
): string[] {
  const faults = derivedNames
    .filter((key) => (args as Record<string, unknown>)[key] !== undefined)
    .map((key) => `${key}: is an output, not an argument. ${key === "name" ? "Use metadata.name." : "Remove it."}`);
  const provider = options.provider ?? options.parent?.getProvider("kubernetes:core/v1:Namespace");
  // An output has members of its own, so it counts as a choice.
  const choosesCluster = args.cluster instanceof Promise || Object.values(args.cluster ?? {}).some(Boolean);
  if (!choosesCluster && (provider as { __pulumiType?: string } | undefined)?.__pulumiType === KUBERNETES_PROVIDER) {
    faults.push(
      "cluster: is required, because the resource options give or inherit a Kubernetes provider, whose credentials a dynamic resource cannot use. Pass the same kubeconfig as cluster: { kubeconfig, context }.",
    );
  }
  return faults;
}

/** Reads a duration such as "1h30m". The engine refuses a malformed one itself. */
function seconds(duration: string | undefined): number | undefined {
  const parts = [...(duration ?? "").matchAll(/([\d.]+)(ms|s|m|h)/g)];
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (SECONDS[unit] ?? 0), 0) || undefined;
}
