// All that the etcd resources read from the cluster.

import type { ClusterReader } from "../core/definition";
import type { Goal } from "../core/goal";
import { tokenOn } from "../core/ownership";
import { budgetsOf } from "../kube/budgets";
import { CLAIMS, type Claim, type KubeObject, PODS, type Pod, SERVICES, STATEFUL_SETS } from "../kube/objects";
import { askedSpec, isBound, tooSmall } from "../volumes/claims";
import { observeStorage } from "../volumes/surroundings";
import type { Backend, Layout, Surroundings } from "./model/backend";
import type { Companion, Live, Member } from "./model/live";

export async function observe<Primary extends KubeObject>(
  backend: Backend<Primary>,
  cluster: ClusterReader,
  { target, values }: Goal,
): Promise<Live<Primary>> {
  const { api } = cluster;
  const layout = backend.layout(values);
  const labelSelector = Object.entries(layout.labels)
    .map((label) => label.join("="))
    .join(",");
  const scope = { namespace: target.namespace, labelSelector };
  // These come first, or their status could speak of a change that the pods, listed earlier, do not show yet.
  const primary = await api.get(backend.primaryType, target);
  const statefulSet = layout.hasOperatorsStatefulSet ? await api.get(STATEFUL_SETS, target) : undefined;
  const [pods, labelled, companions] = await Promise.all([
    api.list(PODS, scope),
    api.list(CLAIMS, scope),
    Promise.all(layout.companions.map((companion) => observeCompanion(cluster, target.namespace, companion))),
  ]);

  const observeMember = async ({ pod: name, claim: claimName }: Layout["members"][number]): Promise<Member> => {
    // A claim that somebody made beforehand has the name but not the labels.
    const claim = claimName
      ? (named(labelled, claimName) ?? (await api.get(CLAIMS, { ...target, name: claimName })))
      : undefined;
    const pod = named(pods, name);
    if (pod || !claim || !tokenOn(claim)) return { name, claimName, pod, claim };
    // The read-only role may list pods, and may not get one.
    const [namesake] = await api.list(PODS, { namespace: target.namespace, fieldSelector: `metadata.name=${name}` });
    const isOurs = namesake && runsOn(namesake, claim, [primary, statefulSet]);
    const hasLabels = Object.entries(layout.labels).every(([key, value]) => namesake?.metadata.labels?.[key] === value);
    return { name, claimName, claim, ...(isOurs && { pod: namesake, lostLabels: !hasLabels }) };
  };
  const members = await Promise.all(layout.members.map(observeMember));
  return {
    at: cluster.now(),
    primary,
    statefulSet,
    companions,
    members,
    claims: members.flatMap(({ claim }) => claim ?? []),
    surplusClaims: labelled.filter((claim) => isSurplus(layout, claim, "claim")),
    surplusPods: pods.filter((pod) => isSurplus(layout, pod, "pod")),
  };
}

async function observeCompanion(
  cluster: ClusterReader,
  namespace: string | undefined,
  { toggle, kind, name }: Layout["companions"][number],
): Promise<Companion> {
  const type = kind === "Service" ? SERVICES : await budgetsOf(cluster);
  return { toggle, type, name, live: await cluster.api.get(type, { namespace, name }) };
}

function named<T extends KubeObject>(objects: readonly T[], name: string): T | undefined {
  return objects.find(({ metadata }) => metadata.name === name);
}

/** Whether a pod mounts the claim, and has no controller but one of the resource's own. */
function runsOn({ metadata, spec }: Pod, claim: Claim, controllers: readonly (KubeObject | undefined)[]): boolean {
  const mounts = spec.volumes?.some((volume) => volume.persistentVolumeClaim?.claimName === claim.metadata.name);
  const owners = metadata.ownerReferences ?? [];
  return Boolean(mounts) && owners.every(({ uid }) => controllers.some((object) => object?.metadata.uid === uid));
}

/** Whether an object that carries the labels continues the members' names, but belongs to none of them. */
function isSurplus({ members }: Layout, { metadata }: KubeObject, role: "pod" | "claim"): boolean {
  const names = members.map((member) => member[role]);
  const stem = (name = ""): string => name.replace(/\d+$/, "");
  const sameSeries = names[0] === undefined || stem(metadata.name) === stem(names[0]);
  return sameSeries && !names.includes(metadata.name);
}

export async function observeSurroundings(
  backend: Backend,
  cluster: ClusterReader,
  { intent, target, values }: Goal,
  live: Live,
): Promise<Surroundings> {
  if (intent === "delete") return { storage: { plannedClasses: [] }, isServed: true };
  const { api } = cluster;
  const asked = askedSpec(backend.claimPaths, values);
  const lacksVolume = live.members.some(
    ({ claimName, claim }) => claimName && (intent === "replace" || !claim || !isBound(claim)),
  );
  const needs = {
    namespace: target.namespace,
    provisions: lacksVolume,
    grows: tooSmall(live.claims, asked).length > 0,
  };
  const shared = backend.sharedClaim?.(values);
  return {
    storage: await observeStorage(cluster, asked, needs),
    isServed: live.primary !== undefined || !backend.primaryType.custom || (await api.serves(backend.primaryType)),
    sharedClaim: shared === undefined ? undefined : await api.get(CLAIMS, { ...target, name: shared }),
  };
}
