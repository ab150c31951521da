import type { Values } from "../../../core/field";
import type { Goal } from "../../../core/goal";
import { type Finding, warning } from "../../../core/plan";
import { fail, firstOf, type Next, type Write } from "../../../core/step";
import { namesOf, type Pod, type SpecObject, VITESS_LOCKSERVERS } from "../../../kube/objects";
import { getAt } from "../../../util/path";
import { bytesOf } from "../../../util/quantity";
import { listed, quoted } from "../../../util/wording";
import { askedSpec, requestOf, sizeOf, tooSmall } from "../../../volumes/claims";
import { TEMPLATE_PATHS, variableOf } from "../../fields";
import { admittedDigest, withPodSettings } from "../../model/admission";
import type { Backend, Status, Surroundings } from "../../model/backend";
import { type Live, podsOf } from "../../model/live";
import { checkQuota, declaredQuota, QUOTA_FLAG, runningImages } from "../../model/settings";
import { checkImage } from "../../model/upgrade";
import {
  awaitingOperator,
  type Operator,
  readSpec,
  requireDefinition,
  specPatch,
  writingSpec,
} from "../custom-resource";
import { layoutOf, VITESS_LOCKSERVER } from "./fields";
import {
  awaitingLateMarks,
  clearingHold,
  heldImageOf,
  isHeld,
  isReleased,
  lackedBy,
  withRestartMark,
} from "./held-changes";
import { missingChildren, removingLeftovers, unwantedChildren } from "./leftovers";
import { defaultQuota, OPERATOR_QUOTA, quotaRecord, withDefaultQuota, withoutDefaultQuota } from "./quota";

/** The operator handles its objects in the pass that acknowledges the spec, and retries for a while after. */
const PATIENCE_MS = 30_000;

const operator: Operator = { type: VITESS_LOCKSERVERS, name: "the Vitess operator" };

export const vitessBackend: Backend<SpecObject> = {
  table: VITESS_LOCKSERVER,
  primaryType: VITESS_LOCKSERVERS,
  claimPaths: TEMPLATE_PATHS,
  growsOwnClaims: true,
  runbook:
    'Remove it from etcd and add it again by hand, as "A member lost its volume" in docs/vitess-lockserver.md describes.',
  layout: layoutOf,
  read,
  records: quotaRecord,
  drift,
  podSettings: ({ spec }) => ({ ...spec, dataVolumeClaimTemplate: undefined }),
  whyNotAdoptable,
  conflicts,
  review,
  dryRuns: writes,
  writePrimary: (goal, live) => firstOf(writes(goal, live)),
  status,
  restart,
  tidy: removingLeftovers,
  holdAtEnd: awaitingLateMarks,
};

function read(goal: Goal, live: Live<SpecObject>, primary: SpecObject): Values {
  return readSpec(goal, { ...primary, spec: withoutDefaultQuota(goal, { ...live, primary }, primary.spec ?? {}) });
}

function drift(goal: Goal, live: Live<SpecObject>, primary: SpecObject): string[] {
  const found = readSpec(goal, primary);
  return [
    ...unwantedChildren(goal, live).map((child) => `${child} is still there`),
    ...("dataVolumeClaimTemplate" in specPatch(goal, primary, goal.values)
      ? ["its spec has another claim template"]
      : []),
    ...(withDefaultQuota(goal, live, found) === found ? [] : ["its spec has lost its quota"]),
  ];
}

function writes(goal: Goal, live: Live<SpecObject>): Write[] {
  const { primary } = live;
  const isAdmitted = primary && admittedDigest(vitessBackend, goal, live, primary) !== undefined;
  const settled = isAdmitted ? withPodSettings(vitessBackend, goal.values, readSpec(goal, primary)) : goal.values;
  const values = withDefaultQuota(goal, live, settled);
  const stored = primary ? withRestartMark(goal, primary, values) : values;
  return writingSpec(operator, goal, primary, stored, quotaRecord(goal, live));
}

