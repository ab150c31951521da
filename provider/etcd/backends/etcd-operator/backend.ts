import type { Goal } from "../../../core/goal";
import { type Finding, obstacle, refusal, warning } from "../../../core/plan";
import { firstOf, type Next, type Write, wait } from "../../../core/step";
import { ETCD_CLUSTERS, namesOf, type Pod, type SpecObject } from "../../../kube/objects";
import { keysOf, UNKNOWN } from "../../../util/json";
import { count, listed, quoted } from "../../../util/wording";
import { isBound } from "../../../volumes/claims";
import type { Backend, Status, Surroundings } from "../../model/backend";
import { hasJustStarted, type Live, podsOf } from "../../model/live";
import { awaitingOperator, type Operator, requireDefinition, specPatch, writingSpec } from "../custom-resource";
import { CLAIM_PATHS, ETCD_CLUSTER, layoutOf, sharedClaimOf, VOLUME } from "./fields";
import { isOperators, ownStatefulSet, readEtcdCluster, valuesToStore } from "./statefulset";

const operator: Operator = { type: ETCD_CLUSTERS, name: "the etcd-io operator" };

export const etcdOperatorBackend: Backend<SpecObject> = {
  table: ETCD_CLUSTER,
  primaryType: ETCD_CLUSTERS,
  claimPaths: CLAIM_PATHS,
  growsOwnClaims: false,
  runbook:
    'Stop the operator first, or it answers the removal of a member by stopping the last pod. Then remove the member from etcd, add it again, and delete its claim and its pod, as "An EtcdCluster member lost its volume" in docs/troubleshooting.md describes.',
  mendSettings:
    "The operator ignores edits to etcdOptions, so remove the resource from the program, run `pulumi up`, and declare it again with the right ones.",
  layout: layoutOf,
  sharedClaim: sharedClaimOf,
  read: readEtcdCluster,
  drift,
  // No edit of the pods' settings is ever carried out.
  podSettings: () => null,
  conflicts,
  review,
  dryRuns: writes,
  writePrimary: (goal, live) => firstOf(writes(goal, live)),
  status,
  removeRest,
};

function writes(goal: Goal, live: Live<SpecObject>): Write[] {
  return writingSpec(operator, goal, live.primary, valuesToStore(goal, live));
}

function drift(goal: Goal, live: Live<SpecObject>, primary: SpecObject): string[] {
  const edits = keysOf(specPatch(goal, primary, { ...valuesToStore(goal, live), size: primary.spec?.size }));
  return edits.length > 0 ? [`its stored ${listed(edits)} differs from what is declared`] : [];
}

/** Until the garbage collector has taken the StatefulSet, it brings back any pod or claim that is deleted. */
function removeRest(_goal: Goal, { statefulSet }: Live): Next | undefined {
  return statefulSet && isOperators(statefulSet)
    ? wait("waiting for the garbage collector to delete its StatefulSet")
    : undefined;
}

function conflicts({ values }: Goal, all: Live): string[] {
  const spec = ownStatefulSet(all)?.spec;
  if (!spec) return [];
  const storage = (ownClaims: boolean, shared: string | undefined): string =>
    shared ? `the shared claim ${quoted(shared)}` : ownClaims ? "a claim for each member" : "no volume";
  const mounted = spec.template.spec.volumes?.find(({ name }) => name === VOLUME)?.persistentVolumeClaim?.claimName;
  const live = storage(Boolean(spec.volumeClaimTemplates?.length), mounted);
  const wanted = storage(values.storageSpec !== undefined, sharedClaimOf(values));
  return live === wanted ? [] : [`storageSpec asks for ${wanted}, but it runs with ${live}`];
}

