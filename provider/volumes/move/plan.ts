// Whether claims can be moved safely, and what the user is told of it.

import type { Goal } from "../../core/goal";
import { controllerOf, named, namesOf } from "../../core/objects";
import { RESOURCE_MARK, stackOn } from "../../core/ownership";
import { type Finding, info, type Permission, type Plan, refusal, warning } from "../../core/plan";
import type { DryRun } from "../../core/step";
import { CLAIMS, type Claim, type ClaimSpec, PODS, type Pod, type SpecObject, type Volume } from "../../kube/objects";
import { isReady } from "../../kube/pods";
import { getAt } from "../../util/path";
import { count, listed, quoted, someOf } from "../../util/wording";
import { effectiveSpec, requestOf, sizeOf } from "../claims";
import { KEEPING_DISKS } from "../disks";
import { classFits, podFits, volumeFits } from "../placement";
import { checkAttributesClass, checkProvisioning, classFor } from "../provisioning";
import { CHECKING_QUOTAS, checkQuotas } from "../quota";
import type { Storage } from "../surroundings";
import { fencing, foreignFinalizers } from "./copy";
import { isFenced, type MoveOrder, type Moves, PARTS } from "./live";
import { admitsOnePod, copyPods, successorClaim, targetClaim } from "./manifests";
import { moveIdOf } from "./record";
import { budgetsOf, inGroups, modelFor, usersOf, whyUnstoppable } from "./workload";

/** `disks` holds the volumes of the claims that are due. */
export type MoveSurroundings = Storage & { disks: Volume[] };

export interface MovePlan {
  /** Whether the operation set out to move the claim. */
  moves(claim: Claim): boolean;
  nodeFor(claim: Claim, moves: Moves): string | undefined;
}

export const NOTHING_MOVES: MovePlan = { moves: () => false, nodeFor: () => undefined };

const MOVING: readonly Permission[] = [
  { type: CLAIMS, verbs: ["create", "patch", "delete"] },
  { type: PODS, verbs: ["create", "patch", "delete"] },
  { type: PODS, subresource: "eviction", verbs: ["create"] },
  { type: PODS, subresource: "attach", verbs: ["get", "create"] },
  { type: PODS, subresource: "log", verbs: ["get"] },
  KEEPING_DISKS,
];

type Checked = Required<Pick<Plan, "findings" | "deletes" | "needs" | "dryRuns">> & { move: MovePlan };

export function planMoves(goal: Goal, moves: Moves, order: MoveOrder, storage: MoveSurroundings): Checked {
  const { due } = order;
  const groups = inGroups(moves, due);
  const fenced = moves.open.filter(isFenced);
  const originals = [...due, ...fenced.flatMap(({ record }) => record?.claim ?? [])];
  // A fenced claim may have to go back to its old volume first, and is another object when it then moves.
  const isResumed = ({ metadata }: Claim): boolean => fenced.some(({ name }) => name === metadata.name);
  // Its name may also end up on the verified copy, and have to move on from there.
  const onCopies = fenced.flatMap(({ record }) => (record?.copy ? successorClaim(record.claim, record.copy) : []));
  const ids = [...[...due, ...onCopies].map(moveIdOf), ...moves.open.map(({ id }) => id)];
  const destinationOf = (claim: Claim): ClaimSpec => order.destinationOf(claim) ?? {};
  const nodeFor = (claim: Claim, live: Moves): string | undefined => {
    if (classFor(destinationOf(claim), storage.classes)?.volumeBindingMode === "WaitForFirstConsumer") return undefined;
    return nodesFor(live, order, claim, storage)?.[0]?.metadata.name;
  };
  return {
    findings: [
      ...due.flatMap((claim) => checkClaim(goal, moves, order, claim, storage)),
      ...groups.flatMap((group) => checkPods(goal, moves, order, group)),
      ...checkRoom(goal, moves, order, groups, storage),
      ...explainMoves(goal, moves, order, groups),
    ],
    deletes: [
      ...originals.map((claim) => ({
        name: claim.metadata.name,
        uid: isResumed(claim) ? undefined : claim.metadata.uid,
        withStorage: false,
      })),
      ...ids.flatMap((id) => [
        { name: `${id}-${PARTS.target}`, withStorage: true },
        { name: `${id}-${PARTS.source}`, withStorage: false },
      ]),
    ],
    needs: ids.length > 0 ? [...MOVING, ...(due.length > 0 ? [CHECKING_QUOTAS] : [])] : [],
    dryRuns: due.flatMap((claim) => dryRunsFor(goal, moves, order, claim, storage)),
    move: {
      moves: (claim) =>
        ids.includes(moveIdOf(claim)) &&
        (isResumed(claim) || due.some(({ metadata }) => metadata.uid === claim.metadata.uid)),
      nodeFor,
    },
  };
}

