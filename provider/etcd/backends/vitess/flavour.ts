import { Refusal } from "../../../core/fault";
import { type Pod, type SpecObject, VITESS_LOCKSERVERS } from "../../../kube/objects";
import type { Operation } from "../../../operation";
import { getAt } from "../../../util/path";
import { bytesOf } from "../../../util/quantity";
import { listed, quoted } from "../../../util/wording";
import { askedSpec, requestOf, tooSmall } from "../../../volumes/claims";
import { TEMPLATE_PATHS, variableOf } from "../../fields";
import type { Flavour, Live, Status } from "../../flavour";
import { LOCKSERVER_RUNBOOK } from "../../model/loss";
import { declaredQuota, judgeImage, judgeQuota, QUOTA_FLAG, runningImages } from "../../model/settings";
import type { Stage } from "../../stage";
import { namesOf, podsOf, survey } from "../../survey";
import {
  awaitingOperator,
  dryRunSpec,
  type Operator,
  observeSpec,
  requireDefinition,
  specPatch,
  writeSpec,
} from "../custom-resource";
import { layoutOf, VITESS_LOCKSERVER } from "./fields";
import { heldImageOf, isHeld, isReleased, lackedBy, release, withRestartMark } from "./held-changes";
import { missingChildren, removeLeftovers, unwantedChildren } from "./leftovers";

const OPERATOR_QUOTA = bytesOf("8Gi");
/** The operator handles its objects in the pass that acknowledges the spec, and retries for a while after. */
const PATIENCE_MS = 30_000;

const operator: Operator = { type: VITESS_LOCKSERVERS, name: "the Vitess operator", specFor: withRestartMark };

export const vitessFlavour: Flavour<SpecObject> = {
  table: VITESS_LOCKSERVER,
  anchor: VITESS_LOCKSERVERS,
  claimPaths: TEMPLATE_PATHS,
  growsOwnClaims: true,
  runbook: LOCKSERVER_RUNBOOK,
  layout: layoutOf,
  observe,
  refuseOwned,
  conflicts,
  judge,
  dryRun: (operation, live) => dryRunSpec(operator, operation, live.anchor),
  write: (operation, live) => writeSpec(operator, operation, live.anchor),
  status,
  restart,
  tidy: removeLeftovers,
};

async function observe(
  operation: Operation,
  _live: Live<SpecObject>,
  anchor: SpecObject,
): ReturnType<Flavour["observe"]> {
  const drift = (await unwantedChildren(operation, anchor)).map((child) => `${child} is still there`);
  if ("dataVolumeClaimTemplate" in specPatch(operation, anchor, operation.values))
    drift.push("its spec has another claim template");
  return { values: observeSpec(operation, anchor), drift };
}

function refuseOwned({ label }: Operation, { anchor }: Live<SpecObject>): void {
  const owner = anchor?.metadata.ownerReferences?.find(({ kind }) => kind === "VitessCluster" || kind === "VitessCell");
  if (!owner) return;
  const labels = anchor?.metadata.labels ?? {};
  const cluster = labels["planetscale.com/cluster"];
  const cell = labels["planetscale.com/cell"];
  const place =
    owner.kind === "VitessCluster"
      ? "spec.globalLockserver.etcd of that VitessCluster"
      : `spec.cells[].lockserver.etcd${cell ? ` for the cell ${quoted(cell)}` : ""} in the VitessCluster${cluster ? ` ${quoted(cluster)}` : ""}`;
  throw new Refusal(
    `${label} belongs to the ${owner.kind} ${quoted(owner.name)}, which overwrites every edit to it. Edit ${place} instead.`,
  );
}

async function conflicts({ values }: Operation, { anchor, surplusClaims }: Live<SpecObject>): Promise<string[]> {
  if (surplusClaims.length > 0)
    return [`localMemberIndex makes the operator delete the claims ${listed(namesOf(surplusClaims))}`];
  const index = anchor?.spec?.localMemberIndex ?? undefined;
  return anchor && index !== values.localMemberIndex ? [`localMemberIndex is ${index ?? "unset"} in the cluster`] : [];
}

async function judge(operation: Operation, live: Live<SpecObject>, stage: Stage): Promise<void> {
  const { label, values, log } = operation;
  if (!live.anchor) await requireDefinition(operator, operation, stage);
  const held = podsOf(live).filter(isHeld);
  if (values.image !== undefined) judgeImage(operation, String(values.image), runningImages(live));
  else if (live.anchor?.spec?.image) {
    log.warn(`${label} goes back to the operator's default image, which is only checked once the operator names it.`);
  } else for (const pod of held) judgeDefaultImage(operation, pod, live);
  if (held.length > 0) {
    log.warn(
      `${label}: the operator holds changes for ${listed(namesOf(held))}. This update releases what is still held.`,
    );
  }
  if (getAt(values, "resources.claims") !== undefined)
    log.warn(`${label}: the operator stores resources.claims, but never passes it on to the pods.`);
  const volume = requestOf(askedSpec(TEMPLATE_PATHS, values));
  judgeQuota(operation, declaredQuota(values) ?? OPERATOR_QUOTA, volume, `${variableOf(QUOTA_FLAG)} in extraEnv`);
}

/** A new operator release brings a new default image, which may be more than one step away. */
function judgeDefaultImage(operation: Operation, pod: Pod, live: Live): void {
  const image = heldImageOf(pod);
  if (image) judgeImage(operation, image, runningImages(live));
}

async function restart(operation: Operation, pod: Pod): Promise<void> {
  if (operation.values.image === undefined && heldImageOf(pod))
    judgeDefaultImage(operation, pod, await survey(vitessFlavour, operation));
  await release(operation, pod);
}

/** `observedGeneration` also advances when the operator has failed, so it only tells when to look at claims and pods. */
async function status(operation: Operation, live: Live<SpecObject>): Promise<Status> {
  const { anchor } = live;
  const seen = Number(anchor?.status?.observedGeneration ?? 0);
  if (!anchor || seen < (anchor.metadata.generation ?? 1)) return awaitingOperator(operator, operation);
  const asked = askedSpec(TEMPLATE_PATHS, operation.values);
  if (tooSmall(live.claims, asked).length > 0) {
    return {
      waitingFor: `the operator to grow the claims to ${asked.resources?.requests?.storage}`,
      patienceMs: PATIENCE_MS,
    };
  }
  const missing = await missingChildren(operation, anchor);
  if (missing.length > 0) return { waitingFor: `the operator to create ${listed(missing)}`, patienceMs: PATIENCE_MS };
  const outdated = podsOf(live).filter(isHeld);
  const overlooked = new Set(podsOf(live).flatMap((pod) => (isHeld(pod) ? [] : lackedBy(pod, operation.values))));
  if (overlooked.size > 0)
    return { waitingFor: `the operator to pass ${listed([...overlooked])} on to the pods`, patienceMs: PATIENCE_MS };
  return { outdated, leaving: outdated.filter(isReleased) };
}
