// The engine checks resources one by one, and a dependent only after its dependency is done. The program has usually
// declared them all by then, so it can tell the provider what is still to come.

import * as pulumi from "@pulumi/pulumi";
import type { FieldTable, Values } from "../../core/field";
import { equal, hasUnknown, type Json, UNKNOWN } from "../../util/json";

export interface Declaration {
  resource: pulumi.Resource;
  name: string;
  table: FieldTable;
  args: Values;
  /** As it was given, since two outputs are known to agree only if they are the same one. */
  cluster: unknown;
}

/** By stack, because the Automation API runs many programs in one process. */
const declarations = new WeakMap<object, Declaration[]>();

/** The resources that the program has declared so far, of the types that look ahead. */
export function declaredSoFar(): Declaration[] {
  const stack = pulumi.runtime.getStackResource();
  if (stack && !declarations.has(stack)) declarations.set(stack, []);
  return (stack && declarations.get(stack)) ?? [];
}

/** Notes a resource, and gives a function that sums up for it what the program has declared by then. */
export function joinPeers(
  table: FieldTable,
  { resource, name }: Pick<Declaration, "resource" | "name">,
  inputs: pulumi.Inputs,
): () => Json | undefined {
  if (!table.foresee) return () => undefined;
  const all = declaredSoFar();
  const own = { resource, name, table, args: plain(inputs) as Values, cluster: inputs.cluster };
  all.push(own);
  const isBeside = ({ args, cluster }: Declaration): boolean =>
    cluster === own.cluster || (!hasUnknown(args.cluster) && equal(args.cluster, own.args.cluster));
  return () => {
    const peers = all.filter((other) => other !== own && other.table === table);
    return table.foresee?.(
      own.args,
      peers.map((peer) => ({ args: peer.args, isInSameCluster: isBeside(peer) })),
    );
  };
}

/** An output counts as unknown. It may be a secret, and may wait for the very resource that asks. */
function plain(value: unknown): Json | undefined {
  if (pulumi.Output.isInstance(value) || value instanceof Promise || pulumi.Resource.isInstance(value)) return UNKNOWN;
  if (Array.isArray(value)) return value.map((item) => plain(item) ?? null);
  if (typeof value !== "object" || value === null) return value as Json | undefined;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, plain(part)]));
}
