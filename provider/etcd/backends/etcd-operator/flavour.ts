import { observeDocument } from "../../../core/document";
import { Refusal } from "../../../core/fault";
import type { Values } from "../../../core/field";
import { readFields } from "../../../core/normalise";
import {
  CLAIMS,
  ETCD_CLUSTERS,
  type Pod,
  type SpecObject,
  STATEFUL_SETS,
  type StatefulSet,
} from "../../../kube/objects";
import { waitUntil } from "../../../kube/wait";
import type { Operation } from "../../../operation";
import { type JsonObject, keysOf, member, stringsIn } from "../../../util/json";
import { getAt } from "../../../util/path";
import { count, listed, quoted } from "../../../util/wording";
import { isBound } from "../../../volumes/claims";
import type { Flavour, Live, Status } from "../../flavour";
import { raise, type Stage } from "../../stage";
import { namesOf, podsOf } from "../../survey";
import {
  awaitingOperator,
  dryRunSpec,
  type Operator,
  requireDefinition,
  specPatch,
  writeSpec,
} from "../custom-resource";
import { CLAIM_PATHS, ETCD_CLUSTER, flagOf, layoutOf, sharedClaimOf, VOLUME } from "./fields";

const BUILT_IN_FLAGS = [
  "--name",
  "--listen-peer-urls",
  "--listen-client-urls",
  "--initial-advertise-peer-urls",
  "--advertise-client-urls",
];

/** The pods have no probe, so one that is about to crash looks Ready for a moment. */
const STEADY_MS = 5000;

const operator: Operator = { type: ETCD_CLUSTERS, name: "the etcd-io operator", specFor };

export const etcdOperatorFlavour: Flavour<SpecObject> = {
  table: ETCD_CLUSTER,
  anchor: ETCD_CLUSTERS,
  claimPaths: CLAIM_PATHS,
  growsOwnClaims: false,
  runbook: "On a healthy member, run `etcdctl member remove` and then `etcdctl member add` for it, and delete its pod.",
  layout: layoutOf,
  observe,
  conflicts,
  judge,
  dryRun: (operation, live) => dryRunSpec(operator, operation, live.anchor),
  write: (operation, live) => writeSpec(operator, operation, live.anchor),
  status,
  removeExtras: awaitCollection,
};

async function statefulSetOf(
  { api, target }: Operation,
  anchor: SpecObject | undefined,
): Promise<StatefulSet | undefined> {
  return ifOwnedBy(anchor, anchor && (await api.get(STATEFUL_SETS, target)));
}

function ifOwnedBy(anchor: SpecObject | undefined, found: StatefulSet | undefined): StatefulSet | undefined {
  return found?.metadata.ownerReferences?.some(({ uid }) => uid === anchor?.metadata.uid) ? found : undefined;
}

function isOperators({ metadata }: StatefulSet): boolean {
  return metadata.ownerReferences?.some(({ kind }) => kind === ETCD_CLUSTERS.kind) ?? false;
}

/** Until the garbage collector has taken the StatefulSet, it brings back any pod or claim that is deleted. */
async function awaitCollection({ api, deadline, label, target }: Operation): Promise<void> {
  const isGone = await waitUntil(deadline, async () => {
    const found = await api.get(STATEFUL_SETS, target);
    return !found || !isOperators(found);
  });
  if (!isGone)
    throw new Refusal(`${label} was deleted, but its StatefulSet is still there. Delete that, and run again.`);
}

/**
 * Keeps the stored `storageSpec` at what the StatefulSet was made with. After an edit to it, the operator's next
 * scaling step changes etcd's membership and then fails on the immutable claim template. The claims grow without it.
 */
async function specFor(operation: Operation, anchor: SpecObject): Promise<Values> {
  const { values } = operation;
  const template = (await statefulSetOf(operation, anchor))?.spec.volumeClaimTemplates?.[0]?.spec;
  if (!template) return values;
  const { requests, limits } = template.resources ?? {};
  const storageSpec = {
    ...(values.storageSpec as JsonObject),
    volumeSizeRequest: requests?.storage,
    volumeSizeLimit:
      limits?.storage === requests?.storage
        ? getAt(values, "storageSpec.volumeSizeLimit") && limits?.storage
        : limits?.storage,
    storageClassName: template.storageClassName,
  };
  return readFields(ETCD_CLUSTER.fields, { ...values, storageSpec });
}

/** What the members run, which the stored spec does not tell. */
function running({ spec: { template } }: StatefulSet, declared: Values, stored: JsonObject): JsonObject {
  const [container] = template.spec.containers;
  const [, repository, version] = /^(.*):([^:/]+)$/.exec(container?.image ?? "") ?? [];
  const overridden = stringsIn(declared.etcdOptions).map(flagOf);
  const isOption = (argument: string): boolean =>
    !BUILT_IN_FLAGS.includes(flagOf(argument)) || overridden.includes(flagOf(argument));
  const { affinity, nodeSelector, tolerations } = template.spec;
  return {
    version,
    // Unset, it is whatever the operator was started with.
    imageRegistry: declared.imageRegistry === undefined && stored.imageRegistry !== repository ? undefined : repository,
    etcdOptions: container?.args?.filter(isOption),
    podTemplate: { metadata: template.metadata, spec: { affinity, nodeSelector, tolerations } },
  };
}