/** The nodes on which both volumes can be mounted. Undefined if that cannot be told. */
function nodesFor(moves: Moves, order: MoveOrder, claim: Claim, storage: MoveSurroundings): SpecObject[] | undefined {
  const model = modelFor(moves, order, claim);
  const disk = named(storage.disks, claim.spec.volumeName);
  const chosen = classFor(order.destinationOf(claim) ?? {}, storage.classes);
  const fitting = storage.nodes?.filter((node) => !model || podFits(model, node));
  return fitting?.length
    ? fitting.filter((node) => (!disk || volumeFits(disk, node)) && (!chosen || classFits(chosen, node)))
    : undefined;
}

function checkClaim(goal: Goal, moves: Moves, order: MoveOrder, claim: Claim, storage: MoveSurroundings): Finding[] {
  const { name } = claim.metadata;
  const destination = order.destinationOf(claim) ?? {};
  const refuse = (why: string): Finding[] => [refusal(`${goal.label} cannot move ${name}: ${why}`)];
  const other = moves.others.get(name);
  if (other) {
    const resource = other.metadata.annotations?.[RESOURCE_MARK];
    return refuse(
      `${resource} of the stack ${quoted(stackOn(other) ?? "")} has begun to move it. Run that stack's update first, with a resource of that name.`,
    );
  }
  if (claim.spec.volumeMode === "Block") return refuse("it is a block volume, which has no files to copy.");
  if (controllerOf(claim)?.kind === PODS.kind)
    return refuse("it goes with its pod, so its data cannot outlive a stop.");
  const finalizers = listed(foreignFinalizers(claim));
  if (finalizers) return refuse(`its finalizer ${finalizers} would keep its name taken. Remove that for this update.`);
  if (admitsOnePod(claim) && requestOf(destination) < requestOf(claim.spec) && usersOf(moves, [claim]).length > 0)
    return refuse(
      "it is ReadWriteOncePod, so nothing can tell whether its data fits while its pod runs. Stop the workload first, or keep the size.",
    );
  if (nodesFor(moves, order, claim, storage)?.length === 0) {
    const node = modelFor(moves, order, claim)?.spec.nodeName;
    return refuse(
      `the allowedTopologies of the StorageClass ${quoted(destination.storageClassName ?? "")} leave out ${node ? `its pod's node, ${node}` : "every node that reaches its volume"}, and the copy needs both volumes on one node. Allow that place in the class.`,
    );
  }
  return [
    ...checkProvisioning(goal, destination, 1, { ...storage, nodes: undefined }),
    ...checkAttributesClass(goal, destination, storage),
    ...warnOfVolumeName(goal, claim),
  ];
}

function warnOfVolumeName({ label }: Goal, { metadata }: Claim): Finding[] {
  const setter = metadata.managedFields?.find(
    ({ manager, fieldsV1 }) => manager !== "kube-controller-manager" && getAt(fieldsV1, "f:spec.f:volumeName"),
  );
  if (!setter) return [];
  return [
    warning(
      `${label}: ${quoted(setter.manager ?? "")} has named the volume of ${metadata.name}. Remove volumeName from what it applies, or its next apply fails.`,
    ),
  ];
}

