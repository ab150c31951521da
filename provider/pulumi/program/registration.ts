// The program's side: what a constructor hands to the engine.

import * as pulumi from "@pulumi/pulumi";
import { derivedOutputs, type FieldTable, nameHolderOf, outputNames } from "../../core/field";
import type { Json } from "../../util/json";
import type { SentContext } from "../context";
import { naming } from "./metadata";
import { checkedInputs } from "./mocks";
import { engineOptions, kubernetesProvider, optionsContext } from "./options";
import { warnOfOtherContext } from "./other-context";
import { withOwnOutputs } from "./outputs";
import { joinPeers } from "./peers";
import { afterAllTransformations, isMocked, urnOfResource } from "./sdk";
import { secretPaths } from "./secrets";
import { autonamingDeletesFirst, clusterInput, stackDefaults, stackName } from "./stack-settings";
import { stubFor, TYPE_PREFIX } from "./stub";
import { transformsFollowed, transformsFor } from "./transforms";
import { aliasUrns, formerUrns, urnOf } from "./urns";

type Registration = [type: string, name: string, props: pulumi.Inputs, options: pulumi.CustomResourceOptions];

/** The arguments for `CustomResource`'s constructor. */
export function registration(
  table: FieldTable,
  name: string,
  args: pulumi.Inputs | undefined = {},
  options: pulumi.CustomResourceOptions = {},
): Registration {
  // Transformations see the default name, so that they can build on it.
  const props = { ...args, ...naming(table, args, name, options.import) };
  const last = afterAllTransformations((transformed) => complete(table, transformed));
  const transformations = [last, ...(options.transformations ?? [])];
  return [TYPE_PREFIX + table.type, name, props, { ...options, transformations }];
}

/** Adds all that the provider needs to the arguments and options that the user's transformations have left. */
function complete(
  table: FieldTable,
  transformed: pulumi.ResourceTransformationArgs,
): pulumi.ResourceTransformationResult {
  const { resource, name, props: args } = transformed;
  const options: pulumi.CustomResourceOptions = transformed.opts;
  if (options.id !== undefined) {
    throw new pulumi.RunError(
      `${table.type} "${name}": the id option cannot read a dynamic resource. Use adopt: true.`,
    );
  }
  const inputs = {
    ...Object.fromEntries(outputNames(table).map((output) => [output, undefined])),
    ...args,
    ...naming(table, args, name, options.import),
    // A resource that is named by another's object never owns it, so it has nothing to adopt.
    adopt: options.import && !table.namedBy ? pulumi.output(args.adopt).apply((adopt) => adopt || true) : args.adopt,
    cluster: clusterInput(args.cluster),
  };
  const faults = optionFaults(table, args, options);
  warnOfOtherContext(resource, args.cluster && inputs.cluster, options);
  return {
    props: {
      ...(isMocked() ? checkedInputs(table, resource, inputs, faults) : withOwnOutputs(resource, inputs)),
      __context: contextFor(transformed, faults, joinPeers(table, transformed, { ...inputs, cluster: args.cluster })),
      __provider: stubFor(table.type),
    },
    opts: { ...engineOptions(options), transforms: transformsFor(options) },
  };
}

async function contextFor(
  { type, name, props: args, opts: options }: pulumi.ResourceTransformationArgs,
  faults: string[],
  foresee: () => Json | undefined,
): Promise<SentContext> {
  const settled = {
    stack: stackName(),
    preview: pulumi.runtime.isDryRun(),
    imports: Boolean((options as pulumi.CustomResourceOptions).import) || undefined,
    deletesFirst: autonamingDeletesFirst(type),
    ...optionsContext(options),
    faults,
  };
  const parent = options.parent ?? pulumi.runtime.getStackResource();
  const [secrets, defaults, parentUrn] = await Promise.all([
    secretPaths(args),
    stackDefaults(args.cluster),
    parent && urnOfResource(parent),
  ]);
  const parts = { type, name, parent: parentUrn };
  const urn = urnOf(parts);
  const aliases = await formerUrns(urn, await aliasUrns(options.aliases, parts), options.parent);
  // By now the parents' transforms are registered, and so are those of the stack that came after the constructor.
  await transformsFollowed();
  return {
    ...settled,
    urn,
    defaults,
    secrets: unlessEmpty(secrets),
    aliases: unlessEmpty(aliases),
    foresight: foresee(),
  };
}

function unlessEmpty(list: string[]): string[] | undefined {
  return list.length > 0 ? list : undefined;
}

function optionFaults(table: FieldTable, args: pulumi.Inputs, options: pulumi.CustomResourceOptions): string[] {
  const faults = derivedOutputs(table)
    .filter((key) => args[key] !== undefined)
    .map(
      (key) =>
        `${key}: is an output, not an argument. ${key === "name" ? `Use ${nameHolderOf(table)}.name.` : "Remove it."}`,
    );
  // An output has members of its own, so it counts as a choice.
  const choosesCluster = args.cluster instanceof Promise || Object.values(args.cluster ?? {}).some(Boolean);
  if (!choosesCluster && kubernetesProvider(options)) {
    faults.push(
      "cluster: is required, because the resource options give or inherit a Kubernetes provider, whose credentials a dynamic resource cannot use. Pass the same kubeconfig as cluster: { kubeconfig, context }.",
    );
  }
  return faults;
}
