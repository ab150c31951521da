import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { fail, firstOf, type Write } from "../../../core/step";
import { PODS, SERVICES, type SpecObject, VITESS_LOCKSERVERS } from "../../../kube/objects";
import { listed } from "../../../util/wording";
import { sizeOf, tooSmall, withOtherAttributes } from "../../../volumes/claims";
import { changingAttributes, growing, inOnePatch, lowering } from "../../../volumes/resize";
import { admittedDigest, withPodSettings } from "../../shared/admission";
import { TEMPLATE_PATHS } from "../../shared/fields";
import { askedClaim, type Live, type Status } from "../../shared/live";
import { markingAll } from "../../shared/marks";
import { observeCompanions, observeMembers } from "../../shared/observe";
import type { Restart } from "../../shared/roll";
import { awaitingOperator, readSpec, specPatch, writingSpec } from "../custom-resource";
import type { Operator } from "../definition";
import { VITESS } from "./fields";
import { awaitingLateMarks, clearingHold, hasHeldChange, isReleased, lackedBy, withRestartMark } from "./held-changes";
import { missingChildren, removingLeftovers, unwantedChildren } from "./leftovers";
import { quotaRecord, withDefaultQuota, withoutDefaultQuota } from "./quota";
import { checkDefaultImage, conflicts, review, whyNotAdoptable } from "./review";

/** The operator handles its objects in the pass that acknowledges the spec, and retries for a while after. */
const PATIENCE_MS = 30_000;

const NAME = "the Vitess operator";

export const vitess: Operator<Live<SpecObject>> = {
  kind: VITESS,
  name: NAME,
  async observe(cluster, goal) {
    const live = await observeMembers(VITESS, cluster, goal, [await cluster.api.get(VITESS_LOCKSERVERS, goal.target)]);
    return { ...live, companions: await observeCompanions(cluster, goal, live) };
  },
  read,
  drift,
  podSettings: ({ spec }) => ({ ...spec, dataVolumeClaimTemplate: undefined }),
  status,
  whyNotAdoptable,
  conflicts,
  plan: (goal, live) => ({
    findings: review(goal, live),
    dryRuns: writes(goal, live),
    needs: [
      { type: PODS, verbs: ["patch"] },
      ...live.companions.map(({ type }) => ({ type, verbs: type === SERVICES ? ["patch", "delete"] : ["delete"] })),
    ],
  }),
  write,
  restart: release,
  tidy: removingLeftovers,
  holdAtEnd: awaitingLateMarks,
};

function write(goal: Goal, live: Live<SpecObject>): Write[] {
  const asked = askedClaim(goal, live);
  // The operator grows the claims itself, but that would be a patch apart from the one of the attributes class.
  const modified = withOtherAttributes(TEMPLATE_PATHS, goal, live.claims);
  return [
    ...markingAll(goal, live, () => quotaRecord(goal, live)),
    ...inOnePatch([...growing(modified, asked), ...changingAttributes(modified, asked)]),
    ...(goal.written ? [] : writes(goal, live)),
    // The operator would undo a lowered request while its spec has the larger one.
    ...lowering(live.claims, asked),
  ];
}

function read(goal: Goal, live: Live<SpecObject>, primary: SpecObject): Values {
  return readSpec(goal, { ...primary, spec: withoutDefaultQuota(goal, { ...live, primary }, primary.spec ?? {}) });
}

function drift(goal: Goal, live: Live<SpecObject>, primary: SpecObject): string[] {
  const found = readSpec(goal, primary);
  return [
    ...unwantedChildren(found, live).map((child) => `${child} is still there`),
    ...("dataVolumeClaimTemplate" in specPatch(goal, primary, goal.values)
      ? ["its spec has another claim template"]
      : []),
    ...(withDefaultQuota(goal, live, found) === found ? [] : ["its spec has lost its quota"]),
  ];
}

function writes(goal: Goal, live: Live<SpecObject>): Write[] {
  const { primary } = live;
  const isAdmitted = primary && admittedDigest(vitess, goal, live, primary) !== undefined;
  const settled = isAdmitted ? withPodSettings(goal.table, goal.values, readSpec(goal, primary)) : goal.values;
  const values = withDefaultQuota(goal, live, settled);
  const stored = primary ? withRestartMark(goal, primary, values) : values;
  return writingSpec(goal, live, stored, quotaRecord(goal, live));
}

function release(goal: Goal, live: Live<SpecObject>): Restart {
  return (pod, { status, hold }) => {
    const findings = goal.values.image === undefined ? checkDefaultImage(goal, live, [pod]) : [];
    const refused = findings.find(({ severity }) => severity === "refusal");
    const step = refused ? fail(refused.text) : firstOf(clearingHold(goal, live, pod));
    return step && { status, hold, ...step };
  };
}

/** `observedGeneration` also advances when the operator has failed, so it only tells when to look at claims and pods. */
function status(goal: Goal, live: Live<SpecObject>): Status {
  const { primary } = live;
  const seen = Number(primary?.status?.observedGeneration ?? 0);
  if (!primary || seen < (primary.metadata.generation ?? 1)) return awaitingOperator(NAME, goal);
  const awaiting = (work: string): Status => ({ waitingFor: `the operator to ${work}`, patienceMs: PATIENCE_MS });
  const asked = askedClaim(goal, live);
  if (tooSmall(live.claims, asked).length > 0) return awaiting(`grow the claims to ${sizeOf(asked)}`);
  const missing = missingChildren(goal, live);
  if (missing.length > 0) return awaiting(`create ${listed(missing)}`);
  // The operator does not look after a pod that has lost its label.
  const pods = live.members.flatMap(({ pod, lostLabels }) => (pod && !lostLabels ? [pod] : []));
  const stored = readSpec(goal, primary);
  const overlooked = new Set(pods.flatMap((pod) => (hasHeldChange(pod) ? [] : lackedBy(pod, stored))));
  if (overlooked.size > 0) return awaiting(`pass ${listed([...overlooked])} on to the pods`);
  const outdated = pods.filter(hasHeldChange);
  return { outdated, leaving: outdated.filter(isReleased) };
}
