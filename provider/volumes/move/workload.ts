// The pods that use a claim: whether they may stop, stopping them, and waiting for their successors.

import { controllerOf, isStanding, type KubeObject, named, namesOf } from "../../core/objects";
import { type LabelSelector, selectsLabels } from "../../core/selector";
import { doing, type Next, patching, type Write, wait } from "../../core/step";
import { type Budget, type Claim, PODS, type Pod } from "../../kube/objects";
import { containerStatusesOf, hasEnded, isReady, mounts } from "../../kube/pods";
import { listed, someOf } from "../../util/wording";
import { isBlocking, type Move, type MoveOrder, type Moves } from "./live";
import type { Model } from "./manifests";
import { isHeldByMove, MOVE_FINALIZER } from "./record";

/** How long a pod may outlast its grace period before its node is taken for dead. */
const LATE_STOP_MS = 60_000;
/** What a kubelet needs to kill a container, once its grace period is over. */
const KILLING_MS = 3000;

export function usersOf({ pods }: Moves, claims: readonly KubeObject[]): Pod[] {
  return pods.filter((pod) => !hasEnded(pod) && claims.some((claim) => mounts(pod, claim)));
}

/** The pod that the copy is placed like. */
export function modelFor(moves: Moves, { template }: MoveOrder, claim: Claim): Model | undefined {
  const users = moves.pods.filter((pod) => mounts(pod, claim));
  const placed = users.filter(({ spec }) => spec.nodeName);
  return (
    placed.find(isReady) ??
    placed.find((pod) => !hasEnded(pod)) ??
    placed.find(isHeldByMove) ??
    template ??
    users.find((pod) => !hasEnded(pod))
  );
}

/**
 * The claims in the order in which they move. Those that share a pod move together, so that it stops once. As in a
 * rollout the highest ordinal goes first, but before that goes what no Ready pod depends on.
 */
export function inGroups(moves: Moves, claims: readonly Claim[]): Claim[][] {
  const isServing = (claim: Claim): number => Number(usersOf(moves, [claim]).some(isReady));
  const ordinalOf = ({ metadata }: Claim): number => Number(/\d+$/.exec(metadata.name)?.[0] ?? 0);
  const rest = new Set(claims.toSorted((a, b) => isServing(a) - isServing(b) || ordinalOf(b) - ordinalOf(a)));
  const groups: Claim[][] = [];
  for (const first of rest) {
    const group = new Set([first]);
    for (const member of group) {
      rest.delete(member);
      const users = usersOf(moves, [member]);
      for (const other of rest) if (users.some((pod) => mounts(pod, other))) group.add(other);
    }
    groups.push([...group]);
  }
  return groups;
}

/** Why nothing would start the pod again as it was. */
export function whyUnstoppable(pod: Pod): string | undefined {
  const { kind } = controllerOf(pod) ?? {};
  if (!isStanding(pod) || (kind !== undefined && kind !== "Job" && kind !== "Node")) return undefined;
  return `the pod ${pod.metadata.name} ${kind === "Job" ? "belongs to a Job, which would count its stop as a failure" : "has no controller that would start it again"}`;
}

export function budgetsOf({ budgets }: Moves, pod: Pod): Budget[] {
  return budgets.filter(
    ({ spec }) => spec.selector && selectsLabels(spec.selector as LabelSelector, pod.metadata.labels),
  );
}

function allowsNow({ metadata, spec, status }: Budget, pods: readonly Pod[]): boolean {
  if (!status || (status.observedGeneration ?? 0) < (metadata.generation ?? 0)) return false;
  const hasUnhealthy = pods.some((pod) => pod.status?.phase === "Running" && !isReady(pod));
  const sparesUnhealthy =
    spec.unhealthyPodEvictionPolicy !== "AlwaysAllow" && status.currentHealthy < status.desiredHealthy;
  return status.disruptionsAllowed >= pods.filter(isReady).length && !(hasUnhealthy && sparesUnhealthy);
}

/** A pod that was deleted by force is out of sight, and can go on writing for its grace period. */
function mayHavePredecessor(pod: Pod, now: number): boolean {
  const readySince = pod.status?.conditions?.find(({ type }) => type === "Ready")?.lastTransitionTime;
  // A rollout deletes the old pod once the new one is Ready.
  const since = (isReady(pod) && readySince) || pod.metadata.creationTimestamp;
  return now < Date.parse(since ?? "") + 1000 * (pod.spec.terminationGracePeriodSeconds ?? 0) + KILLING_MS;
}

