import type { ObjectName } from "../../core/common-fields";
import { Unreachable } from "../../kube/errors";
import type { KubeObject } from "../../kube/objects";
import type { Kind, Operation } from "../../operation";

const FORGET_VARIABLE = "KUBE_STORAGE_FORGET_CLUSTER";

/** The credentials lead to another cluster than the one in state. */
class WrongCluster extends Unreachable {}

/** The same CA proves that it is the same cluster. Once the CA has been rotated, the resource's own object does. */
export async function requireSameCluster(
  kind: Kind,
  { api, label }: Operation,
  known: { cluster: string; target: ObjectName; proves(object: KubeObject): boolean },
): Promise<void> {
  if (api.connection.fingerprints.includes(known.cluster)) return;
  const object = await api.get(kind.anchor, known.target);
  if (object && known.proves(object)) return;
  throw new WrongCluster(
    `${label} was created in another cluster than the one at ${api.connection.address}, so it was not touched. Switch back to its context, or pin it with the cluster argument. ${wayOut(known.cluster)}`,
  );
}

function wayOut(cluster: string): string {
  return `If that cluster was rebuilt or is gone for good, set ${FORGET_VARIABLE}=${cluster} for one \`pulumi refresh\` or \`pulumi destroy\` to forget its resources.`;
}

/** Runs a refresh or a delete. Gives undefined if the cluster cannot be had and the user has written it off. */
export async function unlessForgotten<T>(
  cluster: string,
  env: NodeJS.ProcessEnv,
  onForget: () => void,
  action: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    if (!env[FORGET_VARIABLE]?.split(",").includes(cluster)) {
      throw error instanceof WrongCluster ? error : new Unreachable(`${error.message} ${wayOut(cluster)}`);
    }
    onForget();
    return undefined;
  }
}
