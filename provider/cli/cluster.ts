import { Api } from "../kube/api";
import { Connection } from "../kube/connection";
import { NoKubeconfig } from "../kube/errors";
import type { Host } from "./command";

export const CLUSTER_OPTIONS = { kubeconfig: { type: "string" }, context: { type: "string" } } as const;

export const CLUSTER_HELP = `  --kubeconfig PATH      Default: KUBECONFIG, then ~/.kube/config, then in-cluster
  --context NAME         Default: the kubeconfig's current context`;

/** The options of a command that surveys a cluster. */
export const SURVEY_OPTIONS = {
  namespace: { type: "string", short: "n" },
  json: { type: "boolean" },
  ...CLUSTER_OPTIONS,
} as const;

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
}

export async function connect({ kubeconfig, context }: ClusterFlags, host: Host): Promise<Api<Connection>> {
  try {
    return new Api(await Connection.open({ kubeconfig, context }, host.env));
  } catch (error) {
    if (!(error instanceof NoKubeconfig)) throw error;
    throw new NoKubeconfig(error.problem, "Give --kubeconfig, or set KUBECONFIG.");
  }
}