function checkPods({ label }: Goal, moves: Moves, { replicas }: MoveOrder, group: readonly Claim[]): Finding[] {
  const refuse = (why: string): Finding => refusal(`${label} cannot move ${listed(namesOf(group))}: ${why}`);
  const users = usersOf(moves, group);
  // A StatefulSet that is being made anew takes its pods back before any of them stops.
  const strangers = users.filter(({ metadata }) => !replicas.includes(metadata.name));
  const tooTight = moves.budgets.flatMap((budget) => {
    const covered = users.filter((pod) => isReady(pod) && budgetsOf(moves, pod).includes(budget));
    const { expectedPods = Infinity, desiredHealthy = 0 } = budget.status ?? {};
    if (covered.length === 0 || expectedPods - covered.length >= desiredHealthy) return [];
    return `the PodDisruptionBudget ${budget.metadata.name} never lets ${someOf(namesOf(covered))} stop${covered.length > 1 ? " together" : ""}. Relax it for this update.`;
  });
  const twice = (pod: Pod): string[] =>
    budgetsOf(moves, pod).length > 1
      ? [`Kubernetes cannot evict ${pod.metadata.name}, which has several PodDisruptionBudgets. Keep one.`]
      : [];
  return [
    ...strangers.flatMap((pod) => whyUnstoppable(pod) ?? []).map((why) => `${why}. Run again once that pod is gone.`),
    ...tooTight,
    ...users.flatMap(twice),
  ].map(refuse);
}

/** A quota has to hold the copies of one group beside the claims as they are by then. */
function checkRoom(
  goal: Goal,
  moves: Moves,
  order: MoveOrder,
  groups: readonly Claim[][],
  { quotas }: Storage,
): Finding[] {
  const moved = (claim: Claim): ClaimSpec => order.destinationOf(claim) ?? {};
  const counted = moves.open.flatMap(({ target }) => target?.spec ?? []);
  const peaks = groups.map((group, i) => {
    const earlier = groups.slice(0, i).flat();
    const during = [...earlier.map(moved), ...group.map(moved), ...group.filter(admitsOnePod).map(effectiveSpec)];
    return checkQuotas(goal, [...earlier.map(effectiveSpec), ...counted], during, quotas);
  });
  return peaks.findLast((findings) => findings.length > 0) ?? [];
}

function explainMoves({ label }: Goal, moves: Moves, order: MoveOrder, groups: readonly Claim[][]): Finding[] {
  const steps = groups.map((group, i) => {
    const users = namesOf(usersOf(moves, group));
    const where = group.map((claim) => {
      const destination = order.destinationOf(claim) ?? {};
      return `${claim.metadata.name} to ${sizeOf(destination)} of ${quoted(destination.storageClassName ?? "")}`;
    });
    const pass = group.some(admitsOnePod) ? "the whole copy" : "the last pass";
    const stop =
      users.length > 0
        ? `${listed(users)} ${users.length > 1 ? "stop together" : "stops"} for ${pass}`
        : "no pod stops";
    return `  ${i + 1}. ${listed(where)}: ${stop}.`;
  });
  const head = `${label} moves ${count(order.due.length, "claim")} with ${order.due.length > 1 ? "their" : "its"} data${groups.length > 1 ? ", in this order" : ""}. The old volumes are kept.`;
  return steps.length > 0 ? [info([head, ...steps].join("\n"))] : [];
}

/** A refusal after the fence would cost downtime, so each kind of write is tried first. */
function dryRunsFor(goal: Goal, moves: Moves, order: MoveOrder, claim: Claim, { disks }: MoveSurroundings): DryRun[] {
  const destination = order.destinationOf(claim) ?? {};
  const target = targetClaim(goal, claim, destination);
  const disk = named(disks, claim.spec.volumeName);
  const pod = copyPods(goal, "copier", claim, destination, modelFor(moves, order, claim)).slice(-1);
  const successors = [
    successorClaim(claim),
    successorClaim(claim, { volumeName: target.metadata.name, claim: target }),
  ];
  return [
    ...[target, ...successors].map(
      (object): DryRun => ({ verb: "create", type: CLAIMS, object, failsOn: "allButQuota" }),
    ),
    ...pod.map(
      (object): DryRun => ({
        verb: "create",
        type: PODS,
        object,
        advice: "copyPod sets the image and the resources of this pod.",
      }),
    ),
    ...(disk ? fencing(goal, claim, disk, false) : []),
  ];
}
