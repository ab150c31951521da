import * as pulumi from "@pulumi/pulumi";
import { isInlineKubeconfig } from "../../core/cluster-choice";
import { filterEntries, isObject, keysOf, UNKNOWN } from "../../util/json";
import { childPath } from "../../util/path";
import { holdsSecret } from "./sdk";

const LONGEST_PATH = 1024;

export async function secretPaths(value: unknown, path = ""): Promise<string[]> {
  if (pulumi.Output.isInstance(value) || value instanceof Promise || Array.isArray(value)) {
    return (await holdsSecret(value)) ? [path] : [];
  }
  if (!isObject(value)) return [];
  return (await Promise.all(keysOf(value).map((key) => secretPaths(value[key], childPath(path, key))))).flat();
}

/**
 * The secrets in arguments that had none before a transform. On its way through the engine a secret spreads to the
 * whole argument, which must not count as a new one. Nor does `cluster`, which this package makes secret itself.
 */
export function addedSecretPaths(props: pulumi.Inputs, known: readonly string[] = []): Promise<string[]> {
  const skipped = ["cluster", ...known.map((path) => path.replace(/[.[].*/s, ""))];
  return secretPaths(filterEntries(props, (key) => !skipped.includes(key)));
}

/** Whether a `cluster` argument could hold a kubeconfig itself, and not just the path of one. */
export function holdsCredentials(cluster: unknown): boolean {
  if (!isObject(cluster)) return Boolean(cluster) && cluster !== UNKNOWN;
  return isInlineKubeconfig(cluster.kubeconfig) || String(cluster.kubeconfig).length > LONGEST_PATH;
}
