import { isObject, type JsonObject } from "../util/json";

/** The `cluster` argument. What it leaves out comes from the environment. */
export type ClusterChoice = {
  kubeconfig?: string | JsonObject;
  context?: string;
  /** From the stack's `kubernetes:cluster`: the kubeconfig's cluster entry to use in place of the context's own. */
  cluster?: string;
};

/** Whether a kubeconfig is given as text or an object, and not as a path. */
export function isInlineKubeconfig(kubeconfig: unknown): boolean {
  return isObject(kubeconfig) || (typeof kubeconfig === "string" && /\n|^\s*\{|: /.test(kubeconfig));
}