function review(goal: Goal, live: Live<SpecObject>, surroundings: Surroundings): Finding[] {
  const { label, values, target } = goal;
  const findings = [...requireDefinition(operator, goal, surroundings), ...refuseOldData(goal, live)];
  const warn = (text: string): void => void findings.push(warning(text));
  if (live.statefulSet && !isOperators(live.statefulSet)) {
    findings.push(
      obstacle(
        `${label} needs the name of the StatefulSet ${quoted(target.name)}, which is somebody else's. Choose another name.`,
      ),
    );
  }
  const shared = sharedClaimOf(values);
  if (shared && !surroundings.sharedClaim) {
    findings.push(obstacle(`${label} needs the claim ${quoted(shared)}, which does not exist. Create it first.`));
  }
  if (shared)
    warn(`${label} uses the claim ${quoted(shared)} as it is. The operator ignores the size and class in storageSpec.`);
  const size = Number(values.size);
  if (size % 2 === 0)
    warn(
      `${label}: ${size} members tolerate ${count(size / 2 - 1, "failure")}, no more than ${size - 1} do. Use an odd size.`,
    );
  return [...findings, ...checkProtection(goal, live)];
}

/** A cluster that exists can change neither setting without losing its data, so it is only reminded of them. */
function checkProtection({ label, values }: Goal, { primary }: Live<SpecObject>): Finding[] {
  const findings: Finding[] = [];
  if (values.storageSpec === undefined && !values.withoutVolumes) {
    const fact = `${label} has no storageSpec, so a member loses its data whenever it restarts.`;
    findings.push((primary ? warning : refusal)(`${fact} Add storageSpec, or accept that with withoutVolumes: true.`));
  }
  if (values.tls !== undefined && values.tls !== UNKNOWN) {
    const fact = `${label} has tls, for which the operator issues certificates, but its members still speak plain HTTP.`;
    findings.push(primary ? warning(fact) : refusal(`${fact} Remove tls, or use EtcdLockserver, which has TLS.`));
  }
  return findings;
}

/** The operator starts from one member and adds the others empty, so it can only use the first claim. */
function refuseOldData({ label }: Goal, live: Live): Finding[] {
  const members = ownStatefulSet(live)?.spec.replicas ?? 0;
  const joining = live.members.slice(Math.max(members, 1)).flatMap(({ claim }) => claim ?? []);
  const stale = namesOf([...joining, ...(members === 0 ? live.surplusClaims : [])].filter(isBound));
  if (stale.length === 0) return [];
  const [cannot, which] =
    members > 0
      ? ["add a member that has a removed member's data", "those claims"]
      : ["restart an etcd of several members from its claims", "all of its claims"];
  return [
    refusal(
      `${label} finds old data in ${listed(stale)}, and the operator cannot ${cannot}. Save what you need, then delete ${which}.`,
    ),
  ];
}

/**
 * The StatefulSet and the pods tell. Released operators write no status, and the one on the main branch lists the
 * members as they were before its last step, so it can show a promoted member as a learner for hours.
 */
function status(goal: Goal, live: Live<SpecObject>): Status {
  const statefulSet = ownStatefulSet(live);
  if (!statefulSet) return awaitingOperator(operator, goal);
  const { replicas } = statefulSet.spec;
  const { size, waitForReady } = goal.values;
  // No edit reaches a pod, so none is ever outdated.
  const outdated: Pod[] = [];
  if (replicas !== size || live.surplusPods.length > 0)
    return { outdated, waitingFor: `the operator to go from ${replicas} to ${size} members` };
  if (waitForReady === false) return { outdated };
  const fresh = podsOf(live).filter((pod) => hasJustStarted(pod, live.at));
  if (fresh.length > 0) return { outdated, waitingFor: `${listed(namesOf(fresh))} to keep running` };
  // The operator looks at a new member at doubling intervals. Until it promotes it, that member turns clients away.
  const learner = live.etcd?.leader && live.etcd.peers?.find(({ isLearner }) => isLearner);
  return learner ? { outdated, waitingFor: `the operator to promote ${learner.name} to a voter` } : { outdated };
}
