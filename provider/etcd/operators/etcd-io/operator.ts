import type { Goal } from "../../../core/goal";
import { namesOf } from "../../../core/objects";
import { type Next, type Write, wait } from "../../../core/step";
import { CLAIMS, ETCD_CLUSTERS, type SpecObject, STATEFUL_SETS } from "../../../kube/objects";
import { keysOf } from "../../../util/json";
import { listed } from "../../../util/wording";
import { hasJustStarted } from "../../client/pod";
import { podsOf, type Status } from "../../shared/live";
import { markingAll } from "../../shared/marks";
import { observeMembers } from "../../shared/observe";
import { deletingAbandonedPods, resizingMembers } from "../../shared/phases";
import { awaitingOperator, specPatch, writingSpec } from "../custom-resource";
import type { Operator } from "../definition";
import { ETCD_IO, sharedClaimOf } from "./fields";
import { conflicts, review } from "./review";
import { isOperators, type LiveCluster, ownStatefulSet, readEtcdCluster, valuesToStore } from "./statefulset";

const NAME = "the etcd-io operator";

export const etcdIo: Operator<LiveCluster> = {
  kind: ETCD_IO,
  name: NAME,
  async observe(cluster, goal) {
    const { api } = cluster;
    const primary = await api.get(ETCD_CLUSTERS, goal.target);
    const statefulSet = await api.get(STATEFUL_SETS, goal.target);
    const name = sharedClaimOf(goal.values);
    const sharedClaim = name === undefined ? undefined : await api.get(CLAIMS, { ...goal.target, name });
    return { ...(await observeMembers(ETCD_IO, cluster, goal, [primary, statefulSet])), statefulSet, sharedClaim };
  },
  read: readEtcdCluster,
  drift,
  // No edit of the pods' settings is ever carried out.
  podSettings: () => null,
  status,
  conflicts,
  plan: (goal, live) => ({ findings: review(goal, live), dryRuns: writes(goal, live), needs: [] }),
  write: (goal, live) => [
    ...markingAll(goal, live),
    ...resizingMembers(goal, live, live.claims),
    ...(goal.written ? [] : writes(goal, live)),
    // Until the operator has scaled down, such a pod may still vote.
    ...(ownStatefulSet(live)?.spec.replicas === goal.values.size ? deletingAbandonedPods(live) : []),
  ],
  awaitRemoval: awaitCollector,
};

function writes(goal: Goal, live: LiveCluster): Write[] {
  return writingSpec(goal, live, valuesToStore(goal, live));
}

function drift(goal: Goal, live: LiveCluster, primary: SpecObject): string[] {
  const edits = keysOf(specPatch(goal, primary, { ...valuesToStore(goal, live), size: primary.spec?.size }));
  return edits.length > 0 ? [`its stored ${listed(edits)} differs from what is declared`] : [];
}

/** Until the garbage collector has taken the StatefulSet, it brings back any pod or claim that is deleted. */
function awaitCollector({ statefulSet }: LiveCluster): Next | undefined {
  return statefulSet && isOperators(statefulSet)
    ? wait("waiting for the garbage collector to delete its StatefulSet")
    : undefined;
}

/**
 * The StatefulSet and the pods tell. Released operators write no status, and the one on the main branch lists the
 * members as they were before its last step, so it can show a promoted member as a learner for hours.
 */
function status(goal: Goal, live: LiveCluster): Status {
  const statefulSet = ownStatefulSet(live);
  if (!statefulSet) return { ...awaitingOperator(NAME, goal), isOrdered: true };
  // No edit reaches a pod, so none is ever outdated.
  return { outdated: [], isOrdered: true, waitingFor: awaitedIn(goal, live, statefulSet.spec.replicas) };
}

function awaitedIn({ values: { size, waitForReady } }: Goal, live: LiveCluster, replicas?: number): string | undefined {
  if (replicas !== size || live.surplusPods.length > 0) return `the operator to go from ${replicas} to ${size} members`;
  if (waitForReady === false) return undefined;
  const fresh = podsOf(live).filter((pod) => hasJustStarted(pod, live.at));
  if (fresh.length > 0) return `${listed(namesOf(fresh))} to keep running`;
  // The operator looks at a new member at doubling intervals. Until it promotes it, that member turns clients away.
  const learner = live.etcd?.leader && live.etcd.peers?.find(({ isLearner }) => isLearner);
  return learner && `the operator to promote ${learner.name} to a voter`;
}