/** Waits until the claims' pods can stop without costing their workload more than themselves. */
export function awaitTurn(
  moves: Moves,
  { replicas }: MoveOrder,
  claims: readonly Claim[],
  now: number,
): Next | undefined {
  const users = usersOf(moves, claims).filter(isStanding);
  const [unstoppable] = users.flatMap((pod) => whyUnstoppable(pod) ?? []);
  if (unstoppable) return wait(`waiting, because ${unstoppable}`);
  const isSibling = (pod: Pod): boolean =>
    !users.includes(pod) &&
    !hasEnded(pod) &&
    users.some((user) => controllerOf(user)?.name === controllerOf(pod)?.name);
  const others = new Set([...namesOf(moves.pods.filter(isSibling)), ...replicas]);
  const unready = [...others].filter((name) => !named(users, name) && !isReady(named(moves.pods, name)));
  const stopping = someOf(namesOf(users));
  if (users.some(isReady) && unready.length > 0)
    return wait(`waiting for ${someOf(unready)} to be Ready, before ${stopping} stops`);
  const young = users.find((pod) => mayHavePredecessor(pod, now));
  if (young) return wait(`waiting until no pod that ${young.metadata.name} has replaced can still be running`);
  const covered = (budget: Budget): Pod[] => users.filter((pod) => budgetsOf(moves, pod).includes(budget));
  const budget = moves.budgets.find((one) => covered(one).length > 0 && !allowsNow(one, covered(one)));
  return budget && wait(`waiting for the PodDisruptionBudget ${budget.metadata.name} to let ${stopping} stop`);
}

/** The kubelet ends a pod's grace period once its containers are gone. So does a forced delete, before they are. */
function mayWrite(pod: Pod, claim: Claim): boolean {
  const { creationTimestamp = "", deletionGracePeriodSeconds } = pod.metadata;
  if (!pod.spec.nodeName || hasEnded(pod)) return false;
  if (containerStatusesOf(pod).some(({ state }) => state?.running)) return true;
  // A pod that is newer than the fence cannot mount the claim.
  return deletionGracePeriodSeconds !== 0 && creationTimestamp <= (claim.metadata.deletionTimestamp ?? "");
}

/**
 * Stops every pod that can write to the fenced claim. A finalizer keeps each one in view, so that its StatefulSet
 * makes neither a pod nor a claim while the claim's name is free.
 */
export function stopWriters(moves: Moves, claim: Claim): Next | undefined {
  const writers = usersOf(moves, [claim]).filter((pod) => mayWrite(pod, claim));
  if (writers.length === 0) return undefined;
  const status = `stopping ${someOf(namesOf(writers))}`;
  const writes = writers
    .filter((pod) => isStanding(pod) && !whyUnstoppable(pod))
    .flatMap((pod): Write[] => {
      const finalizers = [...(pod.metadata.finalizers ?? []), MOVE_FINALIZER];
      return isHeldByMove(pod)
        ? [{ verb: "evict", type: PODS, live: pod }]
        : patching(PODS, pod, { metadata: { finalizers } });
    });
  const grace = Math.max(...writers.map(({ spec }) => spec.terminationGracePeriodSeconds ?? 0));
  return doing(status, writes) ?? wait(status, 1000 * grace + LATE_STOP_MS);
}

/** Lets go of the pods of these moves, apart from those that a move in `blocking` still keeps from starting. */
export function releasingPods({ pods, open }: Moves, blocking = open.filter(isBlocking)): Write[] {
  const uses = (pod: Pod, among: readonly Move[]): boolean =>
    among.some(({ name }) => mounts(pod, { metadata: { name } }));
  return pods
    .filter((pod) => isHeldByMove(pod) && uses(pod, open) && !uses(pod, blocking))
    .flatMap((pod) => {
      const finalizers = pod.metadata.finalizers?.filter((name) => name !== MOVE_FINALIZER);
      return patching(PODS, pod, { metadata: { finalizers } });
    });
}

/** The pods that have yet to be Ready on the claim, and whether there is any that could be. */
export function awaitSuccessors(moves: Moves, { replicas }: MoveOrder, claim: Claim): Next | "none" | undefined {
  const { name } = claim.metadata;
  const successors = namesOf(usersOf(moves, [claim]).filter(isStanding));
  const wanted = new Set([...successors, ...replicas.filter((pod) => name.endsWith(`-${pod}`))]);
  const unready = [...wanted].filter((pod) => !isReady(named(moves.pods, pod)));
  if (wanted.size === 0) return "none";
  return unready.length > 0 ? wait(`waiting for ${listed(unready)} to be Ready on ${name}`) : undefined;
}
