// The first half of a move: filling the new volume, fencing the claim, and the last pass once its pods have stopped.

import { companionOwner } from "../../core/companion";
import { type Goal, hasTried } from "../../core/goal";
import { named } from "../../core/objects";
import { withMarks } from "../../core/ownership";
import { annotating, deleting, doing, fail, type Next, patching, type Write, wait } from "../../core/step";
import { CLAIMS, type Claim, type ClaimSpec, PODS, type Pod, VOLUMES, type Volume } from "../../kube/objects";
import { hasEnded } from "../../kube/pods";
import { equal, toJson } from "../../util/json";
import { asClause, listed } from "../../util/wording";
import { keepingDisks } from "../disks";
import { RUN_MARK } from "../helper-job";
import { CONTAINER, type Move, type MoveOrder, type Moves, PARTS } from "./live";
import { admitsOnePod, copyPods, sourceClaim, targetClaim } from "./manifests";
import { CLAIM_PROTECTION, MOVE_FINALIZER, MOVE_LABEL, type MoveRecord, RECORD_MARK, savedClaim } from "./record";
import { reportOf } from "./report";
import { FINISH } from "./script";
import { modelFor } from "./workload";

/** A pod whose container has just exited is not Ready either, for a moment before its phase says why. */
const LOST_MS = 10_000;
/** While the workload is down, a copy that does not start or answer is given up after this time. */
const SILENT_MS = 180_000;

/** One claim on its way. */
export interface Leg {
  goal: Goal;
  moves: Moves;
  order: MoveOrder;
  move: Move;
  /** The claim that the move set out from. */
  claim: Claim;
  destination: ClaimSpec;
  /** For a class that binds at once: the node that the new volume has to reach. */
  node?: string;
}

const VERBS: Record<string, string | undefined> = { copying: "copying", checking: "verifying the copy of" };

function creating({ moves }: Leg, write: Write & { verb: "create" }, status: string): Next {
  const { name } = write.object.metadata;
  return named(moves.leaving, name)
    ? wait(`waiting for the earlier ${name} to go`)
    : { action: "write", write, status };
}

function startPod(leg: Leg, part: "copier" | "scout"): Next {
  const { goal, moves, order, move, claim, destination } = leg;
  const [best, second] = copyPods(goal, part, claim, destination, modelFor(moves, order, claim)) as [Pod, Pod?];
  const once = `${part} of ${move.target?.metadata.uid} as root`;
  const isRefused = second && hasTried(goal, once);
  const attempt = isRefused ? { object: second } : { object: best, once: second && once };
  return creating(leg, { verb: "create", type: PODS, ...attempt }, `starting the copy of ${move.name}`);
}

function failCopy({ goal, move }: Leg, cause: string): Next {
  const uid = move.copier?.spec.securityContext?.runAsUser;
  const asUser = uid && /denied|not permitted|differs|only root/.test(cause);
  const hint = asUser
    ? ` The copy ran as the user ${uid}, because the namespace admits no root. Give every file to the workload's user and keep a pod of it running, or let the namespace admit \`baseline\` pods for this update.`
    : /room for|No space/.test(cause)
      ? " Declare a larger size."
      : "";
  return fail(`${goal.label} cannot move ${move.name}: ${asClause(cause)}. The claim stays on its old volume.${hint}`);
}

/** Starts the pod and follows it. There is no step while it is in one of the states `until`. */
function runPod(leg: Leg, part: "copier" | "scout", until: readonly string[], patienceMs?: number): Next | undefined {
  const { goal, move } = leg;
  const pod = move[part];
  if (!pod) return startPod(leg, part);
  const report = (part === "copier" && move.report) || reportOf(pod);
  if (until.includes(report.state)) return undefined;
  const status = `${VERBS[report.state] ?? "copying"} ${move.name}`;
  // A copy that has ended while the workload ran is out of date.
  if (!("cause" in report) && !hasEnded(pod)) {
    const isSilent = report.state === "starting";
    return {
      action: "wait",
      status: isSilent ? `starting the copy of ${move.name}` : status,
      figures: report.figures,
      patienceMs: isSilent ? patienceMs : undefined,
    };
  }
  const isOwn = pod.metadata.annotations?.[RUN_MARK] === goal.run;
  const step = isOwn && "cause" in report ? failCopy(leg, report.cause) : doing(status, deleting(PODS, pod));
  return report.state === "lost" && step
    ? { ...step, hold: { milliseconds: LOST_MS, state: `lost ${move.id}` } }
    : step;
}

