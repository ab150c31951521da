import { amend, annotationPatch } from "../../kube/amend";
import { PODS, type Pod, type SpecObject, VITESS_LOCKSERVERS } from "../../kube/objects";
import type { Operation } from "../../operation";
import { Refusal } from "../../plan/fault";
import type { Values } from "../../plan/field";
import { equal, type Json, type JsonObject, keysOf, member } from "../../plan/json";
import { MARK_PREFIX } from "../../plan/ownership";
import { bytesOf } from "../../plan/quantity";
import { listed, quoted } from "../../plan/wording";
import { askedSpec, requestOf, tooSmall } from "../claims";
import {
  awaitingOperator,
  dryRunSpec,
  type Operator,
  observeSpec,
  requireDefinition,
  specPatch,
  writeSpec,
} from "../custom-resource";
import { declaredQuota, etcdImageOf, judgeImage, judgeQuota, QUOTA_FLAG, runningImages } from "../etcd-settings";
import { TEMPLATE_PATHS, variableOf } from "../fields";
import type { Flavour, Live, Stage, Status } from "../flavour";
import { namesOf, podsOf } from "../survey";
import { versionOf } from "../versions";
import { layoutOf, VITESS_LOCKSERVER } from "./fields";
import { missingChildren, removeLeftovers } from "./leftovers";

const SCHEDULED = "rollout.planetscale.com/scheduled";
const RELEASED = "rollout.planetscale.com/released";
/** A pod annotation that is changed to make the operator schedule a restart. */
const RESTART_MARK = `${MARK_PREFIX}restart`;
const OPERATOR_QUOTA = bytesOf("8Gi");
/** The operator handles its objects in the pass that acknowledges the spec, and retries for a while after. */
const PATIENCE_MS = 30_000;

const operator: Operator = { type: VITESS_LOCKSERVERS, name: "the Vitess operator", specFor };

export const vitessFlavour: Flavour<SpecObject> = {
  table: VITESS_LOCKSERVER,
  anchor: VITESS_LOCKSERVERS,
  claimPaths: TEMPLATE_PATHS,
  growsOwnClaims: true,
  runbook:
    'On a healthy member, run `etcdctl member remove` and then `etcdctl member add` for it. Then set extraFlags: { "initial-cluster-state": "existing" } and run `pulumi up`.',
  layout: layoutOf,
  async observe(operation, _live, anchor) {
    const edited = "dataVolumeClaimTemplate" in specPatch(operation, anchor, operation.values);
    return { values: observeSpec(operation, anchor), drift: edited ? ["its spec has another claim template"] : [] };
  },
  refuseOwned,
  conflicts,
  judge,
  dryRun: (operation, live) => dryRunSpec(operator, operation, live.anchor),
  write: (operation, live) => writeSpec(operator, operation, live.anchor),
  status,
  restart: ({ api }, pod) => amend(api, PODS, pod, (now) => annotationPatch(now, { [RELEASED]: "true" })),
  isRejoining: (values) => member(values.extraFlags, "initial-cluster-state") === "existing",
  tidy: removeLeftovers,
};

/** The operator does not notice these removals, and would leave the pods as they are. */
async function specFor({ values }: Operation, live: SpecObject): Promise<Values> {
  const names = (items: Json | undefined): (Json | undefined)[] =>
    Array.isArray(items) ? items.map((item) => member(item, "name")) : [];
  const unnoticed =
    (live.spec?.imagePullPolicy !== undefined && values.imagePullPolicy === undefined) ||
    ["extraVolumes", "sidecarContainers"].some((key) =>
      names(live.spec?.[key]).some((name) => !names(values[key]).includes(name)),
    );
  if (!unnoticed) return values;
  const annotations = {
    ...(values.annotations as JsonObject | undefined),
    [RESTART_MARK]: String(live.metadata.generation),
  };
  return { ...values, annotations };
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
  if (values.image !== undefined) judgeImage(operation, String(values.image), runningImages(live));
  else if (live.anchor?.spec?.image) {
    log.warn(
      `${label} goes back to the operator's default image, whose version cannot be read, so that change is not checked.`,
    );
  }
  const volume = requestOf(askedSpec(TEMPLATE_PATHS, values));
  judgeQuota(operation, declaredQuota(values) ?? OPERATOR_QUOTA, volume, `${variableOf(QUOTA_FLAG)} in extraEnv`);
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
  const has = (pod: Pod, key: string): boolean => keysOf(pod.metadata.annotations).includes(key);
  const outdated = podsOf(live).filter((pod) => has(pod, SCHEDULED) || has(pod, RELEASED));
  // Only the version: an admission webhook may rewrite a pod's image to a mirror.
  const wanted = versionOf(operation.values.image as string | undefined);
  const overlooked = podsOf(live).some((pod) => {
    const running = versionOf(etcdImageOf(pod));
    return !outdated.includes(pod) && wanted && running && !equal({ ...wanted }, { ...running });
  });
  if (overlooked) return { waitingFor: "the operator to schedule the new image", patienceMs: PATIENCE_MS };
  return { outdated, leaving: outdated.filter((pod) => has(pod, RELEASED)) };
}