function whyNotAdoptable({ label }: Goal, { primary }: Live<SpecObject>): string | undefined {
  const owner = primary?.metadata.ownerReferences?.find(
    ({ kind }) => kind === "VitessCluster" || kind === "VitessCell",
  );
  if (!owner) return undefined;
  const labels = primary?.metadata.labels ?? {};
  const cluster = labels["planetscale.com/cluster"];
  const cell = labels["planetscale.com/cell"];
  const place =
    owner.kind === "VitessCluster"
      ? "spec.globalLockserver.etcd of that VitessCluster"
      : `spec.cells[].lockserver.etcd${cell ? ` for the cell ${quoted(cell)}` : ""} in the VitessCluster${cluster ? ` ${quoted(cluster)}` : ""}`;
  return `${label} belongs to the ${owner.kind} ${quoted(owner.name)}, which overwrites every edit to it. Edit ${place} instead.`;
}

function conflicts({ values }: Goal, { primary, surplusClaims }: Live<SpecObject>): string[] {
  if (surplusClaims.length > 0)
    return [`localMemberIndex makes the operator delete the claims ${listed(namesOf(surplusClaims))}`];
  const index = primary?.spec?.localMemberIndex ?? undefined;
  return primary && index !== values.localMemberIndex ? [`localMemberIndex is ${index ?? "unset"} in the cluster`] : [];
}

function review(goal: Goal, live: Live<SpecObject>, surroundings: Surroundings): Finding[] {
  const { label, values } = goal;
  const findings = requireDefinition(operator, goal, surroundings);
  const held = podsOf(live).filter(isHeld);
  if (values.image !== undefined) findings.push(...checkImage(goal, live, String(values.image), runningImages(live)));
  else if (live.primary?.spec?.image) {
    findings.push(
      warning(`${label} goes back to the operator's default image, which is only checked once the operator names it.`),
    );
  } else findings.push(...checkDefaultImage(goal, live, held));
  if (held.length > 0) {
    findings.push(
      warning(
        `${label}: the operator holds changes for ${listed(namesOf(held))}. This update releases what is still held.`,
      ),
    );
  }
  if (getAt(values, "resources.claims") !== undefined) {
    findings.push(warning(`${label}: the operator stores resources.claims, but never passes it on to the pods.`));
  }
  const volume = requestOf(askedSpec(TEMPLATE_PATHS, values));
  return [
    ...findings,
    ...checkQuota(
      goal,
      declaredQuota(values) ?? (bytesOf(defaultQuota(goal, live)) || OPERATOR_QUOTA),
      volume,
      `${variableOf(QUOTA_FLAG)} in extraEnv`,
    ),
  ];
}

/** A new operator release brings a new default image, which may be more than one step away. */
function checkDefaultImage(goal: Goal, live: Live, pods: readonly Pod[]): Finding[] {
  const images = new Set(pods.flatMap((pod) => heldImageOf(pod) ?? []));
  return [...images].flatMap((image) => checkImage(goal, live, image, runningImages(live)));
}

function restart(goal: Goal, live: Live<SpecObject>, pod: Pod): Next | undefined {
  const findings = goal.values.image === undefined ? checkDefaultImage(goal, live, [pod]) : [];
  const refused = findings.find(({ severity }) => severity === "refusal");
  return refused ? fail(refused.text) : firstOf(clearingHold(goal, live.primary, pod));
}

/** `observedGeneration` also advances when the operator has failed, so it only tells when to look at claims and pods. */
function status(goal: Goal, live: Live<SpecObject>): Status {
  const { primary } = live;
  const seen = Number(primary?.status?.observedGeneration ?? 0);
  if (!primary || seen < (primary.metadata.generation ?? 1)) return awaitingOperator(operator, goal);
  const awaiting = (work: string): Status => ({ waitingFor: `the operator to ${work}`, patienceMs: PATIENCE_MS });
  const asked = askedSpec(TEMPLATE_PATHS, goal.values);
  if (tooSmall(live.claims, asked).length > 0) return awaiting(`grow the claims to ${sizeOf(asked)}`);
  const missing = missingChildren(goal, live);
  if (missing.length > 0) return awaiting(`create ${listed(missing)}`);
  // The operator does not look after a pod that has lost its label.
  const pods = live.members.flatMap(({ pod, lostLabels }) => (pod && !lostLabels ? [pod] : []));
  const stored = readSpec(goal, primary);
  const overlooked = new Set(pods.flatMap((pod) => (isHeld(pod) ? [] : lackedBy(pod, stored))));
  if (overlooked.size > 0) return awaiting(`pass ${listed([...overlooked])} on to the pods`);
  const outdated = pods.filter(isHeld);
  return { outdated, leaving: outdated.filter(isReleased) };
}
