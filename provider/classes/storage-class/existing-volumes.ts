// `applyToExistingVolumes`: once the class is written, its volumes are patched one by one and then listed again.

import type { ResourceDefinition } from "../../core/definition";
import { type Goal, type Observation, sentTo } from "../../core/goal";
import { type Permission, type Plan, warning } from "../../core/plan";
import type { ClusterReader } from "../../core/reader";
import { doing, type Next, type Write, wait } from "../../core/step";
import { CLAIMS, type Claim, type StorageClassObject, VOLUMES } from "../../kube/objects";
import { hasUnknown } from "../../util/json";
import { getAt } from "../../util/path";
import { count } from "../../util/wording";
import { catalog } from "../catalog";
import type { LiveClass } from "../kind";
import {
  changeOf,
  describeDrift,
  isDue,
  isProvisionedBy,
  maySetDelete,
  OWN_POLICY_MARK,
  reachesVolumes,
  type VolumeChange,
  withMountOptions,
  withPolicy,
  wouldGetDelete,
} from "./volume-changes";
import { explainVolumes } from "./volume-findings";

/** The status changes only this often, because each change is a message to the engine. */
const STATUS_STEP = 100;

const PATCHING_VOLUMES: Permission[] = [
  { type: VOLUMES, verbs: ["get", "patch"], isClusterWide: true },
  { type: CLAIMS, verbs: ["get"], isClusterWide: true },
];

export interface ExistingVolumes {
  /** The class's volumes, as they were last listed. */
  changes: VolumeChange[];
  /** The remaining patches, of which the first has just been read again. It is set once the class is written. */
  queue?: VolumeChange[];
}

type Live = LiveClass<StorageClassObject> & { volumes?: ExistingVolumes };

/** Each operation's last observation, so that the volumes are not listed again after every patch. */
const lastSeen = new WeakMap<ClusterReader, Live>();

export function withExistingVolumes<Surroundings>(
  base: ResourceDefinition<LiveClass<StorageClassObject>, Surroundings>,
): ResourceDefinition<Live, Surroundings> {
  async function observe(cluster: ClusterReader, goal: Goal, last: Live | undefined): Promise<Live> {
    const before = last?.volumes;
    if (before?.queue?.length) {
      const queue = await advance(cluster, goal, before.queue);
      if (queue.length > 0) return { ...last, volumes: { ...before, queue } };
    }
    const live = await base.observe(cluster, goal);
    if (before?.queue?.length === 0) return { ...live, volumes: before };
    if (goal.intent === "refresh") {
      // Compare with the class as it is. After an interrupted replace, state still has the values of the old one.
      const { values } = base.read(goal, live) ?? goal;
      return { ...live, volumes: await list(cluster, { ...goal, values }, false) };
    }
    const isWritten = last && base.next(goal, live, { findings: [] }).action === "done";
    return { ...live, volumes: await (isWritten ? listAnew(cluster, goal) : list(cluster, goal, false)) };
  }

  return {
    ...base,
    async observe(cluster, goal) {
      if (!applies(goal) || !isKnown(goal)) return base.observe(cluster, goal);
      const live = await observe(cluster, goal, lastSeen.get(cluster));
      lastSeen.set(cluster, live);
      return live;
    },
    plan: (goal, live, surroundings) => planVolumes(goal, live, base.plan(goal, live, surroundings)),
    next(goal, live, plan) {
      const next = base.next(goal, live, plan);
      return (next.action === "done" && live.volumes && nextPatch(live.volumes)) || next;
    },
    read(goal, live) {
      const observed = base.read(goal, live);
      return observed && live.volumes ? withDrift(observed, live.volumes) : observed;
    },
  };
}

function applies({ intent, values }: Goal): boolean {
  return intent !== "delete" && reachesVolumes(values);
}

function isKnown({ values }: Goal): boolean {
  const paths = ["applyToExistingVolumes", "provisioner", "reclaimPolicy", "mountOptions"];
  return !paths.some((path) => hasUnknown(values[path]));
}

/**
 * Whether volumes may be set to Delete. It is true for a refresh, which writes nothing and must see every difference.
 */
function mayDelete(cluster: ClusterReader, { intent, applied, target, table }: Goal): boolean {
  if (intent === "refresh") return true;
  // Use the declared values, as the report does. Under `ignoreChanges`, the goal has the live policy instead.
  const wanted = cluster.planned(table.type).find((values) => getAt(values, "metadata.name") === target.name);
  return maySetDelete({ applied, wanted, replaces: intent !== "update" });
}

