import { isObject, type JsonObject } from "./json";

/** The `cluster` argument. What it leaves out comes from the environment. */
export type ClusterChoice = { kubeconfig?: string | JsonObject; context?: string };

/** Whether a kubeconfig is given as text or an object, and not as a path. */
export function isInlineKubeconfig(kubeconfig: unknown): boolean {
  return isObject(kubeconfig) || (typeof kubeconfig === "string" && /\n|^\s*\{|: /.test(kubeconfig));
}
