// What every etcd resource reads from the cluster.

import type { Goal } from "../../core/goal";
import { type ApiType, type KubeObject, labelSelectorOf, named, namesOf } from "../../core/objects";
import { tokenOn } from "../../core/ownership";
import { type ClusterReader, getEach } from "../../core/reader";
import { ifPermitted } from "../../kube/errors";
import { BETA_BUDGETS, BUDGETS, CLAIMS, type Claim, NODES, PODS, type Pod, type SpecObject } from "../../kube/objects";
import { mounts } from "../../kube/pods";
import { covers } from "../../util/json";
import { isBound, tooSmall } from "../../volumes/claims";
import { observeDisks } from "../../volumes/disks";
import { observeStorage, type Storage } from "../../volumes/surroundings";
import { withAccounts } from "../client/accounts";
import { crashOf, withExitMessages } from "../client/crash";
import { observeEtcd } from "../client/observe";
import { isSteadilyReady } from "../client/pod";
import { observeWithLinks } from "../client/reach";
import { isBootstrapped, seemsToHaveData } from "./claim-state";
import { dataPlanOf } from "./data-plan";
import { type Companion, claimNamesOf, type EtcdKind, type Layout } from "./kind";
import { askedClaim, type Live, type Member, podsOf } from "./live";

/**
 * The pods and claims. `controllers` begins with the primary object. They have to be read first, or their status could
 * describe a change that the listed pods do not show yet. `slotsOf` names the members that exist now.
 */
export async function observeMembers<Primary extends KubeObject>(
  kind: EtcdKind<Primary>,
  { api, now }: ClusterReader,
  goal: Goal,
  controllers: [Primary | undefined, ...(KubeObject | undefined)[]],
  slotsOf?: (claims: readonly Claim[]) => Layout["members"],
): Promise<Live<Primary>> {
  const { target, values } = goal;
  const wanted = kind.layout(values);
  const scope = { namespace: target.namespace, labelSelector: labelSelectorOf(wanted.labels) };
  const [pods, labelled] = await Promise.all([api.list(PODS, scope), api.list(CLAIMS, scope)]);
  const layout = { ...wanted, members: slotsOf?.(labelled) ?? wanted.members };

  const findUnlisted = async (name: string, claim: Claim): Promise<Pod | undefined> => {
    if (named(pods, name)) return undefined;
    // The read-only role may list pods, and may not get one.
    const [pod] = await api.list(PODS, { namespace: target.namespace, fieldSelector: `metadata.name=${name}` });
    return pod && runsOn(pod, claim, controllers) ? pod : undefined;
  };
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
    const unlisted = claim && tokenOn(claim) ? await findUnlisted(name, claim) : undefined;
    if (!unlisted) return { name, claimName, pod, claim, lastWords: words && api.redact(words) };
    return { name, claimName, claim, pod: unlisted, lostLabels: !covers(unlisted.metadata.labels, layout.labels) };
  };
  const members = await Promise.all(layout.members.map(observeMember));
  const unlabelled = wanted.members
    .slice(members.length)
    .flatMap(({ claim }) => (claim && !named(labelled, claim) ? claim : []));
  const premade = await getEach(api, CLAIMS, target.namespace, unlabelled);
  const surplus = labelled.filter((claim) => isSurplus(layout, claim, "claim"));
  // A pod that has lost its labels outlives the removal of its member.
  const stem = (layout.members[0]?.pod ?? "").replace(/\d+$/, "");
  const left = await Promise.all(
    surplus.map((claim) => findUnlisted(claim.metadata.name.replace(/^.*?(?=\d+$)/, stem), claim)),
  );
  return {
    kind,
    at: now(),
    primary: controllers[0],
    members,
    claims: members.flatMap(({ claim }) => claim ?? []),
    surplusClaims: [...surplus, ...premade],
    surplusPods: [...pods.filter((pod) => isSurplus(layout, pod, "pod")), ...left.flatMap((pod) => pod ?? [])],
    snapshotClaims: { own: [], borrowed: [] },
    disks: [],
    companions: [],
  };
}

/** Completes an observation once all its claims are known. */
export async function withDisksAndHealth<L extends Live>(cluster: ClusterReader, goal: Goal, live: L): Promise<L> {
  const {
    claims,
    surplusClaims,
    snapshotClaims: { own, borrowed },
  } = live;
  const disks = await observeDisks(cluster.api, [...claims, ...surplusClaims, ...own, ...borrowed]);
  if (goal.intent === "delete") return { ...live, disks };
  return { ...live, disks, nodes: await observeNodes(cluster, goal, live), etcd: await askEtcd(cluster, goal, live) };
}

/** What decides whether the volumes can be had. `growsOthers` is for a resource that has further claims. */
export async function observeVolumes(
  cluster: ClusterReader,
  goal: Goal,
  live: Live,
  growsOthers = false,
): Promise<Storage> {
  const { intent, target, values } = goal;
  if (intent === "delete") return { plannedClasses: [] };
  const asked = askedClaim(goal, live);
  // Any operation may restore over claims that have no data.
  const mayReplace = intent === "replace" || dataPlanOf(goal, live).migrates || !seemsToHaveData(live);
  const bound = namesOf(live.claims.filter(isBound));
  const provisions = claimNamesOf(live.kind, values).some((name) => mayReplace || !bound.includes(name));
  const grows = growsOthers || tooSmall(live.claims, asked).length > 0;
  return observeStorage(cluster, asked, { namespace: target.namespace, provisions, grows });
}

/** Asks etcd for its status, except while a new cluster is bootstrapping and cannot answer. */
async function askEtcd({ api }: ClusterReader, { intent }: Goal, live: Live): Promise<Live["etcd"]> {
  if (!live.primary || (intent === "create" && !isBootstrapped(live) && !hasSteadyPods(live))) return undefined;
  const { login, at } = live;
  const view = await (intent === "refresh" ? observeEtcd : observeWithLinks)(api, podsOf(live), login, at);
  return login?.hasCertificate ? withAccounts(api, view) : view;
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

export function observeCompanions(
  cluster: ClusterReader,
  { target, values }: Goal,
  { kind }: Live,
): Promise<Companion[]> {
  return Promise.all(
    kind.layout(values).companions.map(async ({ toggle, type: newest, name }) => {
      const type = newest === BUDGETS ? await budgetsOf(cluster) : newest;
      return { toggle, type, name, live: await cluster.api.get(type, { ...target, name }) };
    }),
  );
}

/** Whether a pod mounts the claim, and has no controller but one of the resource's own. */
function runsOn(pod: Pod, claim: Claim, controllers: readonly (KubeObject | undefined)[]): boolean {
  const owners = pod.metadata.ownerReferences ?? [];
  return mounts(pod, claim) && owners.every(({ uid }) => controllers.some((object) => object?.metadata.uid === uid));
}

/** Whether a labelled object is named like a member's pod or claim, but belongs to no current member. */
function isSurplus({ members }: Layout, { metadata }: KubeObject, role: "pod" | "claim"): boolean {
  const names = members.map((member) => member[role]);
  const stem = (name = ""): string => name.replace(/\d+$/, "");
  const sameSeries = names[0] === undefined || stem(metadata.name) === stem(names[0]);
  return sameSeries && !names.includes(metadata.name);
}

/** The version of PodDisruptionBudget that the cluster serves. */
function budgetsOf({ api, shared }: ClusterReader): Promise<ApiType<SpecObject>> {
  return shared("budgets", async () => ((await api.serves(BUDGETS)) ? BUDGETS : BETA_BUDGETS));
}