async function list(cluster: ClusterReader, goal: Goal, isFresh: boolean): Promise<ExistingVolumes> {
  const { values } = goal;
  const volumes = (await catalog(cluster, VOLUMES, isFresh)).filter((volume) => isProvisionedBy(values, volume));
  const needsClaims = volumes.some((volume) => wouldGetDelete(values, volume));
  const claims = needsClaims ? await catalog(cluster, CLAIMS, isFresh) : [];
  const byUid = new Map<string | undefined, Claim>(claims.map((claim) => [claim.metadata.uid, claim]));
  const allowed = mayDelete(cluster, goal);
  return { changes: volumes.map((volume) => changeOf(values, volume, byUid.get(volume.spec.claimRef?.uid), allowed)) };
}

/** Each volume is patched once. If it then differs, the read-back says so. */
async function listAnew(cluster: ClusterReader, goal: Goal): Promise<ExistingVolumes> {
  const volumes = await list(cluster, goal, true);
  const patched = new Set(sentTo(goal, "patch", VOLUMES).map(({ uid }) => uid));
  const due = volumes.changes.filter((change) => isDue(change) && !patched.has(change.volume.metadata.uid));
  const queue = await advance(cluster, goal, due);
  return due.length > 0 && queue.length === 0 ? listAnew(cluster, goal) : { ...volumes, queue };
}

/**
 * Skips to the first volume that still needs a patch, reading it and its claim again. The list goes stale while
 * thousands are patched, and a volume does not show that its claim is being deleted.
 */
async function advance(cluster: ClusterReader, goal: Goal, queue: readonly VolumeChange[]): Promise<VolumeChange[]> {
  const { values } = goal;
  const lastPatched = sentTo(goal, "patch", VOLUMES).at(-1)?.uid;
  for (const [index, listed] of queue.entries()) {
    const { name, uid } = listed.volume.metadata;
    const volume = lastPatched === uid ? undefined : await cluster.api.get(VOLUMES, { name });
    if (!volume || !isProvisionedBy(values, volume)) continue;
    const { name: claimName, namespace } = volume.spec.claimRef ?? {};
    const needsClaim = claimName && wouldGetDelete(values, volume);
    const claim = needsClaim ? await cluster.api.get(CLAIMS, { name: claimName, namespace }) : undefined;
    const change = changeOf(values, volume, claim, mayDelete(cluster, goal));
    if (isDue(change)) return [change, ...queue.slice(index + 1)];
  }
  return [];
}

function patchOf({ volume, spec, ownPolicy }: VolumeChange): Write {
  const patch = { spec, ...(ownPolicy && { metadata: { annotations: { [OWN_POLICY_MARK]: ownPolicy } } }) };
  return { verb: "patch", type: VOLUMES, live: volume, patch };
}

function planVolumes(goal: Goal, { volumes }: Live, plan: Plan): Plan {
  if (!applies(goal)) return plan;
  if (!volumes) {
    const finding = warning(
      `${goal.label} may change its existing volumes. They can be counted once its arguments are known.`,
    );
    return { ...plan, findings: [...plan.findings, finding] };
  }
  const { changes } = volumes;
  // One dry run for each kind of patch is enough.
  const kinds = [withPolicy(changes, "Delete"), withPolicy(changes, "Retain"), withMountOptions(changes)];
  const samples = [...new Set(kinds.flatMap((some) => some.slice(0, 1)))];
  return {
    ...plan,
    findings: [...plan.findings, ...explainVolumes(goal, changes)],
    needs: PATCHING_VOLUMES,
    dryRuns: [...(plan.dryRuns ?? []), ...samples.map(patchOf)],
    dryRunsFirst: plan.dryRunsFirst || samples.length > 0,
  };
}

function nextPatch({ queue }: ExistingVolumes): Next | undefined {
  if (!queue) return wait("listing its volumes");
  const left = queue.length > STATUS_STEP ? Math.ceil(queue.length / STATUS_STEP) * STATUS_STEP : 0;
  const status = left > 0 ? `changing its volumes, with at most ${count(left, "volume")} left` : "changing its volumes";
  return doing(status, queue.slice(0, 1).map(patchOf));
}

function withDrift(observed: Observation, { changes, queue }: ExistingVolumes): Observation {
  const drift = describeDrift(queue?.length ? queue : changes);
  return { ...observed, incomplete: [observed.incomplete, drift].filter(Boolean).join("; ") || undefined };
}
