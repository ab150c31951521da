// All that the etcd resources read from the cluster.

import type { ClusterReader } from "../core/definition";
import type { Goal } from "../core/goal";
import { tokenOn } from "../core/ownership";
import { budgetsOf } from "../kube/budgets";
import { ifPermitted, orForbidden } from "../kube/errors";
import {
  CLAIMS,
  type Claim,
  CONFIG_MAPS,
  type KubeObject,
  labelSelectorOf,
  NETWORK_POLICIES,
  NODES,
  PODS,
  type Pod,
  SERVICES,
  STATEFUL_SETS,
} from "../kube/objects";
import { observeDisks } from "../volumes/disks";
import { withExitMessages } from "./admin/log";
import { observeEtcd, observeWithLinks } from "./admin/observe";
import type { Backend, Layout } from "./model/backend";
import { crashOf } from "./model/crash";
import { type Companion, isSteadilyReady, type Live, type Member, podsOf } from "./model/live";
import { isBootstrapped } from "./model/roster";
import { observeRelated } from "./observe-related";

export async function observe<Primary extends KubeObject>(
  backend: Backend<Primary>,
  cluster: ClusterReader,
  goal: Goal,
): Promise<Live<Primary>> {
  const { target, values } = goal;
  const { api } = cluster;
  const wanted = backend.layout(values);
  const scope = { namespace: target.namespace, labelSelector: selectorFor(wanted) };
  // Read these before the pods. Otherwise their status could describe a change that the listed pods do not show yet.
  const primary = await api.get(backend.primaryType, target);
  const statefulSet = wanted.hasOperatorsStatefulSet ? await api.get(STATEFUL_SETS, target) : undefined;
  const [pods, labelled, companions, { configMap, isRosterHidden }] = await Promise.all([
    api.list(PODS, scope),
    api.list(CLAIMS, scope),
    Promise.all(wanted.companions.map((companion) => observeCompanion(cluster, goal, companion))),
    observeConfigMap(cluster, target.namespace, wanted.roster),
  ]);
  const { memberManager } = backend;
  const roster = memberManager?.read(configMap);
  const size = roster?.size ?? memberManager?.recordedSize(primary, labelled) ?? wanted.members.length;
  const layout = memberManager
    ? { ...wanted, members: Array.from({ length: size }, (_, ordinal) => memberManager.memberAt(values, ordinal)) }
    : wanted;

  const observeMember = async ({ pod: name, claim: claimName }: Layout["members"][number]): Promise<Member> => {
    // A claim that somebody made beforehand has the name but not the labels.
    const claim = claimName
      ? (named(labelled, claimName) ?? (await api.get(CLAIMS, { ...target, name: claimName })))
      : undefined;
    const listed = named(pods, name);
    const pod =
      listed && goal.intent !== "delete" && goal.intent !== "refresh"
        ? (await withExitMessages(api, listed)).pod
        : listed;
    const words = pod && crashOf(pod)?.words;
    if (pod || !claim || !tokenOn(claim)) return { name, claimName, pod, claim, lastWords: words && api.redact(words) };
    // The read-only role may list pods, and may not get one.
    const [namesake] = await api.list(PODS, { namespace: target.namespace, fieldSelector: `metadata.name=${name}` });
    const isOurs = namesake && runsOn(namesake, claim, [primary, statefulSet]);
    const hasLabels = Object.entries(layout.labels).every(([key, value]) => namesake?.metadata.labels?.[key] === value);
    return { name, claimName, claim, ...(isOurs && { pod: namesake, lostLabels: !hasLabels }) };
  };
  const members = await Promise.all(layout.members.map(observeMember));
  const unlabelled = wanted.members.slice(size).flatMap(({ claim }) => (claim && !named(labelled, claim) ? claim : []));
  const premade = await Promise.all(unlabelled.map((name) => api.get(CLAIMS, { ...target, name })));
  const own: Live<Primary> = {
    at: cluster.now(),
    configMap,
    isRosterHidden,
    roster,
    primary,
    statefulSet,
    companions,
    members,
    claims: members.flatMap(({ claim }) => claim ?? []),
    surplusClaims: [
      ...labelled.filter((claim) => isSurplus(layout, claim, "claim")),
      ...premade.flatMap((claim) => claim ?? []),
    ],
    surplusPods: pods.filter((pod) => isSurplus(layout, pod, "pod")),
  };
  const names = backend.related?.(goal, own);
  const related = names && (await observeRelated(cluster, target.namespace, names));
  const claims = [...own.claims, ...own.surplusClaims, ...(related?.claims ?? [])];
  const live = { ...own, related, disks: await observeDisks(cluster, target.namespace, claims) };
  return goal.intent === "delete"
    ? live
    : { ...live, nodes: await observeNodes(cluster, goal, live), etcd: await askEtcd(cluster, goal, live) };
}

