// Under `setMocks` no provider runs, so the part of `check` that needs no cluster is done here.

import * as pulumi from "@pulumi/pulumi";
import { describeFault } from "../../core/fault";
import { derivedOutputs, type FieldTable, isSent, nameHolderOf, withDerived } from "../../core/field";
import { normalise } from "../../core/normalise";
import { filterEntries, isObject, type JsonObject } from "../../util/json";
import { getAt, setAt } from "../../util/path";
import { asProviderSees, holdsSecret } from "./sdk";
import { stackNamespace } from "./stack-settings";

const faults = new WeakMap<pulumi.Resource, Promise<string[]>>();

/**
 * For unit tests under `pulumi.runtime.setMocks`: what a preview would refuse in a resource's arguments and options,
 * as far as that needs no cluster.
 *
 * @example
 * expect(await faultsOf(new StorageClass("fast", { provisioner: "ebs.csi.aws.com" }))).toEqual([]);
 */
export function faultsOf(resource: pulumi.Resource): Promise<string[]> {
  const message = "faultsOf needs a resource of pulumi-kube-storage that was made after pulumi.runtime.setMocks.";
  return faults.get(resource) ?? Promise.reject(new Error(message));
}

/** The inputs as `check` would return them. A mock that echoes its inputs then gives the outputs that a preview knows. */
export function checkedInputs(
  table: FieldTable,
  resource: pulumi.Resource,
  inputs: pulumi.Inputs,
  optionFaults: readonly string[],
): pulumi.Inputs {
  const checked = check(table, inputs);
  const found = checked.then((result) => [...optionFaults, ...result.faults]);
  faults.set(resource, found);
  // An input that fails is reported by the registration, so nobody has to ask for the faults.
  found.catch(() => undefined);
  const canonical = async (key: string): Promise<unknown> => {
    const value = (await checked).values[key];
    return value !== undefined && (await holdsSecret(inputs[key])) ? pulumi.secret(value) : value;
  };
  return Object.fromEntries(Object.keys(inputs).map((key) => [key, canonical(key)]));
}

async function check(table: FieldTable, inputs: pulumi.Inputs): Promise<{ values: JsonObject; faults: string[] }> {
  const given = filterEntries(inputs, (key) => !derivedOutputs(table).includes(key));
  const args = (await asProviderSees(given)) as JsonObject;
  // A mock has no kubeconfig, and so no context to take a namespace from.
  const holder = nameHolderOf(table);
  const naming = args[holder];
  const isNamespaced = table.fields.some((field) => field.path === `${holder}.namespace` && isSent(field));
  if (isNamespaced && isObject(naming)) naming.namespace ||= stackNamespace() ?? "default";
  for (const { path, kept } of table.fields) setAt(args, path, getAt(args, path) ?? kept?.initial([], args));
  const name = getAt(args, `${holder}.name`);
  const { values, faults: found } = normalise(table, args);
  if (found.length > 0) return { values: { ...args, name }, faults: found.map(describeFault) };
  return { values: withDerived(table, values), faults: [] };
}