async function observe(
  operation: Operation,
  _live: Live<SpecObject>,
  anchor: SpecObject,
): ReturnType<Flavour["observe"]> {
  const { values, keys } = operation;
  const statefulSet = await statefulSetOf(operation, anchor);
  const stored = anchor.spec ?? {};
  const document = { ...stored, ...(statefulSet && running(statefulSet, values, stored)), metadata: anchor.metadata };
  const observed = observeDocument(ETCD_CLUSTER, document, values, keys);
  const edits = keysOf(specPatch(operation, anchor, { ...(await specFor(operation, anchor)), size: stored.size }));
  return {
    values: observed,
    drift: edits.length > 0 ? [`its stored ${listed(edits)} differs from what is declared`] : [],
  };
}

async function conflicts(operation: Operation, { anchor }: Live<SpecObject>): Promise<string[]> {
  const { values } = operation;
  const spec = (await statefulSetOf(operation, anchor))?.spec;
  if (!spec) return [];
  const storage = (ownClaims: boolean, shared: string | undefined): string =>
    shared ? `the shared claim ${quoted(shared)}` : ownClaims ? "a claim for each member" : "no volume";
  const mounted = spec.template.spec.volumes?.find(({ name }) => name === VOLUME)?.persistentVolumeClaim?.claimName;
  const live = storage(Boolean(spec.volumeClaimTemplates?.length), mounted);
  const wanted = storage(values.storageSpec !== undefined, sharedClaimOf(values));
  return live === wanted ? [] : [`storageSpec asks for ${wanted}, but it runs with ${live}`];
}

async function judge(operation: Operation, live: Live<SpecObject>, stage: Stage): Promise<void> {
  const { api, label, values, log, target } = operation;
  if (!live.anchor) await requireDefinition(operator, operation, stage);
  const namesake = await api.get(STATEFUL_SETS, target);
  if (namesake && !isOperators(namesake)) {
    raise(
      operation,
      stage,
      `${label} needs the name of the StatefulSet ${quoted(target.name)}, which is somebody else's. Choose another name.`,
    );
  }
  const members = ifOwnedBy(live.anchor, namesake)?.spec.replicas ?? 0;
  // The operator starts from one member and adds the others empty, so it can only use the first claim.
  const joining = live.members.slice(Math.max(members, 1)).flatMap(({ claim }) => claim ?? []);
  const stale = namesOf([...joining, ...(members === 0 ? live.surplusClaims : [])].filter(isBound));
  if (stale.length > 0) {
    const cannot =
      members > 0
        ? "add a member that has a removed member's data"
        : "restart an etcd of several members from its claims";
    throw new Refusal(
      `${label} finds old data in ${listed(stale)}, and the operator cannot ${cannot}. Save what you need, then delete ${members > 0 ? "those claims" : "all of its claims"}.`,
    );
  }
  const shared = sharedClaimOf(values);
  if (shared && !(await api.get(CLAIMS, { ...target, name: shared }))) {
    raise(operation, stage, `${label} needs the claim ${quoted(shared)}, which does not exist. Create it first.`);
  }
  if (shared)
    log.warn(
      `${label} uses the claim ${quoted(shared)} as it is. The operator ignores the size and class in storageSpec.`,
    );
  if (values.storageSpec === undefined) {
    log.warn(
      `${label} has no storageSpec, so its data is throw-away: a member loses it whenever it restarts. Add storageSpec to keep it.`,
    );
  }
  const size = Number(values.size);
  if (size % 2 === 0)
    log.warn(
      `${label}: ${size} members tolerate ${count(size / 2 - 1, "failure")}, no more than ${size - 1} do. Use an odd size.`,
    );
  if (values.tls !== undefined)
    log.warn(`${label}: the operator issues certificates for tls, but its members still speak plain HTTP.`);
}

/**
 * The StatefulSet and the pods tell. Released operators write no status, and the one on the main branch lists the
 * members as they were before its last step, so it can show a promoted member as a learner for hours.
 */
async function status(operation: Operation, live: Live<SpecObject>): Promise<Status> {
  const statefulSet = await statefulSetOf(operation, live.anchor);
  if (!statefulSet) return awaitingOperator(operator, operation);
  const { replicas } = statefulSet.spec;
  const { size, waitForReady } = operation.values;
  if (replicas !== size || live.surplusPods.length > 0)
    return { waitingFor: `the operator to go from ${replicas} to ${size} members` };
  const fresh = waitForReady === false ? [] : podsOf(live).filter(hasJustStarted);
  return fresh.length > 0 ? { waitingFor: `${listed(namesOf(fresh))} to keep running` } : {};
}

/** A node whose clock is far off gets no extra wait, rather than an endless one. */
function hasJustStarted({ status }: Pod): boolean {
  return (status?.containerStatuses ?? []).some(
    ({ state }) => Math.abs(Date.now() - Date.parse(String(member(state?.running, "startedAt")))) < STEADY_MS,
  );
}
