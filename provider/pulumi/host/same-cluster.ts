// A resource is only ever touched in the cluster where it was created.

import type { ResourceDefinition } from "../../core/definition";
import type { KubeObject } from "../../core/objects";
import { ifPermitted, Unreachable } from "../../kube/errors";
import { NAMESPACES } from "../../kube/objects";
import { stringsIn } from "../../util/json";
import type { Operation } from "./operation";
import type { Session } from "./session";
import { type ClusterIdentity, resourceLabel, type State } from "./state";

const FORGET_VARIABLE = "KUBE_STORAGE_FORGET_CLUSTER";

/** The credentials lead to another cluster than the one in state. */
class WrongCluster extends Unreachable {}

function systemUidOf({ api, cluster }: Operation): Promise<string | undefined> {
  const read = async (): Promise<string | undefined> =>
    (await ifPermitted(api.get(NAMESPACES, { name: "kube-system" })))?.metadata.uid;
  return cluster.shared("kube-system", read);
}

/** What to store about the cluster. Call it only once that is known to be the resource's own. */
export async function identify(operation: Operation, known?: ClusterIdentity): Promise<ClusterIdentity> {
  const { fingerprints, route } = operation.api.connection;
  const [cluster = ""] = fingerprints;
  return { cluster, route, systemUid: known?.route ? known.systemUid : await systemUidOf(operation) };
}

/**
 * A CA alone proves nothing, since clusters can share one. The best proof is one of the resource's own objects among
 * those `found`, then the UID of `kube-system`, and last the same CA on the same route.
 */
export async function requireSameCluster(
  operation: Operation,
  { applied, identity }: State,
  found: readonly KubeObject[],
): Promise<void> {
  const { connection } = operation.api;
  const uids = [applied.uid, ...stringsIn(applied.facts)];
  if (found.some(({ metadata }) => uids.some((uid) => uid === metadata.uid))) return;
  const systemUid = identity.systemUid && (await systemUidOf(operation));
  const isSame = systemUid
    ? systemUid === identity.systemUid
    : connection.fingerprints.includes(identity.cluster) && (identity.route ?? connection.route) === connection.route;
  if (isSame) return;
  throw new WrongCluster(
    `${operation.goal.label} was created in another cluster than the one at ${connection.address}, so it was not touched. Switch back to its context, or pin it with the cluster argument. ${howToForget(identity.cluster)}`,
  );
}

function howToForget(cluster: string): string {
  return `If that cluster was rebuilt or is gone for good, set ${FORGET_VARIABLE}=${cluster} for one \`pulumi refresh\` or \`pulumi destroy\` to forget its resources.`;
}

/** Runs a refresh or a delete. Gives undefined if the cluster cannot be had and the user has written it off. */
export async function unlessForgotten<T>(
  { table }: ResourceDefinition,
  session: Session,
  { applied, context, identity: { cluster } }: State,
  action: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    if (!session.env[FORGET_VARIABLE]?.split(",").includes(cluster)) {
      throw error instanceof WrongCluster ? error : new Unreachable(`${error.message} ${howToForget(cluster)}`);
    }
    session.logFor(context.urn).warn(`Forgot ${resourceLabel(table, applied.values)} without reaching its cluster.`);
    return undefined;
  }
}