/** All that can be done while the workload runs. There is no step once the pods may stop. */
export function prepare(leg: Leg): Next | undefined {
  const { goal, move, claim, destination, node } = leg;
  const status = `starting the copy of ${move.name}`;
  if (!move.target)
    return creating(leg, { verb: "create", type: CLAIMS, object: targetClaim(goal, claim, destination, node) }, status);
  // A run that follows a killed create has a new token, and state records a failure only under that.
  const marking = doing(status, annotating(CLAIMS, move.target, withMarks({}, companionOwner(goal))));
  return marking ?? (admitsOnePod(claim) ? runPod(leg, "scout", ["verified"]) : runPod(leg, "copier", ["ready"]));
}

export function recording(volume: Volume, record: MoveRecord): { labels: object; annotations: object } {
  return {
    labels: { [MOVE_LABEL]: volume.spec.claimRef?.namespace },
    annotations: { [RECORD_MARK]: JSON.stringify(record) },
  };
}

export function foreignFinalizers({ metadata }: Claim): string[] {
  return (metadata.finalizers ?? []).filter((name) => name !== CLAIM_PROTECTION && name !== MOVE_FINALIZER);
}

/** The writes that fence the claim, of which the delete is the last. */
export function fencing(goal: Goal, claim: Claim, volume: Volume, wasReady: boolean, earlier?: MoveRecord): Write[] {
  const record = { claim: savedClaim(claim, earlier?.claim), marks: withMarks({}, companionOwner(goal)), wasReady };
  const finalizers = [...new Set([...(claim.metadata.finalizers ?? []), MOVE_FINALIZER])];
  return [
    ...(earlier ? [] : patching(VOLUMES, volume, { metadata: toJson(recording(volume, record)) })),
    ...keepingDisks([volume], [claim]),
    ...(equal(finalizers, claim.metadata.finalizers) ? [] : patching(CLAIMS, claim, { metadata: { finalizers } })),
    ...deleting(CLAIMS, claim),
  ];
}

export function fence({ goal, move, claim }: Leg, wasReady: boolean): Next | undefined {
  const others = foreignFinalizers(claim);
  if (others.length > 0) return wait(`waiting for ${move.name} to lose the finalizer ${listed(others)}`);
  if (!move.oldVolume) return fail(`${goal.label} cannot move ${move.name}, because its volume no longer exists.`);
  return doing(`fencing ${move.name}`, fencing(goal, claim, move.oldVolume, wasReady, move.record));
}

/** For a fenced claim that no pod can write to. There is no step once the copy is verified. */
export function finishCopy(leg: Leg): Next | undefined {
  const { move, claim } = leg;
  const status = `copying the last changes to ${move.name}`;
  const lending = admitsOnePod(claim) ? lendOldVolume(leg) : undefined;
  if (lending) return lending;
  if (move.copier && move.report?.state === "ready")
    return doing(status, [{ verb: "tell", type: PODS, live: move.copier, container: CONTAINER, line: FINISH }]);
  return move.report?.state === "finishing" ? wait(status) : runPod(leg, "copier", ["verified"], SILENT_MS);
}

/** No pod can mount the fenced claim, so a copy that has to start now reads the old volume under another one. */
function lendOldVolume(leg: Leg): Next | undefined {
  const { goal, move, claim } = leg;
  const [name, status] = [`${move.id}-${PARTS.source}`, `starting the copy of ${move.name}`];
  if (move.scout) return doing(status, deleting(PODS, move.scout));
  if (move.oldVolume && move.oldVolume.spec.claimRef?.name !== name)
    return doing(
      status,
      patching(VOLUMES, move.oldVolume, { spec: { claimRef: { name, uid: null, resourceVersion: null } } }),
    );
  return move.source
    ? undefined
    : creating(leg, { verb: "create", type: CLAIMS, object: sourceClaim(goal, claim) }, status);
}