export function selectorFor({ labels }: Layout): string {
  return labelSelectorOf(labels);
}

async function observeConfigMap(
  { api, shared }: ClusterReader,
  namespace: string | undefined,
  name: string | undefined,
): Promise<Pick<Live, "configMap" | "isRosterHidden">> {
  const access = shared(`configmaps ${namespace}`, () => ({ isDenied: false }));
  if (name === undefined) return {};
  const configMap = access.isDenied ? "forbidden" : await orForbidden(api.get(CONFIG_MAPS, { namespace, name }));
  access.isDenied = configMap === "forbidden";
  return configMap === "forbidden" ? { isRosterHidden: true } : { configMap };
}

/** Asks etcd for its status, except while a new cluster is bootstrapping and cannot answer. */
async function askEtcd({ api, shared }: ClusterReader, { intent, target }: Goal, live: Live): Promise<Live["etcd"]> {
  const access = shared(`portforward ${target.namespace}/${target.name}`, () => ({ isDenied: false }));
  const isUp = isBootstrapped(live) || hasSteadyPods(live);
  if (access.isDenied || !live.primary || (intent === "create" && !isUp)) return undefined;
  const view = await (intent === "refresh" ? observeEtcd : observeWithLinks)(api, podsOf(live));
  access.isDenied = !view;
  return view;
}

/** An operator's claims do not record the bootstrap, so its pods have to tell. */
function hasSteadyPods({ members, at }: Live): boolean {
  return members.every(({ pod }) => isSteadilyReady(pod, at));
}

/** Only a refresh says where the members run. */
async function observeNodes({ api, shared }: ClusterReader, { intent }: Goal, live: Live): Promise<Live["nodes"]> {
  return intent === "refresh" && live.members.length > 2
    ? shared("nodes", () => ifPermitted(api.list(NODES)))
    : undefined;
}

async function observeCompanion(
  cluster: ClusterReader,
  { target: { namespace }, keys }: Goal,
  { toggle, kind, name }: Layout["companions"][number],
): Promise<Companion> {
  const type = kind === "Service" ? SERVICES : kind === "NetworkPolicy" ? NETWORK_POLICIES : await budgetsOf(cluster);
  const reading = cluster.api.get(type, { namespace, name });
  // The first release's role cannot read a network policy, which matters only once the program has named one.
  return {
    toggle,
    type,
    name,
    live: await (kind === "NetworkPolicy" && !keys[toggle] ? ifPermitted(reading) : reading),
  };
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

/** Whether a labelled object is named like a member's pod or claim, but belongs to no current member. */
function isSurplus({ members }: Layout, { metadata }: KubeObject, role: "pod" | "claim"): boolean {
  const names = members.map((member) => member[role]);
  const stem = (name = ""): string => name.replace(/\d+$/, "");
  const sameSeries = names[0] === undefined || stem(metadata.name) === stem(names[0]);
  return sameSeries && !names.includes(metadata.name);
}
